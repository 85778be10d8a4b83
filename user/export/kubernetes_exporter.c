/*
 * An Event's count is kept by the API server alone. It is raised together with an annotation that
 * names the last crash counted, and only if nobody has changed the Event since it was read. A batch
 * that is sent again has its crashes in the same order, so those up to that one are left out.
 */
#include "export/kubernetes_exporter.h"

#include <errno.h>

#include "base/map.h"
#include "base/text.h"
#include "export/kubernetes_api.h"
#include "export/kubernetes_event.h"
#include "model/dates.h"
#include "net/json_answer.h"

#define EVENTS_PATH "/apis/events.k8s.io/v1/namespaces/%s/events"
/* By default the API server forgets an Event after this long, so an older crash's would be gone. */
#define STALE_NS NS_PER_HOUR
/* A right may be on its way. But one namespace that never grants it must not hold up the others. */
#define FORBIDDEN_NS (5 * NS_PER_MINUTE)
#define MAX_CONFLICTS 5
#define EVENT_SPACING_NS (200 * NS_PER_MS)
#define EVENT_BURST 25
#define CANCEL_CHECK_US 20000

struct kubernetes_exporter {
	struct exporter exporter;
	struct kubernetes_api api;
	unsigned int include;
	uint64_t next_turn;
	struct map done; /* the ids that the last batch, if it failed, had dealt with */
	/* Told only once a batch is accepted, since until then the error is that of its failure. */
	uint64_t discarded;
	struct error why_discarded;
};

/* The crashes of a batch that belong to one Event. */
typedef VEC(struct export_item *) item_vec;

enum outcome {
	WRITTEN,
	CONFLICT,  /* it was made, changed or removed meanwhile */
	FORBIDDEN, /* by RBAC */
	REJECTED,  /* this Event will never be taken */
	FAILED,
};

static struct kubernetes_exporter *downcast(struct exporter *exporter)
{
	return (struct kubernetes_exporter *)exporter;
}

static void encode(struct exporter *exporter, const struct stored_crash *crash, bool first_of_group,
		   struct strbuf *text)
{
	kubernetes_event_encode(text, crash, downcast(exporter)->include);
}

static bool answer_has(const struct http_answer *answer, const char *path, const char *globs)
{
	AUTO_FREE char *value = json_answer_find(answer->body.data, path);

	return matches_any(value, globs);
}

static enum outcome classify(struct kubernetes_exporter *e, const struct http_answer *answer,
			     struct error *error)
{
	e->exporter.pause = answer->retry_after;
	if (http_succeeded(answer) && answer_has(answer, "kind", "Event"))
		return WRITTEN;
	if (http_succeeded(answer)) {
		error_set(error, EIO, "%s does not answer as a Kubernetes API server does",
			  e->api.name);
		return FAILED;
	}
	/* What a proxy says is not about this Event. */
	if (!answer_has(answer, "kind", "Status"))
		return FAILED;
	if (answer->status == HTTP_CONFLICT)
		return CONFLICT;
	if (answer->status == HTTP_NOT_FOUND && answer_has(answer, "details.kind", "events"))
		return CONFLICT;
	if (answer->status == HTTP_NOT_FOUND)
		return answer_has(answer, "details.kind", "namespaces") ? REJECTED : FAILED;
	if (answer_has(answer, "message", "*forbidden:?User*cannot*resource*")) {
		error_hint(error, "apply deploy/kubernetes/rbac.yaml, and use its service account");
		return FORBIDDEN;
	}
	/* Such as for a namespace that is being deleted, a quota or an admission policy. */
	return answer_has(answer, "code", "400 403 413 422") ? REJECTED : FAILED;
}

static enum outcome request(struct kubernetes_exporter *e, const char *method, const char *path,
			    const char *body, struct http_answer *answer, struct error *error)
{
	return kubernetes_api_send(&e->api, method, path, body, answer, error)
		       ? FAILED
		       : classify(e, answer, error);
}

/* Adds up the items that come after the one with that id, or else all. */
static struct event_tally tally_after(const item_vec *items, const char *last_counted)
{
	struct event_tally tally = { .id = (*vec_last(items))->id };

	vec_for_each(item, items) {
		tally.count = streq((*item)->id, last_counted) ? 0 : tally.count + (*item)->count;
		tally.time = MAX(tally.time, (*item)->time);
	}
	return tally;
}

static enum outcome raise_count(struct kubernetes_exporter *e, const struct kubernetes_event *event,
				const char *path, const char *present, const item_vec *items,
				struct error *error)
{
	AUTO_FREE char *version = json_answer_find(present, "metadata.resourceVersion");
	AUTO_FREE char *last = json_answer_find(present, "metadata.annotations." EVENT_LAST_CRASH);
	AUTO_FREE char *count = json_answer_find(present, "series.count");
	struct event_tally tally = tally_after(items, last);
	AUTO_HTTP_ANSWER answer = {};
	AUTO_STRBUF body = {};

	if (!tally.count)
		return WRITTEN;
	tally.count += count ? strtoull(count, NULL, 10) : 1;
	kubernetes_event_write(&body, event, &tally, version ?: "");
	return request(e, "PATCH", path, strbuf_string(&body), &answer, error);
}

