#include "crash/saved_crash.h"

#include "crash/crash_files.h"
#include "store/crash_file.h"

int saved_crash_open(struct saved_crash *crash, const char *path, struct error *error)
{
	crash->report = &crash->saved;
	return crash_file_load(path, &crash->snapshot, &crash->saved, error);
}

void saved_crash_take(struct saved_crash *crash, struct stored_crash *from)
{
	*crash = (struct saved_crash){ from->snapshot, from->report, .meta = from->meta };
	crash->saved.snapshot = &crash->snapshot;
	crash->saved.meta = &crash->meta;
	crash->report = &crash->saved;
	*from = (struct stored_crash){};
}

void saved_crash_deinit(struct saved_crash *crash)
{
	report_deinit(&crash->fresh);
	report_deinit(&crash->saved);
	snapshot_deinit(&crash->snapshot);
}

struct knowledge {
	size_t frames, functions, lines;
};

static void add_knowledge(struct knowledge *sum, const struct backtrace *backtrace)
{
	vec_for_each(frame, &backtrace->frames) {
		sum->frames += !frame->guessed;
		sum->functions += frame->function != NULL;
		sum->lines += frame->line != 0;
	}
}

static struct knowledge knowledge_of(const struct report *report)
{
	struct knowledge sum = {};

	add_knowledge(&sum, &report->backtrace);
	add_knowledge(&sum, &report->oom_trigger);
	vec_for_each(thread, &report->threads)
		add_knowledge(&sum, &thread->backtrace);
	return sum;
}

static bool knows_as_much(const struct report *fresh, const struct report *saved)
{
	struct knowledge now = knowledge_of(fresh), then = knowledge_of(saved);

	return now.frames >= then.frames && now.functions >= then.functions &&
	       now.lines >= then.lines &&
	       (!fresh->backtrace.incomplete || saved->backtrace.incomplete) &&
	       (fresh->listing.count || !saved->listing.count) &&
	       (fresh->cause.message || !saved->cause.message) &&
	       (fresh->cause.kind != CAUSE_UNKNOWN || saved->cause.kind == CAUSE_UNKNOWN);
}

void saved_crash_reanalyse(struct saved_crash *crash, struct debug_search *search)
{
	CLEANUP(found_files_deinit) struct found_files found = {};

	found_files_from_disk(&found, search, &crash->saved);
	/* What an unloaded library had at the address is known only from the saved report. */
	if (crash->saved.cause.kind != CAUSE_LIBRARY_UNLOADED &&
	    analyse_crash(&crash->snapshot, &found.files, &crash->fresh) &&
	    knows_as_much(&crash->fresh, &crash->saved))
		crash->report = &crash->fresh;
	else
		analyse_improve_names(&found.files, &crash->saved);
	/* Better names do not move it to another of its store's groups. */
	crash->fresh.meta = crash->saved.meta;
	if (!crash->saved.meta)
		return;
	crash->fresh.signature = crash->saved.signature;
	crash->fresh.former_signatures.count = 0;
	vec_for_each(former, &crash->saved.former_signatures)
		vec_push(&crash->fresh.former_signatures, *former);
}
