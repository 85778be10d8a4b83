#include "usdt/registry.h"

#include "base/cursor.h"

void usdt_registry_init(struct usdt_registry *registry, struct tracer *tracer)
{
	*registry = (struct usdt_registry){ .tracer = tracer };
	registry->sites = must_calloc(FT_MAX_SITES, sizeof(const struct usdt_site *));
}

void usdt_registry_deinit(struct usdt_registry *registry)
{
	free(registry->sites);
	vec_free(&registry->probes);
	map_deinit(&registry->probes_by_name);
	arena_deinit(&registry->arena);
}

static struct usdt_probe *find_or_add_probe(struct usdt_registry *registry,
					    const struct usdt_note *note, bool governed)
{
	AUTO_FREE char *name = must_printf("%s:%s", note->provider, note->name);
	struct usdt_probe *probe = map_get(&registry->probes_by_name, name, strlen(name));

	if (probe || registry->probes.count == FT_MAX_PROBES)
		return probe;
	probe = arena_alloc(&registry->arena, sizeof(*probe));
	probe->id = registry->probes.count;
	probe->provider = arena_strdup(&registry->arena, note->provider);
	probe->full_name = arena_strdup(&registry->arena, name);
	probe->name = probe->full_name + strlen(probe->provider) + 1;
	probe->governed = governed;
	tracer_probe_states(registry->tracer)[probe->id].governed = governed;
	vec_push(&registry->probes, probe);
	map_put(&registry->probes_by_name, name, strlen(name), probe);
	return probe;
}

const struct usdt_site *usdt_registry_add(struct usdt_registry *registry,
					  struct argument_scope *scope,
					  const struct ft_file_id *file,
					  const struct usdt_note *note,
					  const struct probe_spec *spec)
{
	struct usdt_probe *probe = find_or_add_probe(registry, note, !spec);
	uint32_t id = registry->site_count + 1;
	struct usdt_site *site;

	if (!probe || id == FT_MAX_SITES)
		return NULL;
	site = arena_alloc(&registry->arena, sizeof(*site));
	*site = (struct usdt_site){ id, probe, *file, note->address, note->semaphore };
	arguments_compile(scope, note, spec, &registry->arena, &site->arguments);
	site->arguments.kernel.probe = probe->id;
	if (tracer_set_site(registry->tracer, id, &site->arguments.kernel))
		return NULL;
	registry->sites[id] = site;
	__atomic_store_n(&registry->site_count, id, __ATOMIC_RELEASE);
	return site;
}

const struct usdt_site *usdt_registry_site(const struct usdt_registry *registry, uint32_t id)
{
	return id <= __atomic_load_n(&registry->site_count, __ATOMIC_ACQUIRE) ? registry->sites[id]
									      : NULL;
}

void usdt_registry_mute(struct usdt_registry *registry, const struct usdt_probe *probe)
{
	__atomic_store_n(&tracer_probe_states(registry->tracer)[probe->id].muted, 1,
			 __ATOMIC_RELAXED);
}

void usdt_registry_disarm(struct usdt_registry *registry, struct usdt_probe *probe)
{
	usdt_registry_mute(registry, probe);
	__atomic_store_n(&probe->disarmed, true, __ATOMIC_RELAXED);
}

bool usdt_registry_decode(const struct usdt_registry *registry, const void *record, size_t size,
			  struct probe_arg args[FT_MAX_ARGS], struct event *event)
{
	struct cursor cursor = cursor_over(record, size);
	const struct ft_probe *hit = cursor_take(&cursor, sizeof(*hit));
	const struct usdt_site *site = hit ? usdt_registry_site(registry, hit->site) : NULL;

	if (!site)
		return false;
	event->provider = site->probe->provider;
	event->name = site->probe->name;
	event->args = args;
	event->arg_count = site->arguments.kernel.arg_count;
	for (size_t i = 0; i < event->arg_count; i++) {
		args[i] = (struct probe_arg){
			.type = site->arguments.types[i],
			.name = site->arguments.names[i],
			.known = !(hit->unreadable >> i & 1),
			.truncated = hit->truncated >> i & 1,
			.bits = cursor_uint(&cursor, sizeof(uint64_t)),
		};
	}
	for (struct probe_arg *arg = args; arg < args + event->arg_count; arg++) {
		if (arg->type == VALUE_STRING && arg->known) {
			arg->size = cursor_uint(&cursor, sizeof(uint16_t));
			arg->text = cursor_take(&cursor, arg->size);
		}
	}
	return !cursor.failed;
}
