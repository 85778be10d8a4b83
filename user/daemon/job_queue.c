#include "daemon/job_queue.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>

#define MAX_DUPLICATES 4096
#define FASTEST_LEVEL 1
#define DESCRIPTOR_BYTES 4096 /* what one counts as */

struct queued_job {
	struct job job; /* its crash is NULL while it is compressed */
	uint64_t fingerprint;
	size_t bytes;

	void *compressed;
	size_t compressed_size, size;
	int perf_map_fd;
};

static void share_descriptor(struct job_queue *queue, const struct ft_file_id *id, int *fd)
{
	int *shared;

	if (*fd < 0 || map_get(&queue->descriptors, KEY(*id)))
		return;
	shared = must_calloc(1, sizeof(*shared));
	*shared = take_fd(fd);
	map_put(&queue->descriptors, KEY(*id), shared);
	queue->bytes += DESCRIPTOR_BYTES;
}

static int copy_descriptor(const struct job_queue *queue, const struct ft_file_id *id)
{
	const int *shared = map_get(&queue->descriptors, KEY(*id));

	return shared ? fcntl(*shared, F_DUPFD_CLOEXEC, 0) : -1;
}

static void compress_job(struct job_queue *queue, struct queued_job *queued)
{
	struct crash_job *crash = queued->job.crash;
	AUTO_STRBUF bytes = {};
	size_t size;

	queue->compressor = queue->compressor ?: libdeflate_alloc_compressor(FASTEST_LEVEL);
	if (!queue->compressor)
		return;
	crash_job_encode(crash, false, &bytes, NULL);
	size = libdeflate_deflate_compress_bound(queue->compressor, bytes.size);
	queued->compressed = must_realloc(NULL, size, 1);
	size = libdeflate_deflate_compress(queue->compressor, bytes.data, bytes.size,
					   queued->compressed, size);
	queued->compressed = must_realloc(queued->compressed, size, 1);
	queued->compressed_size = size;
	queued->size = bytes.size;
	queued->bytes = sizeof(*queued) + size;
	queued->perf_map_fd = take_fd(&crash->perf_map_fd);
	vec_for_each(file, &crash->files)
		share_descriptor(queue, &file->id, &file->fd);
	share_descriptor(queue, &crash->root, &crash->root_fd);
	crash_job_destroy(crash);
	queued->job.crash = NULL;
}

static struct crash_job *decompress_job(const struct job_queue *queue,
					const struct queued_job *queued)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	struct crash_job *crash = NULL;
	AUTO_STRBUF bytes = {};

	if (decompressor && !libdeflate_deflate_decompress(decompressor, queued->compressed,
							   queued->compressed_size,
							   strbuf_reserve(&bytes, queued->size),
							   queued->size, &bytes.size))
		crash_job_decode(&bytes, &(int_vec){}, &crash);
	/* The bytes are our own, so only a lack of memory can fail that. */
	if (!crash)
		abort();
	libdeflate_free_decompressor(decompressor);
	vec_for_each(file, &crash->files)
		file->fd = copy_descriptor(queue, &file->id);
	crash->root_fd = copy_descriptor(queue, &crash->root);
	crash->perf_map_fd = queued->perf_map_fd;
	return crash;
}

static void add_duplicate(struct job_queue *queue, struct queued_job *queued,
			  const struct snapshot *snapshot)
{
	struct duplicate *duplicate;

	if (queued->job.duplicates.count < MAX_DUPLICATES) {
		vec_push(&queued->job.duplicates, { .first = snapshot->time });
		queued->bytes += sizeof(*duplicate);
		queue->bytes += sizeof(*duplicate);
	}
	duplicate = vec_last(&queued->job.duplicates);
	snprintf(duplicate->id, sizeof(duplicate->id), "%s", snapshot->id);
	duplicate->time = snapshot->time;
	duplicate->pid = snapshot->pid;
	duplicate->count++;
}

bool job_queue_add(struct job_queue *queue, struct crash_job *crash, size_t limit)
{
	struct queued_job queued = { .job.crash = crash,
				     .fingerprint = crash_job_fingerprint(crash),
				     .bytes = crash_job_weight(crash) };

	/* The last eighth is kept for deaths that are unlike any in the queue. */
	for (size_t i = queue->bytes > limit - limit / 8 ? queue->jobs.count : 0; i--;) {
		if (queue->jobs.items[i].fingerprint == queued.fingerprint) {
			add_duplicate(queue, &queue->jobs.items[i], &crash->snapshot);
			crash_job_destroy(crash);
			return true;
		}
	}
	if (queue->bytes > limit)
		return false;
	if (queue->bytes > limit / 16)
		compress_job(queue, &queued);
	queue->bytes += queued.bytes;
	vec_push(&queue->jobs, queued);
	return true;
}

static void reset(struct job_queue *queue)
{
	map_for_each(entry, &queue->descriptors) {
		close_fd(entry->value);
		free(entry->value);
	}
	map_deinit(&queue->descriptors);
	libdeflate_free_compressor(queue->compressor);
	vec_free(&queue->jobs);
	*queue = (struct job_queue){};
}

struct job job_queue_take(struct job_queue *queue)
{
	struct queued_job oldest;

	if (!queue->jobs.count)
		return (struct job){};
	oldest = queue->jobs.items[0];
	vec_erase(&queue->jobs, 0, 1);
	queue->bytes -= oldest.bytes;
	if (!oldest.job.crash)
		oldest.job.crash = decompress_job(queue, &oldest);
	free(oldest.compressed);
	if (!queue->jobs.count)
		reset(queue);
	return oldest.job;
}

void job_deinit(struct job *job)
{
	crash_job_destroy(job->crash);
	vec_free(&job->duplicates);
}
