#include "export/crash_digest.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/excerpt.h"
#include "model/labels.h"
#include "model/records_json.h"
#include "model/signals.h"

#define FUNCTION_WIDTH 200

static const char *service_of(const struct crash_digest *d)
{
	const char *container = labels_find(d->meta, LABEL_CONTAINER_NAME), *unit = d->meta->unit;

	/* Scopes, and the instances of a template, have names that are new each time. */
	if (container || !matches_any(unit, "*.service") || matches_any(unit, "user@*"))
		return container ?: d->program;
	return arena_copy(d->arena, unit,
			  MIN(strcspn(unit, "@"), strlen(unit) - strlen(".service")));
}

void crash_digest_init(struct crash_digest *d, const struct stored_crash *crash,
		       unsigned int include)
{
	const struct snapshot *snapshot = &d->excerpt.snapshot;
	int signal = crash->report.fault.signal;

	excerpt_for_fleet(&crash->report, include, &d->excerpt);
	d->report = &d->excerpt.report;
	d->snapshot = snapshot;
	d->meta = &crash->meta;
	d->arena = &d->excerpt.report.arena;
	d->program = snapshot->comm[0] ? snapshot->comm : base_name(snapshot->exe ?: "unknown");
	d->kind = cause_kind_name(d->report->cause.kind);
	d->signal = signal ? arena_strdup(d->arena, signal_name(signal).text) : NULL;
	d->service = service_of(d);
}

void crash_digest_deinit(struct crash_digest *d)
{
	stored_crash_deinit(&d->excerpt);
}

const char *crash_digest_frame(const struct crash_digest *d, const struct frame *frame)
{
	AUTO_STRBUF raw = {};
	AUTO_STRBUF text = {};

	if (frame->function)
		function_abbreviate(&raw, frame->function, FUNCTION_WIDTH);
	else if (frame->module)
		strbuf_printf(&raw, "%s+0x%" PRIx64, base_name(frame->module), frame->offset);
	else if (frame->withheld)
		strbuf_puts(&raw, "(in no file)");
	else
		strbuf_printf(&raw, "0x%" PRIx64, frame->address);
	if (frame->file)
		strbuf_printf(&raw, " at %s%s%.0u", frame->file, frame->line ? ":" : "",
			      frame->line);
	else if (frame->function && frame->module && !frame_is_script(frame))
		strbuf_printf(&raw, " in %s", base_name(frame->module));
	if (frame->guessed)
		strbuf_puts(&raw, " (guessed)");
	text_escape(&text, raw.data, raw.size);
	return arena_copy(d->arena, text.data, text.size);
}

const char *crash_digest_backtrace(const struct crash_digest *d)
{
	const struct backtrace *backtrace = &d->report->backtrace;
	AUTO_STRBUF text = {};

	if (!backtrace->frames.count)
		return NULL;
	for (size_t i = 0; i < backtrace->frames.count; i++)
		strbuf_printf(&text, "#%zu %s\n", i,
			      crash_digest_frame(d, &backtrace->frames.items[i]));
	if (backtrace->incomplete)
		strbuf_printf(&text, "(incomplete: %s)\n", backtrace->incomplete);
	return arena_copy(d->arena, text.data, text.size);
}

const char *crash_digest_record(const struct crash_digest *d)
{
	AUTO_STRBUF record = {};

	report_to_json(&record, d->report);
	return arena_copy(d->arena, record.data, record.size - strlen("\n"));
}
