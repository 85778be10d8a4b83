#include "export/otlp_exporter.h"

#include <errno.h>
#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "export/crash_digest.h"
#include "export/http_exporter.h"
#include "model/labels.h"
#include "net/json_answer.h"

#define LOGS_PATH "/v1/logs"
#define SEVERITY_FATAL 21

static void begin_attribute(struct strbuf *out, const char *key)
{
	json_open(out, NULL, '{');
	json_string(out, "key", key);
	json_open(out, "value", '{');
}

static void end_attribute(struct strbuf *out)
{
	json_close(out, '}');
	json_close(out, '}');
}

/* What is not known is left out. */
static void put_text(struct strbuf *out, const char *key, const char *text)
{
	if (!text || !text[0])
		return;
	begin_attribute(out, key);
	json_string(out, "stringValue", text);
	end_attribute(out);
}

/* Protobuf's JSON has 64-bit integers as strings. */
static void put_decimal(struct strbuf *out, const char *name, uint64_t number)
{
	AUTO_FREE char *digits = must_printf("%" PRIu64, number);

	json_string(out, name, digits);
}

static void put_number(struct strbuf *out, const char *key, uint64_t number)
{
	if (!number)
		return;
	begin_attribute(out, key);
	put_decimal(out, "intValue", number);
	end_attribute(out);
}

