#include "usdt/catalogue.h"

#include "base/error.h"
#include "base/text.h"

#define PG_RELATION "tablespace database relation"
#define PG_BLOCK "fork block " PG_RELATION

static const struct known_probe postgres[] = {
	{ "postgresql", "query-start query-done", "query:str", true },
	{ "postgresql", "query-parse-* query-rewrite-*", "query:str" },
	{ "postgresql", "statement-status", "status:str" },
	{ "postgresql", "transaction-abort", "transaction", true },
	{ "postgresql", "transaction-*", "transaction" },
	{ "postgresql", "deadlock-found", "", true },
	/* 9.4 to 9.6 pass a number within the tranche, and older releases only the lock's number.
	 */
	{ "postgresql", "lwlock-release", "tranche:str|tranche:str id" },
	{ "postgresql", "lwlock-*", "tranche:str mode|tranche:str id mode" },
	{ "postgresql", "lock-wait-*", "field1 field2 field3 field4 tag_type mode" },
	/* From 16, extending a relation has probes of its own. */
	{ "postgresql", "buffer-read-start", PG_BLOCK " backend|" PG_BLOCK " backend extend" },
	{ "postgresql", "buffer-read-done",
	  PG_BLOCK " backend found|" PG_BLOCK " backend extend found" },
	{ "postgresql", "buffer-extend-*", "fork " PG_RELATION " backend blocks first_block" },
	{ "postgresql", "buffer-flush-* buffer-write-dirty-*", PG_BLOCK },
	{ "postgresql", "buffer-sync-start", "buffers dirty" },
	{ "postgresql", "buffer-sync-done", "buffers written expected" },
	{ "postgresql", "buffer-sync-written", "buffer" },
	{ "postgresql", "smgr-md-*", PG_BLOCK " backend bytes wanted" },
	{ "postgresql", "checkpoint-start buffer-checkpoint-start", "flags:hex" },
	{ "postgresql", "checkpoint-done", "written buffers wal_added wal_removed wal_recycled" },
	{ "postgresql", "wal-insert", "resource_manager info:hex" },
	{ "postgresql", "sort-start", "type unique keys work_kb random_access parallel" },
	{ "postgresql", "sort-done", "external space" },
	{},
};

static const struct known_probe *find_in(const struct known_probe *entry, const char *provider,
					 const char *name)
{
	for (; entry && entry->provider; entry++)
		if (streq(entry->provider, provider) && (!name || matches_any(name, entry->names)))
			return entry;
	return NULL;
}

const struct known_probe *catalogue_find(const char *provider, const char *name)
{
	const struct known_probe *found = find_in(postgres, provider, name);

	for_each_runtime(runtime)
		found = found ?: find_in(runtime->probes, provider, name);
	return found;
}

static size_t count_words(const char *text)
{
	size_t count = *text != '\0';

	for (; *text; text++)
		count += *text == ' ';
	return count;
}

const char *catalogue_arguments(const char *provider, const char *name, size_t count,
				struct arena *arena)
{
	const struct known_probe *entry = catalogue_find(provider, name);
	char *rest;

	if (!entry || !strchr(entry->arguments, '|'))
		return entry ? entry->arguments : "";
	rest = arena_strdup(arena, entry->arguments);
	for (const char *form; (form = strsep(&rest, "|"));)
		if (count_words(form) == count)
			return form;
	return "";
}

void catalogue_warn(const char *provider, const char *name)
{
	const struct known_probe *entry = catalogue_find(provider, name);
	static bool warned;

	if (entry && entry->hazard && !__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
		notice("arming %s:%s is not safe: %s", provider, name, entry->hazard);
}
