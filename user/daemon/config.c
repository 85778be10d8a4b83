#include "daemon/config.h"

#include <errno.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "daemon/config_keys.h"
#include "daemon/debug_fetcher.h"
#include "daemon/ini_file.h"

#define MIB (1ULL << 20)
#define DEFAULT_STORE_SIZE (256 * MIB)
#define DEFAULT_CRASH_BUFFER (32 * MIB)
#define DEFAULT_QUEUE_SIZE (64 * MIB)
#define DEFAULT_HISTORY 64
#define DEFAULT_WORKER_MEMORY (1024 * MIB)
#define DEFAULT_WORKER_TIMEOUT (20 * NS_PER_SECOND)
#define HOST_VARIABLE "FAULTTRACE_HOST"
#define NOBODY 65534
#define MAX_TYPO_DISTANCE 2
#define SEPARATORS " \t,"
#define MAX_ITEM_SIZE 4096

static int line_of(const struct config *c, const char *name)
{
	return c->lines[config_key_find(NULL, name) - config_keys];
}

int config_blame(const struct config *c, const char *key, int result, struct error *error)
{
	if (result)
		ini_file_blame(c->path, line_of(c, key), key, error);
	return result;
}

static int check_section(const char *section, struct error *error)
{
	array_for_each(key, config_keys)
		if (streq(key->section, section))
			return 0;
	error_set(error, EINVAL, "unknown section [%s]", section);
	error_hint(error, "the sections are [watch], [analysis], [store], [metrics], [fleet], "
			  "[otlp], [sentry], [webhook] and [kubernetes]");
	return -EINVAL;
}

static int unknown_key(const struct ini_setting *setting, struct error *error)
{
	const struct config_key *elsewhere = config_key_find(NULL, setting->key), *near = NULL;
	bool is_destination = false;
	AUTO_STRBUF known = {};

	array_for_each(key, config_keys) {
		if (!streq(key->section, setting->section))
			continue;
		strbuf_printf(&known, " %s", key->name);
		is_destination |= !key->set;
		if (edit_distance(key->name, setting->key) <= MAX_TYPO_DISTANCE)
			near = key;
	}
	if (setting->section[0])
		error_set(error, EINVAL, "%s: no such key in [%s]", setting->key, setting->section);
	else
		error_set(error, EINVAL, "%s: it comes before any section", setting->key);
	/* A key that the destinations have may be meant for any of them. */
	if (elsewhere && (elsewhere->set || !is_destination))
		error_hint(error, "it belongs under [%s]", elsewhere->section);
	else if (near)
		error_hint(error, "did you mean %s?", near->name);
	else if (known.size)
		error_hint(error, "its keys are:%s", strbuf_string(&known));
	return -EINVAL;
}

/* The next item of a list, or all that is left; without its quotes. NULL if one is not closed. */
static const char *next_item(const char **at, bool list, struct arena *arena)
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

/* Refuses a value in which a comment, a quote or a variable would be taken literally. */
static int check_free_text(const struct config_key *key, const char *item, bool quoted,
			   struct error *error)
{
	const char *mistake = NULL;

	if (matches_any(item, "“* ”* ‘* ’* „* «* `*"))
		mistake = "has typographic quotes; use \" or '";
	else if (!quoted && (strpbrk(item, ";#") || strstr(item, " //") || streq(item, "//")))
		mistake =
			"may end in a comment; begin that with a space and ; or #, or quote it all";
	else if (!quoted && strchr("\"'", item[strlen(item) - 1]))
		mistake = "ends in a quote that nothing opens";
	else if (strchr("~$", item[0]) || strstr(item, "${"))
		mistake = "is not expanded; write it out in full";
	return mistake ? error_set(error, EINVAL, "'%.200s' %s", item, mistake) : 0;
}

static int take_item(struct config *c, const struct config_key *key, const char *item, int line,
		     struct error *error)
{
	/* The file's own directory does not depend on how we were started. */
	int prefix = item[0] == '/' ? 0 : (int)(base_name(c->path) - c->path);

	if (strlen(item) > MAX_ITEM_SIZE)
		return error_set(error, EINVAL, "a value may have at most %d bytes", MAX_ITEM_SIZE);
	if (key->max_items && ++c->item_counts[key - config_keys] > key->max_items)
		return error_set(error, EINVAL, "it may list at most %zu", key->max_items);
	if (key->traits & KEY_IS_PATH)
		item = arena_printf(&c->arena, "%.*s%s", prefix, c->path, item);
	if (!(key->traits & KEY_LOOKS_UP))
		return config_key_set(c, key, item, error);
	vec_push(&c->lookups, { key, item, line });
	return 0;
}

static int take_value(struct config *c, const struct config_key *key, const char *at, int line,
		      struct error *error)
{
	bool list = key->max_items;
	int result = 0;

	while (!result && *(at += list ? strspn(at, SEPARATORS) : 0)) {
		bool quoted = strchr("\"'", *at);
		const char *item = next_item(&at, list, &c->arena);

		if (!item)
			return error_set(error, EINVAL, "its quotes do not match");
		if (item[0] && (key->traits & KEY_IS_FREE_TEXT))
			result = check_free_text(key, item, quoted, error);
		if (result || !item[0])
			continue;
		/* Quotes may be around a whole list, unless they are there to keep a path whole. */
		if (list && quoted && !(key->traits & KEY_IS_PATH) && strpbrk(item, SEPARATORS))
			result = take_value(c, key, item, line, error);
		else
			result = take_item(c, key, item, line, error);
	}
	return result;
}

