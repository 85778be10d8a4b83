#include "drun/probes.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/lock.h"
#include "base/text.h"

#define MAX_MATCHES 250000
#define MAX_MISSPELLING 2
#define FOREIGN_KERNELS "genunix unix mach_kernel kernel freebsd ip tcp udp"
#define FOREIGN_PROVIDERS                                                                     \
	"mib cpc fpuinfo nfsv[34] nfsclient iscsi fc srp sctp sysevent vfs vtrace mach_trap " \
	"dtmalloc rawfbt kinst"

static d_provider_fn match_own;

/* A new provider is a line here and its function. What none of these has may be a process's. */
static const struct {
	const char *names;
	d_provider_fn *match;
} providers[] = {
	{ "dtrace", match_own },
	{ "profile", d_match_timers },
	{ "syscall", d_match_syscalls },
	{ "proc sched io ip tcp udp sysinfo vminfo fsinfo lockstat", d_match_tracepoints },
	{ "fbt", d_match_kernel_functions },
	{ "rawtp", d_match_raw_tracepoints },
	{ "sdt", d_match_trace_events },
};

void d_probes_init(struct d_probes *probes, struct d_script *script)
{
	*probes = (struct d_probes){ script, .next_site = D_FIRST_FREE_SITE, .events_fd = -1 };
	pthread_mutex_init(&probes->lock, NULL);
}

void d_probes_deinit(struct d_probes *probes)
{
	vec_for_each(probe, &probes->all)
		vec_free(&(*probe)->bits);
	vec_free(&probes->all);
	if (probes->script)
		close_fd(&probes->events_fd);
	vec_free(&probes->triggers);
	vec_free(&probes->unseen);
	map_deinit(&probes->triggers_by_name);
	map_deinit(&probes->by_site);
	map_deinit(&probes->by_name);
	arena_deinit(&probes->arena);
}

bool d_field_matches(const char *glob, const char *text)
{
	if (isalnum((unsigned char)*glob) && *glob != *text)
		return false;
	return !*glob || !fnmatch(glob, text, 0);
}

bool d_description_matches(const struct d_description *description,
			   const char *const fields[D_FIELDS])
{
	for (int field = 0; field < D_FIELDS; field++)
		if (!d_field_matches(description->fields[field], fields[field]))
			return false;
	return true;
}

bool d_description_matches_stable(struct d_probes *probes, const struct d_description *description,
				  const char *const fields[D_FIELDS])
{
	const char *const *given = description->fields;

	if (d_description_matches(description, fields))
		return true;
	if (!streq(given[D_PROVIDER], fields[D_PROVIDER]) ||
	    !d_field_matches(given[D_NAME], fields[D_NAME]) ||
	    !(d_field_matches(given[D_MODULE], fields[D_MODULE]) ||
	      matches_any(given[D_MODULE], FOREIGN_KERNELS)))
		return false;
	/* With no name, the function is all that tells which probes are meant. */
	if (!d_field_matches(given[D_FUNCTION_NAME], fields[D_FUNCTION_NAME]) &&
	    (*fields[D_FUNCTION_NAME] || !streq(given[D_NAME], fields[D_NAME])))
		return false;
	d_script_note_mapping(probes->script, "%s is taken as %s::%s:%s",
			      d_description_text(probes->script, description), given[D_PROVIDER],
			      *fields[D_FUNCTION_NAME] ? given[D_FUNCTION_NAME] : "",
			      given[D_NAME]);
	return true;
}

char *d_probe_name(const struct d_probe *probe)
{
	const char *const *fields = probe->fields;

	return must_printf("%s:%s:%s:%s", fields[0], fields[1], fields[2], fields[3]);
}

struct d_probe *d_probes_add(struct d_probes *probes, const struct d_probe *model)
{
	AUTO_FREE char *name = d_probe_name(model);
	HOLD(&probes->lock);
	struct d_probe *probe = arena_copy(&probes->arena, model, sizeof(*model));
	const struct d_probe *first = map_get(&probes->by_name, name, strlen(name));

