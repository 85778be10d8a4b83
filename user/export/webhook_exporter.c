#include "export/webhook_exporter.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "export/crash_digest.h"
#include "export/http_exporter.h"
#include "model/labels.h"

/* With these, a message is under the 2,000 characters that the strictest tools take. */
#define TEXT_FRAMES 5
#define NAME_CHARACTERS 100
#define LINE_CHARACTERS 200

/*
 * A target's text goes between backticks, where Markdown and mentions do nothing. Slack acts on
 * <...> even there, and its escapes would show as they are in other tools, so look-alikes stand in.
 */
static void put_inert(struct strbuf *out, const char *text, size_t limit)
{
	AUTO_STRBUF escaped = {};
	size_t characters = 0;

	text_escape_string(&escaped, text);
	for (const char *at = strbuf_string(&escaped); *at; at++) {
		bool begins_character = (*at & 0xc0) != 0x80;

		if (begins_character && ++characters > limit)
			return strbuf_puts(out, "...");
		if (*at == '<' || *at == '>')
			strbuf_puts(out, *at == '<' ? "‹" : "›");
		else
			strbuf_putc(out, *at == '`' ? '\'' : *at);
	}
}

static void put_name(struct strbuf *out, const char *before, const char *name)
{
	if (!name)
		return;
	strbuf_printf(out, "%s`", before);
	put_inert(out, name, NAME_CHARACTERS);
	strbuf_putc(out, '`');
}

static void put_heading(struct strbuf *out, const struct crash_digest *d, bool is_new)
{
	const char *pod = labels_find(d->meta, LABEL_POD_NAME);
	const char *space = labels_find(d->meta, LABEL_NAMESPACE);

	put_name(out, is_new ? "New crash of " : "Crash of ", d->program);
	if (pod && space)
		put_name(out, " in pod ", arena_printf(d->arena, "%s/%s", space, pod));
	else
		put_name(out, " in ", d->meta->unit);
	put_name(out, " on ", d->snapshot->host);
	if (d->meta->count > 1)
		strbuf_printf(out, ", %" PRIu64 " times", d->meta->count);
}

/* It begins at the frame that names the crash, past abort() and the like. */
static void put_frames(struct strbuf *out, const struct crash_digest *d)
{
	const struct backtrace *backtrace = &d->report->backtrace;
	const struct frame *blamed = backtrace_blamed_frame(backtrace);
	size_t first = blamed ? blamed - backtrace->frames.items : 0;

	for (size_t i = first; i < MIN(first + TEXT_FRAMES, backtrace->frames.count); i++) {
		strbuf_printf(out, "#%zu ", i);
		put_inert(out, crash_digest_frame(d, &backtrace->frames.items[i]), LINE_CHARACTERS);
		strbuf_putc(out, '\n');
	}
}

static void put_message(struct strbuf *out, const struct crash_digest *d, bool is_new)
{
	put_heading(out, d, is_new);
	strbuf_puts(out, "\n```\n");
	put_inert(out, d->report->cause.summary ?: d->kind, LINE_CHARACTERS);
	strbuf_putc(out, '\n');
	put_frames(out, d);
	put_name(out, "```\nMore, on that host: ",
		 arena_printf(d->arena, "faulttrace crashes show %s", d->snapshot->id));
}

static void encode(struct exporter *exporter, const struct stored_crash *crash, bool first_of_group,
		   struct strbuf *out)
{
	const struct destination *settings = ((struct http_exporter *)exporter)->settings;
	AUTO_DIGEST digest = {};
	AUTO_STRBUF message = {};

	if (!first_of_group && !settings->every_crash)
		return;
	crash_digest_init(&digest, crash, settings->include);
	put_message(&message, &digest, first_of_group);
	json_open(out, NULL, '{');
	json_bytes(out, "text", message.data, message.size);
	if (!settings->text_only) {
		json_string(out, "id", digest.snapshot->id);
		json_string(out, "signature", digest.report->signature);
		json_bool(out, "new", first_of_group);
		strbuf_printf(out, ",\"crash\":%s", crash_digest_record(&digest));
	}
	json_close(out, '}');
}

static enum export_reply send_one(struct exporter *exporter, struct export_item *item, size_t one,
				  struct error *error)
{
	struct http_exporter *e = (struct http_exporter *)exporter;
	AUTO_FREE char *key = must_printf("Idempotency-Key: \"%s\"", item->id);
	AUTO_HTTP_ANSWER answer = {};
	int result;

	vec_push(&e->headers, key);
	result = http_exporter_post(e, item->text, &answer, error);
	e->headers.count--;
	if (result || answer.status == HTTP_REQUEST_TIMEOUT ||
	    answer.status == HTTP_TOO_MANY_REQUESTS || answer.status >= HTTP_SERVER_ERROR)
		return EXPORT_RETRY;
	return http_succeeded(&answer) ? EXPORT_ACCEPTED : EXPORT_REFUSED;
}

int webhook_exporter_create(const struct destination *settings, struct exporter **exporter,
			    struct error *error)
{
	const struct exporter operations = { .encode = encode,
					     .send = send_one,
					     .request_items = 1 };
	struct http_exporter *e = must_calloc(1, sizeof(*e));

	http_exporter_init(e, &operations, settings, settings->server.url);
	vec_push(&e->headers, "Content-Type: application/json");
	/* Whoever has a hook's path can post to it. */
	vec_push(&e->secrets, endpoint_path(e->url));
	*exporter = &e->exporter;
	return 0;
}
