#include "drun/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

#include "base/clock.h"

#define MIB (1 << 20)
#define DEFAULT_BUFFER_SIZE (4 * MIB)
#define DEFAULT_STACKS_BUFFER_SIZE (32 * MIB)
#define MIN_BUFFER_SIZE 64
#define DEFAULT_VARIABLES_SIZE (4 * MIB)
#define DEFAULT_AGGREGATIONS_SIZE (2 * MIB) /* for each CPU */
#define MAX_DEFAULT_SIZE (64 * MIB)
#define ENTRY_OVERHEAD 64 /* the kernel's, with a bucket */
#define MIN_ENTRIES 16
#define BATCH 1024
#define SETTLE_TIMEOUT_NS NS_PER_SECOND

static int too_small(struct error *error, const char *option, uint32_t needed)
{
	error_set(error, ENOSPC, "could not enable tracing: Enabling exceeds size of buffer");
	error_hint(error, "%s must be at least %u for this script", option, needed);
	return -ENOSPC;
}

/* 0 if there is no telling. */
static uint64_t most_output(const struct d_script *script)
{
	uint64_t firings = 1, size = script->largest_record + BPF_RINGBUF_HDR_SZ;

	vec_for_each(hook, &script->hooks)
		if ((*hook)->role == D_ROLE_PROBE)
			return 0;
	vec_for_each(hook, &script->hooks)
		firings += (*hook)->role == D_ROLE_ERROR ? (*hook)->clauses.count : 0;
	return (script->enabled_clauses.count + 1) * firings * size;
}

static int size_ring(const struct d_script *script, uint32_t *size, struct error *error)
{
	uint64_t wanted =
		script->names_user_addresses ? DEFAULT_STACKS_BUFFER_SIZE : DEFAULT_BUFFER_SIZE;
	uint32_t needed = MAX(script->largest_record, MIN_BUFFER_SIZE);

	if (script->options.bufsize >= 0 && script->options.bufsize < needed)
		return too_small(error, "bufsize", needed);
	/* DTrace's is for each CPU. */
	if (script->options.bufsize >= 0)
		wanted = MAX(MIN((uint64_t)script->options.bufsize * script->environment.cpus,
				 256ULL * MIB),
			     (uint64_t)script->options.bufsize);
	wanted = MIN(wanted, most_output(script) ?: wanted);
	for (*size = FT_PAGE_SIZE; *size < wanted || *size < 2 * needed;)
		*size *= 2;
	return 0;
}

/* Entries are allocated ahead, since a probe in an interrupt could not count on getting one. */
static int size_table(const struct d_script *script, const struct d_map *map, uint32_t *entries,
		      struct error *error)
{
	bool aggregates = map->kind == D_MAP_AGGREGATIONS;
	int64_t given = aggregates ? script->options.aggsize : script->options.dynvarsize;
	uint64_t size = given >= 0   ? given
			: aggregates ? DEFAULT_AGGREGATIONS_SIZE
				     : DEFAULT_VARIABLES_SIZE;

	if (given >= 0 && given < map->declared_size)
		return too_small(error, aggregates ? "aggsize" : "dynvarsize", map->declared_size);
	if (aggregates)
		size = MAX(size, MIN(size * script->environment.cpus, MAX_DEFAULT_SIZE));
	*entries = MAX(size / (map->key_size + map->value_size + ENTRY_OVERHEAD), MIN_ENTRIES);
	return 0;
}

static int create_map(struct d_memory *memory, struct d_map map, const struct d_probes *probes,
		      struct error *error)
{
	static const char *const names[] = { "d_globals", "d_frames",	 "d_sites",
					     "d_records", "d_variables", "d_aggregations" };
	const struct d_script *script = memory->script;
	enum bpf_map_type type = BPF_MAP_TYPE_HASH;
	LIBBPF_OPTS(bpf_map_create_opts, options);
	uint32_t entries = 1;
	int result = 0;