	probe->site = probe->site ?: probes->next_site++;
	probe->id = first ? first->id : probe->site;
	probe->unlisted |= first != NULL;
	for (int field = 0; field < D_FIELDS; field++)
		probe->fields[field] = arena_strdup(&probes->arena, model->fields[field]);
	if (!first)
		map_put(&probes->by_name, name, strlen(name), probe);
	map_put(&probes->by_site, KEY(probe->site), probe);
	vec_push(&probes->all, probe);
	return probe;
}

const struct d_probe *d_probes_find(struct d_probes *probes, uint32_t site)
{
	HOLD(&probes->lock);

	return map_get(&probes->by_site, KEY(site));
}

void d_probe_encode(const struct d_probe *probe, const struct d_script *script, struct strbuf *out)
{
	const struct d_site_layout *layout = &script->site_layout;
	size_t size = script->maps.items[D_MAP_SITES].value_size;
	char *value = memset(strbuf_reserve(out, size), 0, size);
	struct d_site site = { probe->site, probe->id, probe->flags };

	out->size += size;
	memcpy(value, &site, sizeof(site));
	vec_for_each(bit, &probe->bits)
		value[sizeof(site) + *bit / 8] |= (char)(1 << *bit % 8);
	if (layout->arguments)
		memcpy(value + layout->arguments, probe->arguments, sizeof(probe->arguments));
	for (int field = 0; field < D_FIELDS; field++)
		if (layout->names[field])
			strncpy(value + layout->names[field], probe->fields[field],
				D_NAME_SIZE - 1);
}

struct d_trigger *d_probes_trigger(struct d_probes *probes, const char *name,
				   struct d_trigger model, struct d_hook hook)
{
	struct d_trigger *trigger = map_get(&probes->triggers_by_name, name, strlen(name));
	struct arena *arena = &probes->script->arena;

	if (trigger)
		return trigger;
	trigger = arena_copy(arena, &model, sizeof(model));
	trigger->target = arena_strdup(arena, trigger->target ?: name);
	if (!hook.site) {
		trigger->site = trigger->site ?: probes->next_site++;
		hook.site = arena_printf(arena, "%u", trigger->site);
	}
	trigger->hook = d_script_add_hook(probes->script, &hook);
	map_put(&probes->triggers_by_name, name, strlen(name), trigger);
	vec_push(&probes->triggers, trigger);
	probes->trigger_counts[trigger->kind]++;
	return trigger;
}

void d_probes_enable(struct d_probes *probes, struct d_description *description,
		     struct d_probe model)
{
	bool counts = !model.unlisted;
	struct d_probe *probe;

	model.unlisted |= description->position.source && description->position.source->library;
	model.site = model.site ?: model.trigger->site;
	probe = map_get(&probes->by_site, KEY(model.site)) ?: d_probes_add(probes, &model);
	vec_push(&probe->bits, (int)d_script_enable(model.trigger->hook, description, model.pid));
	description->matched += counts;
}

static int match_own(struct d_probes *probes, struct d_description *description,
		     struct error *error)
{
	static const char *const names[] = {
		[D_ROLE_BEGIN] = "BEGIN", [D_ROLE_END] = "END", [D_ROLE_ERROR] = "ERROR"
	};

	for (enum d_role role = D_ROLE_BEGIN; role <= D_ROLE_ERROR; role++) {
		struct d_probe probe = { .fields = { "dtrace", "", "", names[role] } };
		struct d_hook hook = { D_CONTEXT_RUN, role, .unconfined = true };

		if (!d_description_matches(description, probe.fields))
			continue;
		for (int i = 1; role == D_ROLE_ERROR && i < D_ERROR_ARGS; i++)
			hook.arguments[i].raw =
				arena_printf(&probes->script->arena, "$error_argument(%d)", i);
		probe.trigger =
			d_probes_trigger(probes, names[role],
					 (struct d_trigger){ D_TRIGGER_RUN, .site = role }, hook);
		d_probes_enable(probes, description, probe);
	}
	return 0;
}