static int take_setting(void *context, const struct ini_setting *setting, struct error *error)
{
	const struct config_key *key = config_key_find(setting->section, setting->key);
	struct config *c = context;
	int *line, result;

	if (!setting->key)
		return check_section(setting->section, error);
	if (!key)
		return unknown_key(setting, error);
	line = &c->lines[key - config_keys];
	if (!key->max_items && setting->continued)
		result = error_set(error, EINVAL,
				   "it takes one value, and this line goes on with it");
	else if (!key->max_items && *line)
		result = error_set(error, EINVAL, "it is already set on line %d", *line);
	else if (!key->max_items && (!setting->value[0] || matches_any(setting->value, "\"\" ''")))
		result =
			error_set(error, EINVAL, "it has no value; give one, or take the line out");
	else
		result = take_value(c, key, setting->value, setting->line, error);
	*line = *line ?: setting->line;
	c->hashes[key - config_keys] = hash_bytes(c->hashes[key - config_keys] ?: HASH_SEED,
						  setting->value, strlen(setting->value) + 1);
	if (result)
		ini_file_blame(key->name, 0, NULL, error);
	return result;
}

static int check_destination(const struct config *c, enum destination_id id, struct error *error)
{
	const struct destination_type *type = &destination_types[id];

	if (c->lines[config_key_find(type->name, type->switch_key) - config_keys])
		return 0;
	array_for_each(key, config_keys) {
		if (streq(key->section, type->name) && c->lines[key - config_keys] && !key->set &&
		    !streq(key->name, "include")) {
			error_set(error, EINVAL, "it is of no use without %s", type->switch_key);
			return ini_file_blame(c->path, c->lines[key - config_keys], key->name,
					      error);
		}
	}
	return 0;
}

/* A DaemonSet has one file for all nodes, and can give each its name only in this way. */
static int take_host_from_environment(struct config *c, struct error *error)
{
	const char *host = getenv(HOST_VARIABLE);

	if (c->host || !host || !host[0] ||
	    !config_key_set(c, config_key_find("store", "host"), host, error))
		return 0;
	return ini_file_blame(HOST_VARIABLE, 0, NULL, error);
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
	for (enum destination_id id = 0; id < DESTINATIONS; id++)
		if (check_destination(c, id, error))
			return -EINVAL;
	c->watch.no_probes = !c->watch.specs.count;
	return take_host_from_environment(c, error);
}

int config_parse(const char *path, struct config **loaded, struct error *error)
{
	struct config *c = config_hold(must_calloc(1, sizeof(*c)));
	int result;

	c->path = arena_strdup(&c->arena, path);
	c->watch.history_size = DEFAULT_HISTORY;
	c->watch.crash_buffer_size = DEFAULT_CRASH_BUFFER;
	c->worker = (struct worker_options){ NOBODY, NOBODY, DEFAULT_WORKER_MEMORY,
					     DEFAULT_WORKER_TIMEOUT };
	c->store = (struct store_options){ STORE_DEFAULT_PATH, DEFAULT_STORE_SIZE };
	c->queue_size = DEFAULT_QUEUE_SIZE;
	array_for_each(destination, c->destinations)
		destination->interval = NS_PER_SECOND;
	result = ini_file_read(path, take_setting, c, error);
	if (result)
		config_release(c);
	else
		*loaded = c;
	return result;
}

int config_load(const char *path, struct config **loaded, struct error *error)
{
	struct config *c = NULL;
	int result = config_parse(path, &c, error);

	if (!c)
		return result;
	vec_for_each(lookup, &c->lookups)
		if (!result && config_key_set(c, lookup->key, lookup->text, error))
			result = ini_file_blame(c->path, lookup->line, lookup->key->name, error);
	result = result ?: check_whole(c, error);
	result = result
			 ?: config_blame(c, "debuginfod", debug_fetcher_check(&c->worker, error),
					 error);
	if (result)
		config_release(c);
	else
		*loaded = c;
	return result;
}

struct config *config_hold(struct config *c)
{
	__atomic_add_fetch(&c->references, 1, __ATOMIC_RELAXED);
	return c;
}

void config_release(struct config *c)
{
	if (!c || __atomic_sub_fetch(&c->references, 1, __ATOMIC_ACQ_REL))
		return;
	vec_free(&c->watch.target.cgroups);
	vec_free(&c->watch.specs);
	vec_free(&c->lookups);
	vec_free(&c->worker.debug_directories);
	vec_free(&c->worker.debuginfod_urls);
	arena_deinit(&c->arena);
	free(c);
}

bool config_same_section(const struct config *a, const struct config *b, const char *section)
{
	for (size_t i = 0; i < ARRAY_SIZE(config_keys); i++)
		if (streq(config_keys[i].section, section) &&
		    !(config_keys[i].traits & KEY_STANDS_ALONE) && a->hashes[i] != b->hashes[i])
			return false;
	return true;
}
