#include "daemon/config.h"

#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <strings.h>

#include "base/text.h"
#include "cli/options.h"
#include "daemon/ini_file.h"
#include "model/dates.h"
#include "model/excerpt.h"
#include "store/directory.h"

#define MIB (1ULL << 20)
#define DEFAULT_STORE_SIZE (256 * MIB)
#define DEFAULT_CRASH_BUFFER (4 * MIB)
#define DEFAULT_HISTORY 64
#define DEFAULT_WORKER_MEMORY (1024 * MIB)
#define DEFAULT_WORKER_TIMEOUT (20 * NS_PER_SECOND)
#define NOBODY 65534
#define MAX_TYPO_DISTANCE 2
#define SEPARATORS " \t,"
#define DIGITS "0123456789"

/* A path is taken from the file's own directory, which does not depend on how we were started. */
static const char *resolve(struct config *c, const char *path)
{
	int length = path[0] == '/' ? 0 : (int)(base_name(c->path) - c->path);

	return arena_printf(&c->arena, "%.*s%s", length, c->path, path);
}

static int set_all(struct config *c, const char *text, struct error *error)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	array_for_each(word, words) {
		c->watch.target.all = (word - words) % 2;
		if (!strcasecmp(text, *word))
			return 0;
	}
	return error_set(error, EINVAL, "it needs true or false, not '%s'", text);
}

