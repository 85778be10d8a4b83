#include "export/sentry_event.h"

#include "base/json.h"
#include "base/text.h"
#include "export/crash_digest.h"
#include "export/sentry_images.h"
#include "model/labels.h"
#include "model/records_json.h"
#include "model/signals.h"

#define MAX_EVENT_SIZE 1000000
#define FUNCTION_WIDTH 500
#define MAX_TAG_SIZE 200

struct sentry_id sentry_event_id(const char *crash_id)
{
	struct sentry_id id = { "00000000000000000000000000000000" };

	memcpy(id.text, crash_id, strnlen(crash_id, sizeof(id.text) - 1));
	return id;
}

/* What is not known is left out. */
static void put_text(struct strbuf *out, const char *name, const char *text)
{
	if (text && text[0])
		json_string(out, name, text);
}

static void put_variables(struct strbuf *out, const struct frame *frame)
{
	if (!frame->variable_count)
		return;
	json_open(out, "vars", '{');
	for (size_t i = 0; i < frame->variable_count; i++) {
		json_name(out, frame->variables[i].name);
		json_string(out, NULL, frame->variables[i].value);
	}
	json_close(out, '}');
}

static void put_frame(struct strbuf *out, const struct frame *frame)
{
	bool is_script = frame_is_script(frame);
	AUTO_STRBUF function = {};

	json_open(out, NULL, '{');
	if (frame->function)
		function_abbreviate(&function, frame->function, FUNCTION_WIDTH);
	put_text(out, "function", strbuf_string(&function));
	put_text(out, "filename", frame->file ? base_name(frame->file) : NULL);
	put_text(out, "abs_path", frame->file);
	if (frame->line)
		json_uint(out, "lineno", frame->line);
	put_text(out, "platform", is_script ? language_name(frame->language) : NULL);
	put_text(out, "package", is_script ? NULL : frame->module);
	if (sentry_frame_has_address(frame))
		json_hex(out, "instruction_addr", frame->address);
	put_text(out, "trust", frame->guessed ? "scan" : NULL);
	json_bool(out, "in_app",
		  is_script ? !frame_is_library_script(frame) : !frame_is_runtime(frame));
	put_variables(out, frame);
	json_close(out, '}');
}

static void put_registers(struct strbuf *out, const struct arch *arch, const struct registers *regs)
{
	json_open(out, "registers", '{');
	arch_for_each_register(info, arch)
		if (register_known(regs, info->reg))
			json_hex(out, info->name, regs->value[info->reg]);
	json_close(out, '}');
}

/* Sentry has the outermost frame first. `report` is given for the faulting thread. */
static void put_stack(struct strbuf *out, const struct backtrace *backtrace,
		      const struct report *report)
{
	if (!backtrace->frames.count)
		return;
	json_open(out, "stacktrace", '{');
	json_open(out, "frames", '[');
	for (size_t i = backtrace->frames.count; i--;)
		put_frame(out, &backtrace->frames.items[i]);
	json_close(out, ']');
	if (report && report->fault.regs.known)
		put_registers(out, report->snapshot->arch, &report->fault.regs);
	json_close(out, '}');
}

static void put_mechanism(struct strbuf *out, const struct crash_digest *d)
{
	const struct fault *fault = &d->report->fault;

	json_open(out, "mechanism", '{');
	json_string(out, "type", "faulttrace");
	json_bool(out, "handled", false);
	if (fault->signal) {
		json_open(out, "meta", '{');
		json_open(out, "signal", '{');
		json_int(out, "number", fault->signal);
		json_string(out, "name", d->signal);
		put_text(out, "code_name", signal_code_name(fault->signal, fault->code));
		json_close(out, '}');
		json_close(out, '}');
	}
	json_close(out, '}');
}

static void open_values(struct strbuf *out, const char *name)
{
	json_open(out, name, '{');
	json_open(out, "values", '[');
}

static void close_values(struct strbuf *out)
{
	json_close(out, ']');
	json_close(out, '}');
}

static void put_exception(struct strbuf *out, const struct crash_digest *d)
{
	open_values(out, "exception");
	json_open(out, NULL, '{');
	json_string(out, "type", d->kind);
	put_text(out, "value", d->report->cause.summary);
	json_uint(out, "thread_id", d->report->tid);
	put_mechanism(out, d);
	put_stack(out, &d->report->backtrace, d->report);
	json_close(out, '}');
	close_values(out);
}