int d_probes_none_match(struct d_probes *probes, const struct d_description *description,
			struct error *error)
{
	return d_script_error(probes->script, error, &description->position, "PDESC_ZERO",
			      "probe description %s does not match any probes",
			      d_description_text(probes->script, description));
}

bool d_names_bare_provider(const struct d_description *description)
{
	const char *name = description->fields[D_PROVIDER];

	array_for_each(provider, providers)
		if (matches_any(name, provider->names))
			return false;
	return *name && !strpbrk(name, "*?[") && !isdigit((unsigned char)name[strlen(name) - 1]);
}

const char *d_nearest_provider(const struct d_description *description)
{
	static const char *const names[] = { "dtrace",	"profile", "syscall", "proc",	  "sched",
					     "sysinfo", "vminfo",  "fsinfo",  "lockstat", "rawtp" };
	const char *given = description->fields[D_PROVIDER];

	array_for_each(name, names)
		if (strlen(given) <= strlen(*name) + MAX_MISSPELLING &&
		    edit_distance(given, *name) <= MIN(strlen(*name) / 3, MAX_MISSPELLING))
			return *name;
	return NULL;
}

int d_probes_no_provider(struct d_probes *probes, const struct d_description *description,
			 struct error *error)
{
	const char *name = description->fields[D_PROVIDER],
		   *nearest = d_nearest_provider(description);
	int result = d_script_error(
		probes->script, error, &description->position, "PDESC_ZERO",
		"probe description %s does not match any probes: there is no provider %s",
		d_description_text(probes->script, description), name);

	if (matches_any(name, FOREIGN_PROVIDERS))
		error_hint(error, "faulttrace does not have it; list what it has with -l");
	else if (nearest)
		error_hint(error, "did you mean %s?", nearest);
	else
		error_hint(error, "if it is a program's, write %s$target with -p or -c, or %s*",
			   name, name);
	return result;
}

/* A process's probes have numbers for arguments, so a clause with args[]-> is not for them. */
static bool lacks_provider(const struct d_probes *probes, const struct d_description *description)
{
	if (matches_any(description->fields[D_PROVIDER], FOREIGN_PROVIDERS) &&
	    !probes->script->options.zdefs)
		return true;
	return d_names_bare_provider(description) && description->clause->follows_arguments;
}

int d_probes_match(void *context, struct d_description *description, struct error *error)
{
	struct d_probes *probes = context;
	bool is_named = false;
	int result = 0;

	array_for_each(provider, providers) {
		result = result ?: provider->match(probes, description, error);
		is_named |= matches_any(description->fields[D_PROVIDER], provider->names);
	}
	if (!result && !description->matched && lacks_provider(probes, description))
		return d_probes_no_provider(probes, description, error);
	if (!result && !description->matched && !is_named &&
	    d_await_user_probes(probes, description))
		return 0;
	probes->matched += description->matched;
	if (!result && probes->matched > MAX_MATCHES && !probes->script->environment.only_listing)
		return d_script_error(probes->script, error, &description->position, "LIMIT",
				      "the descriptions match more than %d probes in all; merge "
				      "clauses, or name fewer probes",
				      MAX_MATCHES);
	if (result || description->matched ||
	    (probes->script->options.zdefs && !description->position.source->library))
		return result;
	result = d_probes_none_match(probes, description, error);
	if (is_named)
		error_hint(error,
			   "list that provider's probes with -l -P %s, or allow this with -Z",
			   description->fields[D_PROVIDER]);
	else
		error_hint(error, "list the probes with -l, or allow this with -Z");
	return result;
}

char *d_probe_name_by_id(unsigned long id)
{
	CLEANUP(d_script_deinit)
	struct d_script script = { .environment.only_listing = true,
				   .types = { &script.arena, .btf_path = "" } };
	CLEANUP(d_probes_deinit) struct d_probes probes;
	const struct d_probe *probe;
	struct error ignored;

	d_probes_init(&probes, &script);
	d_probes_match(&probes, &(struct d_description){ .fields = { "", "", "", "" } }, &ignored);
	probe = id < D_FIRST_FREE_SITE ? d_probes_find(&probes, id) : NULL;
	return probe ? d_probe_name(probe) : NULL;
}
