#include "daemon/config_keys.h"

#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <strings.h>

#include "base/text.h"
#include "cli/options.h"
#include "model/dates.h"
#include "model/excerpt.h"
#include "store/directory.h"

#define MIB (1ULL << 20)
#define MAX_HOST_SIZE 255
#define MAX_ITEMS 1024
#define MAX_DEBUG_DIRECTORIES 64

static int take_boolean(const char *text, bool *value, struct error *error)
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
	return take_boolean(text, &c->watch.target.all, error);
}

static int set_output(struct config *c, const char *text, struct error *error)
{
	return take_boolean(text, &c->watch.records_output, error);
}

static int add_report(struct config *c, const char *text, struct error *error)
{
	return watch_parse_reports("it", text, &c->watch.reports, error);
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
	return endpoint_check_url(text, error);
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

static int take_duration(const char *text, uint64_t *duration, struct error *error)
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
	return take_duration(text, &c->worker.timeout, error);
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
	return take_boolean(text, &c->keep_undumpable, error);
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

static int set_url(struct config *c, const char *text, struct error *error)
{
	c->fleet.server.url = text;
	return endpoint_check_url(text, error);
}

static int set_database(struct config *c, const char *text, struct error *error)
{
	c->fleet.server.database = text;
	return endpoint_check_database(text, error);
}

static int set_credentials_file(struct config *c, const char *text, struct error *error)
{
	AUTO_STRBUF line = {};

	c->fleet.server.credentials_file = text;
	return endpoint_read_credentials(text, &line, error);
}

static int set_ca_file(struct config *c, const char *text, struct error *error)
{
	c->fleet.server.ca_file = text;
	return endpoint_check_ca_file(text, error);
}

static int add_include(struct config *c, const char *text, struct error *error)
{
	c->fleet.include |= excerpt_part_parse(text);
	if (excerpt_part_parse(text) || !strcasecmp(text, "none"))
		return 0;
	return error_set(
		error, EINVAL,
		"it takes argv, timeline, registers, message, variables and output, not '%s'",
		text);
}

static int set_interval(struct config *c, const char *text, struct error *error)
{
	return take_duration(text, &c->fleet.interval, error);
}

#define PATH (KEY_IS_PATH | KEY_IS_FREE_TEXT | KEY_LOOKS_UP)

const struct config_key config_keys[CONFIG_KEYS] = {
	{ "watch", "all", set_all },
	{ "watch", "cgroup", add_cgroup, PATH, MAX_ITEMS },
	{ "watch", "probes", add_probe, KEY_IS_FREE_TEXT, MAX_ITEMS },
	{ "watch", "history", set_history },
	{ "watch", "output", set_output },
	{ "watch", "report", add_report, .max_items = MAX_ITEMS },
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
	{ "fleet", "url", set_url },
	{ "fleet", "database", set_database },
	{ "fleet", "credentials_file", set_credentials_file, PATH },
	{ "fleet", "ca_file", set_ca_file, PATH },
	{ "fleet", "include", add_include, .max_items = MAX_ITEMS },
	{ "fleet", "interval", set_interval },
};

const struct config_key *config_key_find(const char *name)
{
	array_for_each(key, config_keys)
		if (streq(key->name, name))
			return key;
	return NULL;
}