static void put_threads(struct strbuf *out, const struct report *report)
{
	open_values(out, "threads");
	json_open(out, NULL, '{');
	json_uint(out, "id", report->tid);
	put_text(out, "name", report->thread_name);
	json_bool(out, "crashed", true);
	json_close(out, '}');
	vec_for_each(thread, &report->threads) {
		json_open(out, NULL, '{');
		json_uint(out, "id", thread->tid);
		put_text(out, "name", thread->name);
		put_stack(out, &thread->backtrace, NULL);
		json_close(out, '}');
	}
	close_values(out);
}

static void put_breadcrumbs(struct strbuf *out, const struct crash_digest *d)
{
	if (!d->report->timeline.count)
		return;
	open_values(out, "breadcrumbs");
	vec_for_each(event, &d->report->timeline) {
		json_open(out, NULL, '{');
		json_time(out, "timestamp", event->time);
		json_string(out, "category", event_type_name(event->type));
		if (event->type == EVENT_PROBE)
			json_string(out, "message",
				    arena_printf(d->arena, "%s:%s", event->provider, event->name));
		json_name(out, "data");
		event_to_json(out, event);
		out->size -= strlen("\n");
		json_close(out, '}');
	}
	close_values(out);
}

/* Sentry drops a tag that is longer, or has a line end, and marks the event as faulty. */
static void put_tag(struct strbuf *out, const char *key, const char *value)
{
	AUTO_STRBUF text = {};

	if (!value || !value[0])
		return;
	text_escape_string(&text, value);
	json_name(out, key);
	json_bytes(out, NULL, text.data, MIN(text.size, MAX_TAG_SIZE));
}

static void put_tags(struct strbuf *out, const struct crash_digest *d)
{
	json_open(out, "tags", '{');
	put_tag(out, "kind", d->kind);
	put_tag(out, "signal", d->signal);
	put_tag(out, "signature", d->report->signature);
	put_tag(out, "service", d->service);
	put_tag(out, "exe", d->snapshot->exe);
	put_tag(out, "unit", d->meta->unit);
	put_tag(out, "build_id", d->meta->build_id);
	for (size_t i = 0; i < d->meta->label_count; i++)
		put_tag(out, d->meta->labels[i].key, d->meta->labels[i].value);
	json_close(out, '}');
}

static void put_texts(struct strbuf *out, const char *name, const string_vec *texts)
{
	if (!texts->count)
		return;
	json_open(out, name, '[');
	vec_for_each(text, texts)
		json_string(out, NULL, *text);
	json_close(out, ']');
}

static void put_extra(struct strbuf *out, const struct crash_digest *d, bool briefly)
{
	const struct report *report = d->report;

	json_open(out, "extra", '{');
	json_string(out, "crash_id", d->snapshot->id);
	json_uint(out, "count", d->meta->count);
	json_uint(out, "pid", d->snapshot->pid);
	put_text(out, "stack_incomplete", report->backtrace.incomplete);
	put_text(out, "next_step", report->cause.next_step);
	put_texts(out, "evidence", &report->cause.evidence);
	put_texts(out, "notes", &report->notes);
	put_text(out, "message", report->cause.message);
	put_text(out, "last_output", d->snapshot->output.text);
	if (briefly)
		json_string(out, "left_out", "other threads, events and arguments, for size");
	else
		put_texts(out, "argv", &d->snapshot->argv);
	json_close(out, '}');
}

static void put_event(struct strbuf *out, const struct crash_digest *d,
		      const struct stored_crash *crash, const char *environment, bool briefly)
{
	json_open(out, NULL, '{');
	json_string(out, "event_id", sentry_event_id(d->snapshot->id).text);
	json_time(out, "timestamp", d->snapshot->time);
	json_string(out, "platform", "native");
	json_string(out, "level", "fatal");
	put_text(out, "server_name", d->snapshot->host);
	put_text(out, "environment", environment);
	json_open(out, "fingerprint", '[');
	json_string(out, NULL, d->report->signature);
	json_close(out, ']');
	json_open(out, "sdk", '{');
	json_string(out, "name", "faulttrace");
	json_string(out, "version", FAULTTRACE_VERSION);
	json_close(out, '}');
	put_tags(out, d);
	put_extra(out, d, briefly);
	put_exception(out, d);
	if (!briefly) {
		put_threads(out, d->report);
		put_breadcrumbs(out, d);
	}
	sentry_images_write(out, d->report, &crash->snapshot);
	json_close(out, '}');
}

void sentry_event_write(struct strbuf *out, const struct stored_crash *crash,
			const struct destination *settings)
{
	AUTO_DIGEST digest = {};

	crash_digest_init(&digest, crash, settings->include);
	put_event(out, &digest, crash, settings->environment, false);
	if (out->size <= MAX_EVENT_SIZE)
		return;
	out->size = 0;
	put_event(out, &digest, crash, settings->environment, true);
}