static void put_texts(struct strbuf *out, const char *key, const string_vec *texts)
{
	if (!texts->count)
		return;
	begin_attribute(out, key);
	json_open(out, "arrayValue", '{');
	json_open(out, "values", '[');
	vec_for_each(text, texts) {
		json_open(out, NULL, '{');
		json_string(out, "stringValue", *text);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
	end_attribute(out);
}

/* Log stores index these, so what is new with each process goes in the record instead. */
static void put_resource(struct strbuf *out, const struct crash_digest *d, const char *environment)
{
	const struct crash_meta *meta = d->meta;
	const char *exe = d->snapshot->exe;

	json_open(out, "resource", '{');
	json_open(out, "attributes", '[');
	put_text(out, "service.name", d->service);
	put_text(out, "deployment.environment.name", environment);
	put_text(out, "host.name", d->snapshot->host);
	put_text(out, "process.executable.path", exe);
	put_text(out, "process.executable.name", exe ? base_name(exe) : NULL);
	if (!labels_find(meta, LABEL_CONTAINER_ID))
		put_text(out, LABEL_CONTAINER_ID, meta->container);
	if (!labels_find(meta, LABEL_POD_UID))
		put_text(out, LABEL_POD_UID, meta->pod);
	for (size_t i = 0; i < meta->label_count; i++)
		put_text(out, meta->labels[i].key, meta->labels[i].value);
	json_close(out, ']');
	json_close(out, '}');
}

static void put_attributes(struct strbuf *out, const struct crash_digest *d)
{
	const struct report *report = d->report;
	const struct frame *frame = backtrace_blamed_frame(&report->backtrace);

	json_open(out, "attributes", '[');
	put_text(out, "log.record.uid", d->snapshot->id);
	put_text(out, "exception.type", d->kind);
	put_text(out, "exception.message", report->cause.summary);
	put_text(out, "exception.stacktrace", crash_digest_backtrace(d));
	if (frame) {
		put_text(out, "code.function.name", frame->function);
		put_text(out, "code.file.path", frame->file);
		put_number(out, "code.line.number", frame->line);
	}
	put_number(out, "process.pid", d->snapshot->pid);
	put_texts(out, "process.command_args", &d->snapshot->argv);
	put_number(out, "thread.id", report->tid);
	put_text(out, "thread.name", report->thread_name);
	put_text(out, "faulttrace.signature", report->signature);
	put_text(out, "faulttrace.signal", d->signal);
	put_number(out, "faulttrace.count", d->meta->count);
	put_text(out, "faulttrace.unit", d->meta->unit);
	put_text(out, "faulttrace.build_id", d->meta->build_id);
	put_text(out, "faulttrace.report", crash_digest_record(d));
	json_close(out, ']');
}

static void put_record(struct strbuf *out, const struct crash_digest *d)
{
	json_open(out, NULL, '{');
	put_decimal(out, "timeUnixNano", d->snapshot->time);
	put_decimal(out, "observedTimeUnixNano", d->snapshot->time);
	json_uint(out, "severityNumber", SEVERITY_FATAL);
	json_string(out, "severityText", "FATAL");
	json_open(out, "body", '{');
	json_string(out, "stringValue",
		    arena_printf(d->arena, "%s crashed: %s", d->program,
				 d->report->cause.summary ?: d->kind));
	json_close(out, '}');
	put_attributes(out, d);
	json_close(out, '}');
}

/* Each crash is a ResourceLogs of its own, since it is the crashed program that they describe. */
static void encode(struct exporter *exporter, const struct stored_crash *crash, bool first_of_group,
		   struct strbuf *out)
{
	const struct destination *settings = ((struct http_exporter *)exporter)->settings;
	AUTO_DIGEST digest = {};

	crash_digest_init(&digest, crash, settings->include);
	json_open(out, NULL, '{');
	put_resource(out, &digest, settings->environment);
	json_open(out, "scopeLogs", '[');
	json_open(out, NULL, '{');
	json_open(out, "scope", '{');
	json_string(out, "name", "faulttrace");
	json_string(out, "version", FAULTTRACE_VERSION);
	json_close(out, '}');
	json_open(out, "logRecords", '[');
	put_record(out, &digest);
	json_close(out, ']');
	json_close(out, '}');
	json_close(out, ']');
	json_close(out, '}');
}

/* It does not say which records it threw away, and none may be sent again. */
static void take_partial_success(struct http_exporter *e, const char *answer, size_t count,
				 struct error *error)
{
	AUTO_FREE char *rejected = json_answer_find(answer, "partialSuccess.rejectedLogRecords");
	AUTO_FREE char *message = json_answer_find(answer, "partialSuccess.errorMessage");
	AUTO_FREE char *quote = http_exporter_quote(e, message);

	e->exporter.discarded = MIN(strtoull(rejected ?: "", NULL, 10), count);
	error_set(error, EBADMSG, "%s", quote ?: "see its log");
}

static enum export_reply send_records(struct exporter *exporter, struct export_item *items,
				      size_t count, struct error *error)
{
	struct http_exporter *e = (struct http_exporter *)exporter;
	AUTO_HTTP_ANSWER answer = {};
	AUTO_STRBUF body = {};

	for (size_t i = 0; i < count; i++)
		strbuf_printf(&body, "%s%s", i ? "," : "{\"resourceLogs\":[", items[i].text);
	strbuf_puts(&body, "]}");
	if (http_exporter_post(e, strbuf_string(&body), &answer, error) ||
	    http_exporter_refuse_page(e, &answer, error))
		return EXPORT_RETRY;
	if (http_succeeded(&answer)) {
		take_partial_success(e, answer.body.data, count, error);
		return EXPORT_ACCEPTED;
	}
	switch (answer.status) {
	case HTTP_TOO_MANY_REQUESTS:
	case HTTP_BAD_GATEWAY:
	case HTTP_UNAVAILABLE:
	case HTTP_GATEWAY_TIMEOUT:
		return EXPORT_RETRY;
	case HTTP_TOO_LARGE:
		return EXPORT_REFUSED;
	default:
		return EXPORT_REFUSED_ALL;
	}
}

/* People give the base, as for OTEL_EXPORTER_OTLP_ENDPOINT, or the whole of it. */
static char *logs_url(const char *url)
{
	size_t size = strlen(url);
	AUTO_FREE char *base = NULL;

	while (url[size - 1] == '/')
		size--;
	base = must_printf("%.*s", (int)size, url);
	return must_printf("%s%s", base, matches_any(base, "*" LOGS_PATH) ? "" : LOGS_PATH);
}

int otlp_exporter_create(const struct destination *settings, struct exporter **exporter,
			 struct error *error)
{
	const struct exporter operations = { .encode = encode,
					     .send = send_records,
					     .refusal_is_final = true };
	struct http_exporter *e = must_calloc(1, sizeof(*e));
	AUTO_FREE char *url = logs_url(settings->server.url);

	http_exporter_init(e, &operations, settings, url);
	vec_push(&e->headers, "Content-Type: application/json");
	*exporter = &e->exporter;
	return 0;
}