	if (map.kind == D_MAP_GLOBALS || map.kind == D_MAP_FRAMES) {
		type = BPF_MAP_TYPE_ARRAY;
		options.map_flags = BPF_F_MMAPABLE;
		map.key_size = sizeof(uint32_t);
		entries = map.kind == D_MAP_FRAMES ? script->frame_count : 1;
	} else if (map.kind == D_MAP_SITES) {
		options.map_flags = probes->user_way ? BPF_F_NO_PREALLOC : 0;
		map.key_size = sizeof(uint32_t);
		entries += probes->all.count + (probes->user_way ? D_MAX_USER_SITES : 0);
	} else if (map.kind == D_MAP_RECORDS) {
		type = BPF_MAP_TYPE_RINGBUF;
		result = size_ring(script, &entries, error);
	} else {
		result = size_table(script, &map, &entries, error);
	}
	if (result)
		return result;
	result = bpf_map_create(type, names[map.kind], map.key_size, map.value_size, entries,
				&options);
	if (result < 0) {
		error_set_errno(error, -result, "cannot make room in the kernel for %s",
				names[map.kind] + strlen("d_"));
		error_hint(error, "lower the options bufsize, aggsize, dynvarsize or strsize");
		return result;
	}
	vec_push(&memory->fds, result);
	vec_push(&memory->capacities, (int)entries);
	return 0;
}

static size_t mapped_size(const struct d_memory *memory, enum d_map_kind kind)
{
	return (size_t)memory->script->maps.items[kind].value_size * memory->capacities.items[kind];
}

static void *map_array(const struct d_memory *memory, enum d_map_kind kind)
{
	void *start = mmap(NULL, mapped_size(memory, kind), PROT_READ | PROT_WRITE, MAP_SHARED,
			   memory->fds.items[kind], 0);

	return start == MAP_FAILED ? NULL : start;
}

static int map_and_fill(struct d_memory *memory, const struct d_probes *probes)
{
	size_t ring_size = memory->capacities.items[D_MAP_RECORDS];
	int result = ring_init(&memory->records, memory->fds.items[D_MAP_RECORDS], ring_size);

	memory->globals = map_array(memory, D_MAP_GLOBALS);
	memory->frames = map_array(memory, D_MAP_FRAMES);
	if (!memory->globals || !memory->frames)
		return -errno;
	memory->globals->wakeup_level = ring_size / 8;
	map_for_each(literal, &memory->script->literals)
		memcpy((char *)memory->globals + *(const uint32_t *)literal->value, literal->key,
		       literal->key_size);
	vec_for_each(probe, &probes->all)
		result = result ?: d_memory_publish(memory, *probe);
	return result;
}

int d_memory_init(struct d_memory *memory, const struct d_script *script,
		  const struct d_probes *probes, struct error *error)
{
	int result = 0;

	*memory = (struct d_memory){ script };
	vec_for_each(map, &script->maps)
		result = result ?: create_map(memory, *map, probes, error);
	if (result)
		return result;
	result = map_and_fill(memory, probes);
	return result ? error_set_errno(error, -result, "cannot set up the script's memory") : 0;
}

void d_memory_deinit(struct d_memory *memory)
{
	ring_deinit(&memory->records);
	if (memory->globals)
		munmap(memory->globals, mapped_size(memory, D_MAP_GLOBALS));
	if (memory->frames)
		munmap((void *)memory->frames, mapped_size(memory, D_MAP_FRAMES));
	vec_for_each(fd, &memory->fds)
		close(*fd);
	vec_for_each(entry, &memory->taken)
		free(*entry);
	vec_free(&memory->taken);
	vec_free(&memory->fds);
	vec_free(&memory->capacities);
}

int d_memory_publish(struct d_memory *memory, const struct d_probe *probe)
{
	AUTO_STRBUF value = {};

	d_probe_encode(probe, memory->script, &value);
	return bpf_map_update_elem(memory->fds.items[D_MAP_SITES], &probe->site, value.data,
				   BPF_ANY);
}

