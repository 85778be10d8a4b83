#include "export/sentry_exporter.h"

#include <errno.h>

#include "base/json.h"
#include "base/text.h"
#include "export/http_exporter.h"
#include "export/sentry_event.h"
#include "model/dates.h"

#define USUAL_PAUSE_NS NS_PER_MINUTE
#define LONGEST_PAUSE_SECONDS 86400.0

/* SCHEME://KEY[:SECRET]@HOST[:PORT][/PATH]/PROJECT */
struct dsn {
	const char *key, *url;
};

static bool parse_dsn(const char *text, struct arena *arena, struct dsn *dsn)
{
	char *path = arena_strdup(arena, endpoint_path(text)), *project;
	const char *login = endpoint_login(text, arena);

	if (matches_any(path, "*/"))
		path[strlen(path) - 1] = '\0';
	project = strrchr(path, '/');
	dsn->key = arena_copy(arena, login, strcspn(login, ":"));
	if (!project || !project[1] || !dsn->key[0])
		return false;
	*project++ = '\0';
	dsn->url = arena_printf(arena, "%s%s/api/%s/envelope/", endpoint_origin(text, arena), path,
				project);
	return true;
}

int sentry_check_dsn(const char *text, struct error *error)
{
	const char *hint = "copy the DSN from the project's Client Keys: https://KEY@HOST/PROJECT";
	int result = endpoint_check_base_url(text, hint, error);
	AUTO_ARENA arena = {};
	struct dsn dsn;

	if (result || parse_dsn(text, &arena, &dsn))
		return result;
	error_set(error, EINVAL, "it has no %s", dsn.key[0] ? "project" : "key");
	error_hint(error, "%s", hint);
	return -EINVAL;
}

static void encode(struct exporter *exporter, const struct stored_crash *crash, bool first_of_group,
		   struct strbuf *out)
{
	const struct destination *settings = ((struct http_exporter *)exporter)->settings;
	struct sentry_id id = sentry_event_id(crash->snapshot.id);
	AUTO_STRBUF event = {};

	sentry_event_write(&event, crash, settings);
	strbuf_printf(out, "{\"event_id\":\"%s\"}\n{\"type\":\"event\",\"length\":%zu}\n%s\n",
		      id.text, event.size, strbuf_string(&event));
}

/* A list of SECONDS:CATEGORIES:SCOPE..., in which no category means all. Ours is "error". */
static uint64_t longest_limit(char *limits)
{
	double longest = 0;

	for (char *limit; (limit = strsep(&limits, ","));) {
		double seconds = strtod(strsep(&limit, ":"), NULL);
		const char *categories = strsep(&limit, ":") ?: "";

		if ((!categories[0] ||
		     matches_any(categories, "error error;* *;error *;error;*")) &&
		    seconds > longest)
			longest = MIN(seconds, LONGEST_PAUSE_SECONDS);
	}
	return (uint64_t)(longest * NS_PER_SECOND);
}

static enum export_reply send_one(struct exporter *exporter, struct export_item *item, size_t one,
				  struct error *error)
{
	struct http_exporter *e = (struct http_exporter *)exporter;
	AUTO_FREE char *limits = NULL;
	AUTO_HTTP_ANSWER answer = {};

	if (http_exporter_post(e, item->text, &answer, error) ||
	    http_exporter_refuse_page(e, &answer, error))
		return EXPORT_RETRY;
	/* They can come with any status, and overrule Retry-After. */
	limits = http_answer_header(&answer, "X-Sentry-Rate-Limits:");
	if (limits)
		exporter->pause = longest_limit(limits);
	else if (answer.status == HTTP_TOO_MANY_REQUESTS && !exporter->pause)
		exporter->pause = USUAL_PAUSE_NS;
	if (answer.status == HTTP_TOO_MANY_REQUESTS || answer.status >= HTTP_SERVER_ERROR)
		return EXPORT_RETRY;
	return http_succeeded(&answer) ? EXPORT_ACCEPTED : EXPORT_REFUSED;
}

int sentry_exporter_create(const struct destination *settings, struct exporter **exporter,
			   struct error *error)
{
	const struct exporter operations = {
		.encode = encode, .send = send_one, .request_items = 1, .refusal_is_final = true
	};
	AUTO_ARENA arena = {};
	struct http_exporter *e;
	struct dsn dsn;

	if (!parse_dsn(settings->server.url, &arena, &dsn))
		return sentry_check_dsn(settings->server.url, error);
	e = must_calloc(1, sizeof(*e));
	http_exporter_init(e, &operations, settings, dsn.url);
	vec_push(&e->headers, "Content-Type: application/x-sentry-envelope");
	vec_push(&e->headers,
		 arena_printf(&e->arena,
			      "X-Sentry-Auth: Sentry sentry_version=7, "
			      "sentry_client=faulttrace/" FAULTTRACE_VERSION ", sentry_key=%s",
			      dsn.key));
	*exporter = &e->exporter;
	return 0;
}
