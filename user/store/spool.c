#include "store/spool.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/lock.h"
#include "store/archive.h"
#include "store/schema.h"

#define RECORD_VERSION 1
#define MAX_LABELS 1024

static int open_spool(const struct store *store)
{
	AUTO_FREE char *path = must_printf("%s/" STORE_FILE SPOOL_SUFFIX, store->directory);

	return open(path, O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
}

static void archive_label(struct archive *a, struct crash_label *label)
{
	archive_string(a, &label->key);
	archive_string(a, &label->value);
}

/* The order of these calls is the format of a record. */
static void archive_entry(struct archive *a, struct store_entry *entry)
{
	struct crash_meta *meta = &entry->meta;
	const char **texts[] = { &entry->host, &entry->exe,   &entry->function,
				 &meta->boot,  &meta->unit,   &meta->container,
				 &meta->pod,   &meta->module, &meta->build_id };
	struct crash_label *labels = (struct crash_label *)meta->labels;
	const char *brief = entry->brief.data;
	size_t size = entry->brief.size;

	a->in.failed |= archive_number(a, RECORD_VERSION, RECORD_VERSION) != RECORD_VERSION;
	archive_string(a, &entry->id);
	archive_string(a, &entry->signature);
	archive_name(a, entry->comm, sizeof(entry->comm));
	array_for_each(text, texts)
		archive_optional_string(a, *text);
	ARCHIVE_ARRAY(a, labels, meta->label_count, MAX_LABELS, archive_label);
	ARCHIVE_MAX(a, entry->kind, CAUSE_KINDS - 1);
	ARCHIVE(a, entry->time);
	ARCHIVE(a, meta->first);
	ARCHIVE(a, meta->count);
	archive_bytes(a, &brief, &size);
	if (a->out)
		return;
	meta->labels = labels;
	strbuf_put(&entry->brief, brief, size);
}

void spool_reserve(const struct store *store)
{
	AUTO_CLOSE int fd = open_spool(store);

	fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)spool_size(store->max_size));
}

bool spool_append(struct store *store, const struct store_entry *entry)
{
	HOLD(&store->lock);
	AUTO_CLOSE int fd = open_spool(store);
	AUTO_STRBUF record = {};
	struct stat status;

	archive_entry(&(struct archive){ .out = &record }, (struct store_entry *)entry);
	if (fstat(fd, &status) || status.st_size + record.size > spool_size(store->max_size))
		return false;
	if (!file_write_all(fd, record.data, record.size))
		return !fdatasync(fd);
	/* Half a record would hide those after it. */
	if (!ftruncate(fd, status.st_size))
		spool_reserve(store);
	return false;
}

void spool_read(const struct store *store, store_entry_vec *entries)
{
	AUTO_CLOSE int fd = open_spool(store);
	AUTO_STRBUF bytes = {};
	struct archive archive = {};

	file_read_fd(fd, spool_size(UINT64_MAX), &bytes);
	for (archive.in = cursor_over(bytes.data, bytes.size);
	     archive.in.left && !archive.in.failed;) {
		struct store_entry *entry = must_calloc(1, sizeof(*entry));

		archive.arena = &entry->arena;
		archive_entry(&archive, entry);
		if (archive.in.failed)
			store_entry_destroy(entry);
		else
			vec_push(entries, entry);
	}
}

void spool_clear(struct store *store)
{
	HOLD(&store->lock);
	AUTO_CLOSE int fd = open_spool(store);

	if (!ftruncate(fd, 0))
		spool_reserve(store);
}
