#include "crash/crash_job.h"

#include <elf.h>
#include <fcntl.h>

#include "base/text.h"
#include "crash/crash_files.h"
#include "store/crash_codec.h"

#define SCANNED_WORDS 1024
#define MAX_CODE_WORDS 24

static int copy_fd(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void add_file(struct crash_job *job, const struct cached_mapping *loaded)
{
	vec_push(&job->files,
		 { loaded->cached->id, arena_strdup(&job->snapshot.arena, loaded->path),
		   loaded->start, loaded->end, loaded->offset, .fd = copy_fd(loaded->cached->fd) });
	strbuf_put(&vec_last(&job->files)->head, loaded->cached->head.data,
		   loaded->cached->head.size);
}

static const struct crash_job_file *find_file(const struct crash_job *job,
					      const struct ft_file_id *id)
{
	vec_for_each(file, &job->files)
		if (same_file(&file->id, id))
			return file;
	return NULL;
}

static bool is_elf(const struct crash_job_file *file)
{
	return file && file->head.size >= SELFMAG && !memcmp(file->head.data, ELFMAG, SELFMAG);
}

/* Returns whether any of the code is not from an ELF file. */
static bool add_code_files(struct crash_job *job, const struct capture *capture,
			   const struct watched *process, struct file_cache *cache,
			   const mapping_vec *mappings)
{
	bool generated = false;

	vec_for_each(mapping, mappings) {
		const struct snapshot_file *file = snapshot_file_of(&job->snapshot, mapping);
		struct cached_file *cached;

		if (!(mapping->flags & FT_MAP_EXEC) || mapping->start == job->vdso)
			continue;
		cached = file && !find_file(job, &file->id)
				 ? crash_files_acquire(cache, capture, process, file)
				 : NULL;
		if (cached) {
			file_cache_examine(cache, cached);
			add_file(job, &(struct cached_mapping){ cached, file->path });
			file_cache_release(cache, cached);
		}
		generated |= !file || !is_elf(find_file(job, &file->id));
	}
	return generated;
}

struct crash_job *crash_job_pack(struct capture *capture, const struct watched *process,
				 struct file_cache *cache)
{
	struct crash_job *job = must_calloc(1, sizeof(*job));
	bool generated;

	*job = (struct crash_job){ capture->snapshot, .vdso = capture->vdso,
				   .script_mark = capture->script_mark + capture->fatal.script_mark,
				   .dumpable = capture->dumpable, .root_fd = -1 };
	capture->snapshot = (struct snapshot){};
	vec_for_each(loaded, &process->files)
		add_file(job, loaded);
	generated = add_code_files(job, capture, process, cache, &job->snapshot.mappings);
	add_code_files(job, capture, process, cache, &job->snapshot.oom.trigger_code);
	if (process->root) {
		job->root = process->root->id;
		job->root_fd = copy_fd(process->root->fd);
	}
	job->perf_map_fd =
		generated ? crash_files_open_perf_map(&job->snapshot, process->root) : -1;
	return job;
}

void crash_job_destroy(struct crash_job *job)
{
	if (!job)
		return;
	vec_for_each(file, &job->files) {
		close_fd(&file->fd);
		strbuf_deinit(&file->head);
	}
	vec_free(&job->files);
	close_fd(&job->root_fd);
	close_fd(&job->perf_map_fd);
	snapshot_deinit(&job->snapshot);
	free(job);
}

size_t crash_job_weight(const struct crash_job *job)
{
	const struct snapshot *snapshot = &job->snapshot;
	size_t weight = (job->files.count + 4) * FT_CHUNK_SIZE +
			snapshot->mappings.capacity * sizeof(struct mapping) +
			snapshot->threads.capacity * sizeof(struct snapshot_thread);

	vec_for_each(region, &snapshot->memory.regions)
		weight += region->bytes.capacity;
	vec_for_each(region, &snapshot->calls.memory.regions)
		weight += region->bytes.capacity;
	vec_for_each(region, &snapshot->oom.trigger_memory.regions)
		weight += region->bytes.capacity;
	weight += strlen(snapshot->calls.text ?: "");
	vec_for_each(region, &snapshot->dontdump_stacks.regions)
		weight += region->bytes.capacity;
	vec_for_each(history, &snapshot->histories)
		weight += history->events.count * FT_PROBE_DATA_SIZE;
	return weight;
}

typedef VEC(uint64_t) address_vec;

static const struct mapping *code_at(const struct snapshot *snapshot, uint64_t address)
{
	const struct mapping *mapping = snapshot_mapping_at(snapshot, address);

	return mapping && mapping->file && (mapping->flags & FT_MAP_EXEC) ? mapping : NULL;
}

/* The words at the top of a stack that point to code: its return addresses, and some stale ones. */
static void list_code_words(const struct snapshot *snapshot, const struct memory *memory,
			    const struct registers *regs, address_vec *words)
{
	for (size_t i = 0, found = 0; i < SCANNED_WORDS && found < MAX_CODE_WORDS; i++) {
		uint64_t word, address = regs->value[REGISTER_SP] + i * sizeof(word);

		if ((memory_word(memory, address, &word) ||
		     memory_word(&snapshot->dontdump_stacks, address, &word)) &&
		    code_at(snapshot, word)) {
			vec_push(words, word);
			found++;
		}
	}
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text ?: "", strlen(text ?: "") + 1);
}