static enum outcome write_event(struct kubernetes_exporter *e, const item_vec *items,
				struct error *error)
{
	AUTO_ARENA arena = {};
	struct kubernetes_event event = kubernetes_event_decode(items->items[0]->text, &arena);
	const char *collection = arena_printf(&arena, EVENTS_PATH, event.namespace);
	const char *path = arena_printf(&arena, "%s/%s", collection, event.name);
	struct event_tally tally = tally_after(items, NULL);
	AUTO_HTTP_ANSWER present = {};
	AUTO_HTTP_ANSWER created = {};
	AUTO_STRBUF body = {};
	/* An empty patch changes nothing and returns the Event, which spares us the right to get.
	 */
	enum outcome outcome = request(e, "PATCH", path, "{}", &present, error);

	if (outcome == WRITTEN)
		return raise_count(e, &event, path, present.body.data, items, error);
	if (outcome != CONFLICT || present.status != HTTP_NOT_FOUND)
		return outcome;
	kubernetes_event_write(&body, &event, &tally, NULL);
	return request(e, "POST", collection, strbuf_string(&body), &created, error);
}

/* Every node may have a backlog when the API server comes back. */
static void await_turn(struct kubernetes_exporter *e)
{
	uint64_t now = monotonic_ns();

	e->next_turn = MAX(e->next_turn, now) + EVENT_SPACING_NS;
	while (monotonic_ns() + EVENT_BURST * EVENT_SPACING_NS < e->next_turn &&
	       !__atomic_load_n(&e->exporter.cancelled, __ATOMIC_RELAXED))
		usleep(CANCEL_CHECK_US);
}

static bool is_older(const struct export_item *item, uint64_t age)
{
	return item->time + age < clock_ns(CLOCK_REALTIME);
}

static enum outcome deliver(struct kubernetes_exporter *e, const item_vec *items,
			    struct error *error)
{
	enum outcome outcome = CONFLICT;

	for (int tries = 0; outcome == CONFLICT && tries < MAX_CONFLICTS; tries++) {
		await_turn(e);
		outcome = write_event(e, items, error);
	}
	if (outcome == FORBIDDEN && is_older(*vec_last(items), FORBIDDEN_NS))
		return REJECTED;
	return outcome;
}

/* why_discarded is NULL for one that was counted. */
static void finish(struct kubernetes_exporter *e, struct export_item *item,
		   const struct error *why_discarded)
{
	map_put(&e->done, item->id, strlen(item->id), e);
	if (!why_discarded)
		return;
	e->discarded += item->count;
	e->why_discarded = *why_discarded;
}

static bool is_done(const struct kubernetes_exporter *e, const struct export_item *item)
{
	return map_get(&e->done, item->id, strlen(item->id));
}

static enum export_reply send_events(struct exporter *exporter, struct export_item *items,
				     size_t count, struct error *error)
{
	struct kubernetes_exporter *e = downcast(exporter);

	map_deinit(&e->done);
	for (size_t i = 0; i < count; i++) {
		if (streq(items[i].text, EVENT_OF_NAMELESS_POD))
			error_set(error, ENOENT,
				  "an Event needs the pod's name, which is not known");
		else if (is_older(&items[i], STALE_NS))
			error_set(error, ESTALE, "a crash that is over an hour old gets no Event");
		else
			continue;
		finish(e, &items[i], error);
	}
	for (size_t i = 0; i < count; i++) {
		AUTO_VEC item_vec same = {};
		enum outcome outcome;

		if (is_done(e, &items[i]))
			continue;
		vec_push(&same, &items[i]);
		for (size_t k = i + 1; k < count; k++)
			if (!is_done(e, &items[k]) &&
			    kubernetes_event_is_same(items[i].text, items[k].text))
				vec_push(&same, &items[k]);
		outcome = deliver(e, &same, error);
		if (outcome != WRITTEN && outcome != REJECTED)
			return EXPORT_RETRY;
		vec_for_each(item, &same)
			finish(e, *item, outcome == REJECTED ? error : NULL);
	}
	*error = e->why_discarded;
	exporter->discarded = e->discarded;
	e->discarded = 0;
	return EXPORT_ACCEPTED;
}

/* So that a server that takes only a few requests at a time still gets through a batch. */
static int find_done(struct exporter *exporter, struct export_item *items, size_t count,
		     struct error *error)
{
	for (size_t i = 0; i < count; i++)
		items[i].delivered |= is_done(downcast(exporter), &items[i]);
	return 0;
}

static void destroy(struct exporter *exporter)
{
	kubernetes_api_deinit(&downcast(exporter)->api);
	map_deinit(&downcast(exporter)->done);
	free(exporter);
}

int kubernetes_exporter_create(const struct destination *settings, struct exporter **exporter,
			       struct error *error)
{
	struct kubernetes_exporter *e = must_calloc(1, sizeof(*e));
	int result = kubernetes_api_init(&e->api, &settings->server, &e->exporter.cancelled, error);

	e->include = settings->include;
	e->exporter = (struct exporter){ .destination = e->api.name,
					 .encode = encode,
					 .send = send_events,
					 .find = find_done,
					 .destroy = destroy };
	if (result)
		destroy(&e->exporter);
	else
		*exporter = &e->exporter;
	return result;
}
