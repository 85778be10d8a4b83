#include "daemon/config_keys.h"

#include <assert.h>
#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/options.h"
#include "model/dates.h"
#include "store/directory.h"

#define MIB (1ULL << 20)
#define MAX_HOST_SIZE 255
#define MAX_ITEMS 1024
#define MAX_DEBUG_DIRECTORIES 64

int config_take_boolean(const char *text, bool *value, struct error *error)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	array_for_each(word, words) {
		*value = (word - words) % 2;
		if (!strcasecmp(text, *word))
			return 0;
	}
	return error_set(error, EINVAL, "it needs true or false, not '%s'", text);
}

static int set_all(struct config *c, const char *text, struct error *error)
{
	return config_take_boolean(text, &c->watch.target.all, error);
}

static int set_output(struct config *c, const char *text, struct error *error)
{
	return config_take_boolean(text, &c->watch.records_output, error);
}

static int add_report(struct config *c, const char *text, struct error *error)
{
	return watch_parse_reports("it", text, &c->watch.reports, error);
}

static int add_ignore(struct config *c, const char *text, struct error *error)
{
	static_assert(CAUSE_KINDS <= 64, "each kind needs a bit");
	AUTO_STRBUF kinds = {};

	for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++) {
		if (!strcasecmp(text, cause_kind_name(kind))) {
			c->ignored_kinds |= 1ULL << kind;
			return 0;
		}
		strbuf_printf(&kinds, " %s", cause_kind_name(kind));
	}
	error_set(error, EINVAL, "'%s' is no kind of cause", text);
	error_hint(error, "the kinds are:%s", strbuf_string(&kinds));
	return -EINVAL;
}

static int add_cgroup(struct config *c, const char *text, struct error *error)
{
	struct cgroup cgroup;
	int result = cgroup_open(&cgroup, text, error);

	if (result)
		return result;
	vec_push(&c->watch.target.cgroups, cgroup.path);
	cgroup_close(&cgroup);
	return 0;
}

static int add_probe(struct config *c, const char *text, struct error *error)
{
	return probe_spec_parse(text, vec_add(&c->watch.specs), error);
}

static int set_history(struct config *c, const char *text, struct error *error)
{
	uint64_t number = 0;
	int result = options_number("it", text, 0, FT_MAX_HISTORY, &number, error);

	c->watch.history_size = number;
	return result;
}

static int set_buffer(struct config *c, const char *text, struct error *error)
{
	uint64_t size;
	int result = options_size("it", text, MIB, 1024 * MIB, &size, error);

	/* The kernel takes only powers of two. */
	for (c->watch.crash_buffer_size = MIB; !result && c->watch.crash_buffer_size < size;)
		c->watch.crash_buffer_size *= 2;
	return result;
}

static int set_pin(struct config *c, const char *text, struct error *error)
{
	c->watch.pin = text;
	return 0;
}

static int add_debuginfod(struct config *c, const char *text, struct error *error)
{
	vec_push(&c->worker.debuginfod_urls, text);
	return endpoint_check_base_url(text, "give a debuginfod server, such as https://HOST:8002",
				       error);
}

static int set_debuginfod_cache(struct config *c, const char *text, struct error *error)
{
	c->worker.debuginfod_cache = text;
	return 0;
}

static int set_host(struct config *c, const char *text, struct error *error)
{
	c->host = text;
	if (strlen(text) <= MAX_HOST_SIZE)
		return 0;
	return error_set(error, EINVAL, "it may have at most %d bytes", MAX_HOST_SIZE);
}

static int set_user(struct config *c, const char *text, struct error *error)
{
	const struct passwd *user = getpwnam(text);
	uint64_t number;

	if (!user && !options_number("it", text, 0, UINT32_MAX, &number, error))
		user = getpwuid(number);
	if (!user || !user->pw_uid || !user->pw_gid) {
		error_set(error, EINVAL, user ? "%s is privileged" : "there is no user '%s'", text);
		error_hint(error, "name a user with no privileges, such as nobody");
		return -EINVAL;
	}
	c->worker.uid = user->pw_uid;
	c->worker.gid = user->pw_gid;
	return 0;
}