static uint64_t hash_fault(uint64_t hash, const struct snapshot *snapshot,
			   const struct memory *memory, const struct fault *fault)
{
	bool near_null = fault->address < snapshot->page_size;
	AUTO_VEC address_vec words = {};

	hash = hash_bytes(hash_bytes(hash, KEY(fault->signal)), KEY(fault->code));
	vec_push(&words, fault->regs.value[REGISTER_PC]);
	list_code_words(snapshot, memory, &fault->regs, &words);
	vec_for_each(word, &words) {
		const struct mapping *mapping = code_at(snapshot, *word);
		uint64_t offset = mapping ? *word - mapping->start + mapping->offset : !*word;

		hash = hash_bytes(hash, KEY(offset));
		if (mapping)
			hash = hash_bytes(hash, KEY(snapshot_file_of(snapshot, mapping)->id));
	}
	return hash_bytes(hash, KEY(near_null));
}

uint64_t crash_job_fingerprint(const struct crash_job *job)
{
	const struct snapshot *snapshot = &job->snapshot;
	uint64_t hash = hash_text(hash_text(HASH_SEED, snapshot->exe), snapshot->cgroup);

	hash = hash_bytes(hash_text(hash, snapshot->comm), KEY(job->dumpable));
	hash = hash_bytes(hash, KEY(snapshot->wait_status));
	hash = hash_bytes(hash, KEY(snapshot->oom.happened));
	hash = hash_bytes(hash, KEY(job->script_mark));
	/* An exception's frames may be only in what was printed. */
	if (snapshot->calls.text)
		hash = hash_fault(hash_text(hash, snapshot->calls.text), snapshot,
				  &snapshot->calls.memory,
				  &(struct fault){ .regs = snapshot->calls.regs });
	vec_for_each(thread, &snapshot->threads) {
		if (snapshot->trigger == TRIGGER_ASKED_END)
			hash = hash_fault(hash, snapshot, &snapshot->memory,
					  &(struct fault){ .regs = thread->regs });
		if (thread->fatal.signal)
			hash = hash_fault(hash, snapshot, &snapshot->memory, &thread->fatal);
		vec_for_each(fault, &thread->handled)
			hash = hash_fault(hash, snapshot, &snapshot->memory, fault);
	}
	return hash;
}

/* Both ends are one program, so this is no stored format. */
struct wire {
	struct archive archive;
	int_vec *fds;
	size_t taken;
	bool with_files;
};

static void wire_id(struct wire *w, struct ft_file_id *id)
{
	ARCHIVE(&w->archive, id->inode);
	ARCHIVE(&w->archive, id->device);
	ARCHIVE(&w->archive, id->generation);
	ARCHIVE(&w->archive, id->size);
	ARCHIVE(&w->archive, id->mtime);
}

/* In place of one that is not sent goes the -errno that says why it could not be opened. */
static void wire_fd(struct wire *w, int *fd)
{
	int problem = *fd < 0 ? *fd : w->with_files ? 0 : -1;

	ARCHIVE(&w->archive, problem);
	if (!w->archive.out)
		*fd = problem ?: w->taken < w->fds->count ? w->fds->items[w->taken++] : -1;
	else if (!problem)
		vec_push(w->fds, *fd);
}

static void wire_file(struct wire *w, struct crash_job_file *file)
{
	const char *head = file->head.data;
	size_t size = file->head.size;

	wire_id(w, &file->id);
	archive_string(&w->archive, &file->path);
	ARCHIVE(&w->archive, file->start);
	ARCHIVE(&w->archive, file->end);
	ARCHIVE(&w->archive, file->offset);
	archive_bytes(&w->archive, &head, &size);
	if (!w->archive.out)
		strbuf_put(&file->head, head, size);
	wire_fd(w, &file->fd);
}