static int add_cgroup(struct config *c, const char *text, struct error *error)
{
	struct cgroup cgroup;
	int result = cgroup_open(&cgroup, resolve(c, text), error);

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
	uint64_t number;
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

static int set_host(struct config *c, const char *text, struct error *error)
{
	c->host = text;
	return 0;
}

static int set_user(struct config *c, const char *text, struct error *error)
{
	const struct passwd *user = getpwnam(text);

	if (!user && !text[strspn(text, DIGITS)])
		user = getpwuid(strtoul(text, NULL, 10));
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

static int take_duration(const char *text, uint64_t *duration, struct error *error)
{
	if (duration_parse(text, duration) && *duration >= NS_PER_MS && *duration <= NS_PER_HOUR)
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
	return options_debug_directory(resolve(c, text), &c->worker.debug_directories, error);
}

static int set_path(struct config *c, const char *text, struct error *error)
{
	c->store.path = resolve(c, text);
	return store_directory_check(c->store.path, error);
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
	return clickhouse_check_url(text, error);
}

static int set_database(struct config *c, const char *text, struct error *error)
{
	c->fleet.server.database = text;
	return clickhouse_check_name(text, error);
}

static int set_credentials_file(struct config *c, const char *text, struct error *error)
{
	c->fleet.server.credentials_file = resolve(c, text);
	return clickhouse_check_credentials(c->fleet.server.credentials_file, error);
}

static int set_ca_file(struct config *c, const char *text, struct error *error)
{
	c->fleet.server.ca_file = resolve(c, text);
	return clickhouse_check_ca_file(c->fleet.server.ca_file, error);
}

static int add_include(struct config *c, const char *text, struct error *error)
{
	c->fleet.include |= excerpt_part_parse(text);
	if (excerpt_part_parse(text) || !strcasecmp(text, "none"))
		return 0;
	return error_set(error, EINVAL,
			 "it takes argv, timeline, registers, message and variables, not '%s'",
			 text);
}

static int set_interval(struct config *c, const char *text, struct error *error)
{
	return take_duration(text, &c->fleet.interval, error);
}

static const struct key {
	const char *section, *name;
	int (*set)(struct config *c, const char *text, struct error *error);
	bool list; /* set is called for each item, and the key may be repeated */
} keys[CONFIG_KEYS] = {
	{ "watch", "all", set_all },
	{ "watch", "cgroup", add_cgroup, true },
	{ "watch", "probes", add_probe, true },
	{ "watch", "history", set_history },
	{ "watch", "buffer", set_buffer },
	{ "analysis", "user", set_user },
	{ "analysis", "memory", set_memory },
	{ "analysis", "timeout", set_timeout },
	{ "analysis", "debug_dir", add_debug_directory, true },
	{ "store", "path", set_path },
	{ "store", "max_size", set_max_size },
	{ "store", "group", set_group },
	{ "store", "host", set_host },
	{ "metrics", "listen", set_listen },
	{ "fleet", "url", set_url },
	{ "fleet", "database", set_database },
	{ "fleet", "credentials_file", set_credentials_file },
	{ "fleet", "ca_file", set_ca_file },
	{ "fleet", "include", add_include, true },
	{ "fleet", "interval", set_interval },
};

static const struct key *find_key(const char *name)
{
	array_for_each(key, keys)
		if (streq(key->name, name))
			return key;
	return NULL;
}

static int line_of(const struct config *c, const char *name)
{
	return c->lines[find_key(name) - keys];
}

int config_blame(const struct config *c, const char *key, int result, struct error *error)
{
	if (result)
		ini_file_blame(c->path, line_of(c, key), key, error);
	return result;
}

static int check_section(const char *section, struct error *error)
{
	array_for_each(key, keys)
		if (streq(key->section, section))
			return 0;
	error_set(error, EINVAL, "unknown section [%s]", section);
	error_hint(error, "the sections are [watch], [analysis], [store], [metrics] and [fleet]");
	return -EINVAL;
}

static int unknown_key(const struct ini_setting *setting, struct error *error)
{
	const struct key *elsewhere = find_key(setting->key), *near = NULL;
	AUTO_STRBUF known = {};

	array_for_each(key, keys) {
		if (!streq(key->section, setting->section))
			continue;
		strbuf_printf(&known, " %s", key->name);
		if (edit_distance(key->name, setting->key) <= MAX_TYPO_DISTANCE)
			near = key;
	}
	if (setting->section[0])
		error_set(error, EINVAL, "%s: no such key in [%s]", setting->key, setting->section);
	else
		error_set(error, EINVAL, "%s: it comes before any section", setting->key);
	if (elsewhere)
		error_hint(error, "it belongs under [%s]", elsewhere->section);
	else if (near)
		error_hint(error, "did you mean %s?", near->name);
	else if (known.size)
		error_hint(error, "its keys are:%s", strbuf_string(&known));
	return -EINVAL;
}

/* The next item of a list, or all that is left; without its quotes. NULL if one is not closed. */
static const char *take_item(const char **at, bool list, struct arena *arena)
{
	const char *start = *at, *end = start;
	int depth = 0;

	if (*start == '"' || *start == '\'') {
		end = strchr(start + 1, *start);
		*at = end ? end + 1 : "";
		return end && (list || !end[1]) ? arena_copy(arena, start + 1, end - start - 1)
						: NULL;
	}
	/* A probe's types have commas and spaces between them. */
	for (; *end && (!list || depth > 0 || !strchr(SEPARATORS, *end)); end++)
		depth += (*end == '(') - (*end == ')');
	*at = end;
	return arena_copy(arena, start, end - start);
}

static int take_value(struct config *c, const struct key *key, const char *at, struct error *error)
{
	bool has_paths = key->set == add_cgroup || key->set == add_debug_directory;
	int result = 0;

	while (!result && *(at += key->list ? strspn(at, SEPARATORS) : 0)) {
		const char *item = take_item(&at, key->list, &c->arena);

		if (!item)
			return error_set(error, EINVAL, "its quotes do not match");
		/* Quotes may be around a whole list, unless they are there to keep a path whole. */
		if (key->list && !has_paths && item[strcspn(item, SEPARATORS)] &&
		    (at[-1] == '"' || at[-1] == '\''))
			result = take_value(c, key, item, error);
		else if (item[0])
			result = key->set(c, item, error);
	}
	return result;
}

static int take_setting(void *context, const struct ini_setting *setting, struct error *error)
{
	const struct key *key = find_key(setting->key);
	struct config *c = context;
	int *line, result;

	if (!setting->key)
		return check_section(setting->section, error);
	if (!key || !streq(key->section, setting->section))
		return unknown_key(setting, error);
	line = &c->lines[key - keys];
	if (!key->list && setting->continued)
		result = error_set(error, EINVAL,
				   "it takes one value, and this line goes on with it");
	else if (!key->list && *line)
		result = error_set(error, EINVAL, "it is already set on line %d", *line);
	else if (!key->list && (!setting->value[0] || matches_any(setting->value, "\"\" ''")))
		result =
			error_set(error, EINVAL, "it has no value; give one, or take the line out");
	else
		result = take_value(c, key, setting->value, error);
	*line = *line ?: setting->line;
	strbuf_printf(&c->values[key - keys], "%s\n", setting->value);
	if (result)
		ini_file_blame(key->name, 0, NULL, error);
	return result;
}

static int check_whole(struct config *c, struct error *error)
{
	const struct target_options *target = &c->watch.target;

	if (target->all && target->cgroups.count) {
		error_set(error, EINVAL, "it contradicts all = true on line %d", line_of(c, "all"));
		return config_blame(c, "cgroup", -EINVAL, error);
	}
	if (!target->all && !target->cgroups.count) {
		error_set(error, EINVAL, "there is nothing to watch");
		error_hint(error,
			   "under [watch], give cgroup = DIR, or all = true for the whole host");
		return config_blame(c, line_of(c, "all") ? "all" : "cgroup", -EINVAL, error);
	}
	array_for_each(key, keys) {
		if (streq(key->section, "fleet") && c->lines[key - keys] && !c->fleet.server.url &&
		    key->set != add_include) {
			error_set(error, EINVAL, "it is of no use without url");
			return config_blame(c, key->name, -EINVAL, error);
		}
	}
	c->watch.no_probes = !c->watch.specs.count;
	return 0;
}

int config_load(const char *path, struct config **loaded, struct error *error)
{
	struct config *c = must_calloc(1, sizeof(*c));
	int result;

	c->path = arena_strdup(&c->arena, path);
	c->watch.history_size = DEFAULT_HISTORY;
	c->watch.crash_buffer_size = DEFAULT_CRASH_BUFFER;
	c->worker = (struct worker_options){ NOBODY, NOBODY, DEFAULT_WORKER_MEMORY,
					     DEFAULT_WORKER_TIMEOUT };
	c->store = (struct store_options){ STORE_DEFAULT_PATH, DEFAULT_STORE_SIZE };
	c->fleet.interval = NS_PER_SECOND;
	result = ini_file_read(path, take_setting, c, error) ?: check_whole(c, error);
	if (result)
		config_destroy(c);
	else
		*loaded = c;
	return result;
}

void config_destroy(struct config *c)
{
	if (!c)
		return;
	array_for_each(value, c->values)
		strbuf_deinit(value);
	vec_free(&c->watch.target.cgroups);
	vec_free(&c->watch.specs);
	vec_free(&c->worker.debug_directories);
	arena_deinit(&c->arena);
	free(c);
}

bool config_same_section(const struct config *a, const struct config *b, const char *section)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (streq(keys[i].section, section) &&
		    (a->values[i].size != b->values[i].size ||
		     (a->values[i].size &&
		      memcmp(a->values[i].data, b->values[i].data, a->values[i].size) != 0)))
			return false;
	return true;
}
