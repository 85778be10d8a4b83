#include "store/entry.h"

#include "model/excerpt.h"
#include "model/labels.h"
#include "store/crash_codec.h"
#include "store/schema.h"

#define OVERHEAD 2048
/* A program chooses its own names, and one row of them must not push all others out of a store. */
#define MAX_BRIEF_SIZE (16 << 10)
#define MAX_LABEL_SIZE 4096
#define MAX_NAME_SIZE 256

static const char *label(const char *text, size_t limit, struct arena *arena)
{
	AUTO_FREE char *start = text ? must_printf("%.*s", (int)limit, text) : NULL;

	return label_text(start, arena);
}

static void pack(const struct report *report, struct strbuf *blob)
{
	AUTO_STRBUF encoded = {};

	crash_encode(report, &encoded);
	blob->size = 0;
	blob_pack(&encoded, blob);
}

/* Leaves out all text that the program chose. The row's labels have the start of it. */
static void pack_bare(const struct report *report, const struct store_entry *entry,
		      struct strbuf *blob)
{
	CLEANUP(stored_crash_deinit) struct stored_crash bare = {};

	bare.snapshot = (struct snapshot){ .arch = report->snapshot->arch,
					   .page_size = report->snapshot->page_size,
					   .trigger = report->snapshot->trigger,
					   .id = "",
					   .pid = entry->pid,
					   .wait_status = report->snapshot->wait_status };
	comm_copy(bare.snapshot.comm, entry->comm);
	bare.report = (struct report){
		.snapshot = &bare.snapshot,
		.signature = "",
		.tid = report->tid,
		.thread_name = "",
		.fault = report->fault,
		.backtrace.incomplete = "its names are too long to keep",
		.cause = { entry->kind, "Its report is too large, and only its labels were kept",
			   .next_step = "Look at a sample with the same signature" },
	};
	pack(&bare.report, blob);
}

static void pack_brief(const struct report *report, struct store_entry *entry)
{
	CLEANUP(stored_crash_deinit) struct stored_crash brief = {};
	AUTO_STRBUF packed = {};

	excerpt_brief(report, &brief);
	pack(&brief.report, &packed);
	if (packed.size > MAX_BRIEF_SIZE)
		pack_bare(report, entry, &packed);
	strbuf_put(&entry->brief, packed.data, packed.size);
}

static const struct crash_label *copy_labels(const struct crash_meta *meta, struct arena *arena)
{
	struct crash_label *copy = arena_alloc(arena, meta->label_count * sizeof(*copy));

	for (size_t i = 0; i < meta->label_count; i++) {
		copy[i].key = label(meta->labels[i].key, MAX_NAME_SIZE, arena);
		copy[i].value = label(meta->labels[i].value, MAX_LABEL_SIZE, arena);
	}
	return copy;
}

struct store_entry *store_entry_create(const struct report *report, const char *boot)
{
	struct store_entry *entry = must_calloc(1, sizeof(*entry));
	const struct snapshot *snapshot = report->snapshot;
	struct crash_meta *meta = &entry->meta;
	struct arena *arena = &entry->arena;
	AUTO_ARENA scratch = {};

	entry->id = label_text(snapshot->id, arena);
	entry->signature = label(report->signature, MAX_NAME_SIZE, arena);
	if (report->former_signatures.count)
		entry->former_signature =
			label(*vec_last(&report->former_signatures), MAX_NAME_SIZE, arena);
	entry->host = label_text(snapshot->host, arena);
	entry->exe = label(snapshot->exe, MAX_LABEL_SIZE, arena);
	entry->function = label(labels_place(report, &scratch), MAX_LABEL_SIZE, arena);
	entry->kind = report->cause.kind;
	entry->time = snapshot->time;
	entry->pid = snapshot->pid;
	entry->signal = report->fault.signal;
	comm_copy(entry->comm, snapshot->comm);

	*meta = report->meta ? *report->meta
			     : (struct crash_meta){ .count = 1, .first = entry->time };
	meta->boot = label_text(boot, arena);
	meta->labels = copy_labels(meta, arena);
	labels_from_cgroup(label_text(snapshot->cgroup, &scratch), arena, meta);
	labels_from_code(report, meta);
	meta->module = label(meta->module, MAX_LABEL_SIZE, arena);
	meta->build_id = label(meta->build_id, MAX_NAME_SIZE, arena);
	pack_brief(report, entry);
	return entry;
}

void store_entry_set_container(struct store_entry *entry, const struct container_names *names)
{
	struct crash_meta *meta = &entry->meta;
	AUTO_ARENA scratch = {};

	labels_from_container(names, &scratch, meta);
	meta->labels = copy_labels(meta, &entry->arena);
	meta->container = label(meta->container, MAX_LABEL_SIZE, &entry->arena);
	meta->pod = label(meta->pod, MAX_NAME_SIZE, &entry->arena);
}

void store_entry_destroy(struct store_entry *entry)
{
	strbuf_deinit(&entry->brief);
	strbuf_deinit(&entry->sample);
	arena_deinit(&entry->arena);
	free(entry);
}

size_t store_entry_label_bytes(const struct store_entry *entry)
{
	size_t bytes = 0;

	for (size_t i = 0; i < entry->meta.label_count; i++)
		bytes += strlen(entry->meta.labels[i].key) + strlen(entry->meta.labels[i].value);
	return bytes;
}

size_t store_entry_weight(const struct store_entry *entry)
{
	return OVERHEAD + store_entry_label_bytes(entry) + entry->brief.capacity +
	       entry->sample.capacity;
}
