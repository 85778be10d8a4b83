#include "store/entry.h"

#include "model/excerpt.h"
#include "model/labels.h"
#include "store/crash_codec.h"
#include "store/schema.h"

#define OVERHEAD 2048

static void pack_brief(const struct report *report, struct strbuf *blob)
{
	CLEANUP(filed_crash_deinit) struct filed_crash brief = {};
	AUTO_STRBUF encoded = {};
	AUTO_STRBUF packed = {};

	excerpt_brief(report, &brief);
	crash_encode(&brief.report, &encoded);
	blob_pack(&encoded, &packed);
	strbuf_put(blob, packed.data, packed.size);
}

struct store_entry *store_entry_create(const struct report *report, const char *boot)
{
	struct store_entry *entry = must_calloc(1, sizeof(*entry));
	const struct snapshot *snapshot = report->snapshot;
	struct filing *filing = &entry->filing;
	struct arena *arena = &entry->arena;
	AUTO_ARENA scratch = {};

	entry->id = label_text(snapshot->id, arena);
	entry->signature = label_text(report->signature, arena);
	entry->host = label_text(snapshot->host, arena);
	entry->exe = label_text(snapshot->exe, arena);
	entry->function = label_text(labels_place(report, &scratch), arena);
	entry->kind = report->cause.kind;
	entry->time = snapshot->time;
	entry->pid = snapshot->pid;
	entry->signal = report->fault.signal;
	comm_copy(entry->comm, snapshot->comm);

	*filing = report->filing ? *report->filing
				 : (struct filing){ .count = 1, .first = entry->time };
	filing->boot = label_text(boot, arena);
	labels_from_cgroup(label_text(snapshot->cgroup, &scratch), arena, filing);
	labels_from_code(report, filing);
	filing->module = label_text(filing->module, arena);
	filing->build_id = label_text(filing->build_id, arena);
	pack_brief(report, &entry->brief);
	return entry;
}

void store_entry_destroy(struct store_entry *entry)
{
	strbuf_deinit(&entry->brief);
	strbuf_deinit(&entry->sample);
	arena_deinit(&entry->arena);
	free(entry);
}

size_t store_entry_weight(const struct store_entry *entry)
{
	return OVERHEAD + entry->brief.capacity + entry->sample.capacity;
}