static int set_memory(struct config *c, const char *text, struct error *error)
{
	return options_size("it", text, 64 * MIB, MIB * MIB, &c->worker.memory, error);
}

static int set_queue(struct config *c, const char *text, struct error *error)
{
	return options_size("it", text, MIB, MIB * MIB, &c->queue_size, error);
}

int config_take_duration(const char *text, uint64_t *duration, struct error *error)
{
	AUTO_FREE char *minutes = must_strdup(text);

	/* With an hour at most, M cannot mean a month. */
	for (char *at = minutes; (at = strchr(at, 'M'));)
		*at = 'm';
	if (duration_parse(minutes, duration) && *duration >= NS_PER_MS && *duration <= NS_PER_HOUR)
		return 0;
	return error_set(error, EINVAL, "it needs a time from 1ms to 1h, such as 20s, not '%s'",
			 text);
}

static int set_timeout(struct config *c, const char *text, struct error *error)
{
	return config_take_duration(text, &c->worker.timeout, error);
}

static int add_debug_directory(struct config *c, const char *text, struct error *error)
{
	return options_debug_directory(text, &c->worker.debug_directories, error);
}

static int set_path(struct config *c, const char *text, struct error *error)
{
	c->store.path = text;
	return store_directory_check(text, error);
}

static int set_max_size(struct config *c, const char *text, struct error *error)
{
	return options_size("it", text, STORE_MIN_SIZE, MIB * MIB, &c->store.max_size, error);
}

static int set_group(struct config *c, const char *text, struct error *error)
{
	const struct group *group = getgrnam(text);
	uint64_t number = group ? group->gr_gid : 0;

	if (!group && options_number("it", text, 0, UINT32_MAX - 1, &number, error)) {
		error_set(error, EINVAL, "there is no group '%s'", text);
		error_hint(error, "make it with: groupadd --system %s", text);
		return -EINVAL;
	}
	c->store.group = number;
	return 0;
}

static int set_keep_undumpable(struct config *c, const char *text, struct error *error)
{
	return config_take_boolean(text, &c->keep_undumpable, error);
}

static int set_listen(struct config *c, const char *text, struct error *error)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':'), *host;
	bool bracketed = colon && text[0] == '[' && colon[-1] == ']';
	struct addrinfo *found;
	uint64_t port;
	int result;

	if (!colon || options_number("it", colon + 1, 1, UINT16_MAX, &port, error) ||
	    strchr(text, '/'))
		return error_set(error, EINVAL,
				 "it needs ADDRESS:PORT, such as 127.0.0.1:9465, not '%s'", text);
	host = arena_copy(&c->arena, text + bracketed, colon - text - 2 * bracketed);
	result = getaddrinfo(host[0] ? host : "0.0.0.0", colon + 1, &hints, &found);
	if (result)
		return error_set(error, EINVAL, "cannot look up '%s': %s", host,
				 gai_strerror(result));
	c->listen = (struct listen_address){ text, .size = found->ai_addrlen };
	memcpy(&c->listen.address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}

/* Not resolved, since /proc/1/root would then be our own. */
static int set_node_root(struct config *c, const char *text, struct error *error)
{
	struct stat status;

	c->node_root = text;
	if (stat(text, &status))
		return error_set_errno(error, errno, "cannot use %s", text);
	return S_ISDIR(status.st_mode) ? 0 : error_set(error, ENOTDIR, "%s is no directory", text);
}

#define PATH (KEY_IS_PATH | KEY_IS_FREE_TEXT | KEY_LOOKS_UP)

