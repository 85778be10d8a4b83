#include "export/kubernetes_event.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "export/crash_digest.h"
#include "model/labels.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define MAX_NAMESPACE 63
#define MAX_NAME 253
#define NAME_SUFFIX_SIZE 17
#define MAX_INSTANCE 128
/* With these, a note is within the API's 1,024 bytes. */
#define MAX_WORD 64
#define MAX_SUMMARY 300
#define MAX_FRAME 300

static bool is_name(const char *text, const char *characters, size_t limit)
{
	return text && text[0] && strlen(text) <= limit && !text[strspn(text, characters)];
}

/* kubectl prints a note as it is, so controls are escaped here. */
static void put_text(struct strbuf *out, const char *before, const char *text, size_t limit)
{
	AUTO_STRBUF escaped = {};
	size_t size = limit - strlen("...");

	if (!text)
		return;
	text_escape_string(&escaped, text);
	if (escaped.size > limit) {
		while (size && (escaped.data[size] & 0xc0) == 0x80)
			size--;
		escaped.size = size;
		strbuf_puts(&escaped, "...");
	}
	strbuf_printf(out, "%s%s", before, strbuf_string(&escaped));
}

static void put_note(struct strbuf *out, const struct crash_digest *d)
{
	const struct frame *frame = backtrace_blamed_frame(&d->report->backtrace);
	const char *summary = d->report->cause.summary;
	AUTO_STRBUF note = {};

	put_text(&note, "", d->program, MAX_WORD);
	put_text(&note, " in container ", labels_find(d->meta, LABEL_CONTAINER_NAME), MAX_WORD);
	strbuf_puts(&note, " crashed");
	put_text(&note, " with ", d->signal, MAX_WORD);
	put_text(&note, ": ", starts_with(summary, d->kind) ? NULL : d->kind, MAX_WORD);
	put_text(&note, ": ", summary, MAX_SUMMARY);
	put_text(&note, ". Top frame: ", frame ? crash_digest_frame(d, frame) : NULL, MAX_FRAME);
	put_text(&note, ". On its node: faulttrace crashes show ", d->snapshot->id, MAX_WORD);
	json_bytes(out, "note", note.data, note.size);
}

/* The API takes exactly six digits after the point. */
static void put_time(struct strbuf *out, const char *name, uint64_t time)
{
	time_t seconds = (time_t)(time / NS_PER_SECOND);
	AUTO_STRBUF text = {};
	struct tm parts;
	char date[32];

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &parts));
	strbuf_printf(&text, "%s.%06uZ", date, (unsigned int)(time % NS_PER_SECOND / 1000));
	json_bytes(out, name, text.data, text.size);
}

static void put_members(struct strbuf *out, const struct crash_digest *d, const char *uid)
{
	const char *host = d->snapshot->host;
	AUTO_STRBUF instance = {};

	put_text(&instance, "", host && host[0] ? host : "unknown", MAX_INSTANCE);
	json_string(out, "apiVersion", "events.k8s.io/v1");
	json_string(out, "kind", "Event");
	json_string(out, "type", "Warning");
	json_string(out, "reason", "Crashed");
	json_string(out, "action", "Running");
	json_string(out, "reportingController", "faulttraced");
	json_string(out, "reportingInstance", strbuf_string(&instance));
	put_time(out, "eventTime", d->meta->first ?: d->snapshot->time);
	put_note(out, d);
	/* No fieldPath: that would need to know whether it is an init container. */
	json_open(out, "regarding", '{');
	json_string(out, "apiVersion", "v1");
	json_string(out, "kind", "Pod");
	json_string(out, "namespace", labels_find(d->meta, LABEL_NAMESPACE));
	json_string(out, "name", labels_find(d->meta, LABEL_POD_NAME));
	json_string(out, "uid", uid);
	json_close(out, '}');
}

static void put_name(struct strbuf *out, const struct stored_crash *crash, const char *pod,
		     const char *uid)
{
	AUTO_FREE char *key = must_printf("%s %s %s %s", pod, uid,
					  labels_find(&crash->meta, LABEL_CONTAINER_NAME) ?: "",
					  crash->report.signature ?: "");
	size_t length = MIN(strlen(pod), MAX_NAME - NAME_SUFFIX_SIZE);

	while (length && strchr(".-", pod[length - 1]))
		length--;
	strbuf_printf(out, "%.*s.%016" PRIx64, (int)length, pod,
		      hash_bytes(HASH_SEED, key, strlen(key)));
}

/* The text is NAMESPACE/NAME, and a JSON object that is still open. */
void kubernetes_event_encode(struct strbuf *out, const struct stored_crash *crash,
			     unsigned int include)
{
	const char *namespace = labels_find(&crash->meta, LABEL_NAMESPACE);
	const char *pod = labels_find(&crash->meta, LABEL_POD_NAME);
	const char *uid = labels_find(&crash->meta, LABEL_POD_UID) ?: crash->meta.pod;
	AUTO_DIGEST digest = {};
	AUTO_STRBUF members = {};

	if (!uid && !namespace)
		return;
	if (!uid || !is_name(namespace, NAME_CHARACTERS, MAX_NAMESPACE) ||
	    !is_name(pod, NAME_CHARACTERS ".", MAX_NAME))
		return strbuf_puts(out, EVENT_OF_NAMELESS_POD);
	crash_digest_init(&digest, crash, include);
	json_open(&members, NULL, '{');
	put_members(&members, &digest, uid);
	strbuf_printf(out, "%s/", namespace);
	put_name(out, crash, pod, uid);
	strbuf_put(out, members.data, members.size);
}

struct kubernetes_event kubernetes_event_decode(const char *text, struct arena *arena)
{
	const char *slash = strchr(text, '/'), *members = strchr(slash, '{');

	return (struct kubernetes_event){
		.namespace = arena_copy(arena, text, slash - text),
		.name = arena_copy(arena, slash + 1, members - slash - 1),
		.members = members,
	};
}

bool kubernetes_event_is_same(const char *a, const char *b)
{
	return !strncmp(a, b, strcspn(a, "{") + 1);
}

void kubernetes_event_write(struct strbuf *out, const struct kubernetes_event *event,
			    const struct event_tally *tally, const char *version)
{
	strbuf_puts(out, version ? "{" : event->members);
	json_open(out, "metadata", '{');
	json_string(out, "name", event->name);
	if (version)
		json_string(out, "resourceVersion", version);
	json_open(out, "annotations", '{');
	json_string(out, EVENT_LAST_CRASH, tally->id);
	json_close(out, '}');
	json_close(out, '}');
	if (tally->count > 1) {
		json_open(out, "series", '{');
		json_uint(out, "count", MIN(tally->count, INT32_MAX));
		put_time(out, "lastObservedTime", tally->time);
		json_close(out, '}');
	}
	json_close(out, '}');
}