/* A firing that waits for a page from a stuck file system is not waited for. */
void d_memory_settle(const struct d_memory *memory)
{
	size_t frame_size = memory->script->maps.items[D_MAP_FRAMES].value_size;
	uint64_t deadline = monotonic_ns() + SETTLE_TIMEOUT_NS;

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (size_t i = 0; i < memory->script->frame_count; i++) {
		const struct d_frame *frame =
			(const struct d_frame *)(memory->frames + i * frame_size);

		while (__atomic_load_n(&frame->busy, __ATOMIC_ACQUIRE) && monotonic_ns() < deadline)
			sched_yield();
	}
}

static void keep(struct d_memory *memory, const void *key, size_t key_size,
		 const struct d_aggregation_value *value)
{
	struct d_taken_entry *entry = must_calloc(1, sizeof(*value) + key_size);

	entry->value = *value;
	memcpy((char *)entry + offsetof(struct d_taken_entry, key), key, key_size);
	vec_push(&memory->taken, entry);
}

static void take_from(struct d_memory *memory, const struct d_map *map)
{
	int fd = memory->fds.items[map - memory->script->maps.items];
	AUTO_FREE char *keys = must_calloc(BATCH, map->key_size);
	AUTO_FREE struct d_aggregation_value *values = must_calloc(BATCH, sizeof(*values));
	uint32_t position, *from = NULL;

	for (int result = 0; !result; from = &position) {
		uint32_t count = BATCH, taken = 0;

		result = bpf_map_lookup_batch(fd, from, &position, keys, values, &count, NULL);
		for (uint32_t i = 0; i < count && (!result || result == -ENOENT); i++) {
			const struct d_aggregation_key *key =
				(void *)(keys + (size_t)i * map->key_size);

			if ((int32_t)(key->epoch - memory->unscanned_epoch) >= 0)
				continue;
			keep(memory, key, map->key_size, &values[i]);
			memmove(keys + (size_t)taken++ * map->key_size, key, map->key_size);
		}
		if (taken)
			bpf_map_delete_batch(fd, keys, &taken, NULL);
	}
}

static int by_later_epoch(const void *a, const void *b)
{
	const struct d_taken_entry *const *first = a, *const *second = b;

	return (int32_t)((*second)->key.epoch - (*first)->key.epoch);
}

static void scan(struct d_memory *memory)
{
	const struct d_script *script = memory->script;
	uint64_t keys;

	memory->unscanned_epoch = __atomic_load_n(&memory->globals->epoch, __ATOMIC_SEQ_CST);
	d_memory_settle(memory);
	keys = __atomic_load_n(&memory->globals->new_aggregation_keys, __ATOMIC_RELAXED);
	vec_for_each(map, &script->maps)
		if (map->kind == D_MAP_AGGREGATIONS && keys)
			take_from(memory, map);
	memory->keys_at_last_take = keys;
	vec_sort(&memory->taken, by_later_epoch);
}

void d_memory_take(struct d_memory *memory, uint32_t epoch, d_entry_fn *take, void *context)
{
	if ((int32_t)(epoch - memory->unscanned_epoch) >= 0)
		scan(memory);
	while (memory->taken.count &&
	       (int32_t)((*vec_last(&memory->taken))->key.epoch - epoch) <= 0) {
		AUTO_FREE struct d_taken_entry *entry = memory->taken.items[--memory->taken.count];

		take(context, &entry->key, &entry->value);
	}
}

bool d_memory_is_filling(const struct d_memory *memory)
{
	const struct d_script *script = memory->script;
	uint64_t keys = __atomic_load_n(&memory->globals->new_aggregation_keys, __ATOMIC_RELAXED);

	vec_for_each(map, &script->maps)
		if (map->kind == D_MAP_AGGREGATIONS &&
		    keys - memory->keys_at_last_take >
			    (uint64_t)memory->capacities.items[map - script->maps.items] / 4)
			return true;
	return false;
}