static void wire_job(struct wire *w, struct crash_job *job)
{
	size_t count;

	archive_snapshot(&w->archive, &job->snapshot);
	archive_memory(&w->archive, &job->snapshot.dontdump_stacks);
	archive_memory(&w->archive, &job->snapshot.calls.dontdump_stack);
	vec_for_each(file, &job->snapshot.files)
		wire_id(w, &file->id);
	count = archive_count(&w->archive, job->files.count);
	for (size_t i = 0; i < count; i++)
		wire_file(w, w->archive.out ? &job->files.items[i] : vec_add(&job->files));
	wire_id(w, &job->root);
	ARCHIVE(&w->archive, job->vdso);
	ARCHIVE(&w->archive, job->dumpable);
	archive_optional_string(&w->archive, &job->note);
	wire_fd(w, &job->root_fd);
	wire_fd(w, &job->perf_map_fd);
}

void crash_job_encode(const struct crash_job *job, bool with_files, struct strbuf *out,
		      int_vec *fds)
{
	wire_job(&(struct wire){ { .out = out }, fds, .with_files = with_files },
		 (struct crash_job *)job);
}

/* With no unwind rules there is only the top frame. The stack's words are the next best thing. */
static void add_guessed_frames(struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	AUTO_VEC address_vec words = {};

	if (report->backtrace.frames.count != 1 || !report->fault.signal)
		return;
	list_code_words(snapshot, &snapshot->memory, &report->fault.regs, &words);
	vec_for_each(word, &words) {
		const struct mapping *mapping = code_at(snapshot, *word);
		const struct snapshot_file *file = snapshot_file_of(snapshot, mapping);

		vec_push(&report->backtrace.frames, { *word, file->path, file->build_id,
						      *word - mapping->bias, .guessed = true });
	}
}

static void analyse(const struct snapshot *snapshot, const struct crash_files *files, bool guess,
		    struct strbuf *out)
{
	CLEANUP(report_deinit) struct report report = {};

	if (!analyse_crash(snapshot, files, &report))
		return;
	if (guess)
		add_guessed_frames(&report);
	crash_encode(&report, out);
}

/* Makes again the capture and the process that the job was packed from. */
static void analyse_unpacked(struct crash_job *job, bool with_files, struct file_cache *cache,
			     struct strbuf *out)
{
	struct capture *capture = must_calloc(1, sizeof(*capture));
	struct processes table = { .cache = cache };
	struct watched *process = processes_add(&table, 0, 0);
	struct found_files found = {};

	vec_for_each(file, &job->snapshot.files)
		capture_file(capture, &file->id);
	/* The index by id lives in the arena of the snapshot that is about to be replaced. */
	process->arena = capture->snapshot.arena;
	vec_free(&capture->snapshot.files);
	capture->snapshot = job->snapshot;
	capture->vdso = job->vdso;
	job->snapshot = (struct snapshot){};
	vec_for_each(file, &job->files)
		vec_push(&process->files,
			 { file_cache_adopt(cache, &file->id, take_fd(&file->fd), &file->head),
			   file->path, file->start, file->end, file->offset });
	process->root =
		file_cache_adopt(cache, &job->root, take_fd(&job->root_fd), &(struct strbuf){});

	found_files_from_cache(&found, cache, capture, process);
	found_files_add_perf_map(&found, job->perf_map_fd);
	analyse(&capture->snapshot, &found.files, !with_files, out);
	found_files_deinit(&found);
	processes_deinit(&table);
	capture_destroy(capture);
}

bool crash_job_decode(const struct strbuf *bytes, const int_vec *fds, struct crash_job **decoded)
{
	struct crash_job *job = *decoded = must_calloc(1, sizeof(*job));
	struct wire w = { .archive = { .in = cursor_over(bytes->data, bytes->size),
				       .arena = &job->snapshot.arena },
			  .fds = (int_vec *)fds };

	wire_job(&w, job);
	return !w.archive.in.failed;
}

bool crash_job_analyse(const struct strbuf *bytes, const int_vec *fds, struct file_cache *cache,
		       struct strbuf *out)
{
	struct crash_job *job;
	bool decoded = crash_job_decode(bytes, fds, &job);

	if (decoded)
		analyse_unpacked(job, fds->count, cache, out);
	crash_job_destroy(job);
	return decoded;
}

void crash_job_analyse_blindly(const struct crash_job *job, struct strbuf *out)
{
	AUTO_FREE struct module **none = must_calloc(job->snapshot.files.count, sizeof(*none));

	analyse(&job->snapshot, &(struct crash_files){ none }, true, out);
}