/* clang-format off */
#define DESTINATION_KEY(section, name, setter, ...) \
	{ section, name, NULL, __VA_ARGS__, .set_destination = destination_##setter }

/* Those that every destination has. */
#define DESTINATION_KEYS(section, set_credentials) \
	DESTINATION_KEY(section, "credentials_file", set_credentials, PATH), \
	DESTINATION_KEY(section, "ca_file", set_ca_file, PATH), \
	DESTINATION_KEY(section, "include", add_include, 0, MAX_ITEMS), \
	DESTINATION_KEY(section, "interval", set_interval, 0)
/* clang-format on */

const struct config_key config_keys[CONFIG_KEYS] = {
	{ "watch", "all", set_all },
	{ "watch", "cgroup", add_cgroup, PATH, MAX_ITEMS },
	{ "watch", "probes", add_probe, KEY_IS_FREE_TEXT, MAX_ITEMS },
	{ "watch", "history", set_history },
	{ "watch", "output", set_output },
	{ "watch", "report", add_report, .max_items = MAX_ITEMS },
	{ "watch", "ignore", add_ignore, KEY_STANDS_ALONE, MAX_ITEMS },
	{ "watch", "buffer", set_buffer },
	{ "watch", "pin", set_pin, PATH },
	{ "analysis", "user", set_user, KEY_LOOKS_UP },
	{ "analysis", "memory", set_memory },
	{ "analysis", "timeout", set_timeout },
	{ "analysis", "queue", set_queue },
	{ "analysis", "debug_dir", add_debug_directory, PATH, MAX_DEBUG_DIRECTORIES },
	{ "analysis", "debuginfod", add_debuginfod, .max_items = MAX_DEBUG_DIRECTORIES },
	{ "analysis", "debuginfod_cache", set_debuginfod_cache, PATH },
	{ "store", "path", set_path, PATH },
	{ "store", "max_size", set_max_size },
	{ "store", "group", set_group, KEY_LOOKS_UP },
	{ "store", "host", set_host, KEY_IS_FREE_TEXT },
	{ "store", "keep_undumpable", set_keep_undumpable },
	{ "metrics", "listen", set_listen, KEY_LOOKS_UP },
	DESTINATION_KEY("fleet", "url", set_fleet_url, 0),
	DESTINATION_KEY("fleet", "database", set_database, 0),
	DESTINATION_KEYS("fleet", set_credentials_file),
	DESTINATION_KEY("otlp", "url", set_otlp_url, 0),
	DESTINATION_KEY("otlp", "headers_file", set_headers_file, PATH),
	DESTINATION_KEY("otlp", "environment", set_environment, KEY_IS_FREE_TEXT),
	DESTINATION_KEYS("otlp", set_credentials_file),
	DESTINATION_KEY("sentry", "dsn", set_dsn, 0),
	DESTINATION_KEY("sentry", "environment", set_environment, KEY_IS_FREE_TEXT),
	DESTINATION_KEYS("sentry", set_credentials_file),
	DESTINATION_KEY("webhook", "url", set_webhook_url, 0),
	DESTINATION_KEY("webhook", "when", set_when, 0),
	DESTINATION_KEY("webhook", "text_only", set_text_only, 0),
	DESTINATION_KEY("webhook", "headers_file", set_headers_file, PATH),
	DESTINATION_KEYS("webhook", set_credentials_file),
	{ "kubernetes", "node_root", set_node_root, PATH | KEY_STANDS_ALONE },
	DESTINATION_KEY("kubernetes", "events", set_events, 0),
	DESTINATION_KEY("kubernetes", "url", set_api_url, 0),
	DESTINATION_KEYS("kubernetes", set_token_file),
};

const struct config_key *config_key_find(const char *section, const char *name)
{
	array_for_each(key, config_keys)
		if (streq(key->name, name) && (!section || streq(key->section, section)))
			return key;
	return NULL;
}

int config_key_set(struct config *c, const struct config_key *key, const char *text,
		   struct error *error)
{
	enum destination_id id = 0;

	if (key->set)
		return key->set(c, text, error);
	while (!streq(destination_types[id].name, key->section))
		id++;
	return key->set_destination(&c->destinations[id], text, error);
}
