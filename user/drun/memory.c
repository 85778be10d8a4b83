#include "drun/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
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
#define MAX_KERNEL_GIB 4
#define LOWER_OPTIONS "lower the options bufsize, aggsize, dynvarsize or strsize"
#define FIRING_TIMEOUT_NS NS_PER_SECOND

static int too_small(struct error *error, const char *option, uint32_t needed)
{
	error_set(error, ENOSPC, "could not enable tracing: Enabling exceeds size of buffer");
	error_hint(error, "%s must be at least %u for this script", option, needed);
	return -ENOSPC;
}

/* The most that a script of only BEGIN, END and ERROR can write; 0 for any other. */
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
	/* DTrace's is for each CPU. That of bufpolicy=ring is in user space, and this feeds it. */
	if (script->options.bufsize >= (script->options.ring ? (int64_t)wanted : 0))
		wanted = MAX(MIN((uint64_t)script->options.bufsize * script->environment.cpus,
				 256ULL * MIB),
			     (uint64_t)script->options.bufsize);
	wanted = MIN(wanted, most_output(script) ?: wanted);
	for (*size = (size_t)getpagesize(); *size < wanted || *size < 2 * needed;)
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

static int count_entries(const struct d_script *script, const struct d_probes *probes,
			 const struct d_map *map, uint32_t *entries, struct error *error)
{
	*entries = map->kind == D_MAP_FRAMES ? script->frame_count : 1;
	if (map->kind == D_MAP_SITES)
		*entries += probes->all.count + (probes->user_trigger ? D_MAX_USER_SITES : 0);
	if (map->kind == D_MAP_RECORDS)
		return size_ring(script, entries, error);
	return map->kind >= D_MAP_VARIABLES ? size_table(script, map, entries, error) : 0;
}

/* Each shape of entry has a map of the full size, so a few options can ask for a great deal. */
static int choose_capacities(struct d_memory *memory, const struct d_probes *probes,
			     struct error *error)
{
	uint64_t total = 0;

	vec_for_each(map, &memory->script->maps) {
		uint32_t entries;
		int result = count_entries(memory->script, probes, map, &entries, error);

		if (result)
			return result;
		vec_push(&memory->capacities, (int)entries);
		total += (uint64_t)entries *
			 (map->kind == D_MAP_RECORDS
				  ? 1
				  : map->key_size + map->value_size + ENTRY_OVERHEAD);
	}
	if (total <= (uint64_t)MAX_KERNEL_GIB << 30)
		return 0;
	error_set(error, E2BIG,
		  "the script needs %" PRIu64 " MiB in the kernel, and may have %d GiB",
		  total / MIB, MAX_KERNEL_GIB);
	error_hint(error, LOWER_OPTIONS);
	return -E2BIG;
}

static int create_map(struct d_memory *memory, struct d_map map, const struct d_probes *probes,
		      struct error *error)
{
	static const char *const names[] = { "d_globals", "d_frames",	 "d_sites",
					     "d_records", "d_variables", "d_aggregations" };
	enum bpf_map_type type = BPF_MAP_TYPE_HASH;
	LIBBPF_OPTS(bpf_map_create_opts, options);
	int fd;

	if (map.kind == D_MAP_GLOBALS || map.kind == D_MAP_FRAMES) {
		type = BPF_MAP_TYPE_ARRAY;
		options.map_flags = BPF_F_MMAPABLE;
	} else if (map.kind == D_MAP_SITES) {
		options.map_flags = probes->user_trigger ? BPF_F_NO_PREALLOC : 0;
	} else if (map.kind == D_MAP_RECORDS) {
		type = BPF_MAP_TYPE_RINGBUF;
	}
	fd = bpf_map_create(type, names[map.kind],
			    map.kind < D_MAP_RECORDS ? sizeof(uint32_t) : map.key_size,
			    map.value_size, memory->capacities.items[memory->fds.count], &options);
	if (fd >= 0) {
		vec_push(&memory->fds, fd);
		return 0;
	}
	error_set_errno(error, -fd, "cannot make room in the kernel for %s",
			names[map.kind] + strlen("d_"));
	if (fd == -ENOMEM || fd == -E2BIG)
		error_hint(error, LOWER_OPTIONS);
	return fd;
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

	if (result)
		return result;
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
	int result;

	*memory = (struct d_memory){ script };
	result = choose_capacities(memory, probes, error);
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
	vec_free(&memory->fds);
	vec_free(&memory->capacities);
}

int d_memory_publish(struct d_memory *memory, const struct d_probe *probe)
{
	const struct d_slots *slots = &memory->script->sites;
	AUTO_STRBUF value = {};

	d_probe_encode(probe, memory->script, &value);
	if (probe->site < slots->count) {
		memcpy(d_memory_slot(memory, slots, probe->site), value.data, value.size);
		return 0;
	}
	return bpf_map_update_elem(memory->fds.items[D_MAP_SITES], &probe->site, value.data,
				   BPF_ANY);
}

/* A firing that waits for a page from a stuck file system is not waited for. */
void d_memory_wait_for_firings(const struct d_memory *memory)
{
	size_t frame_size = memory->script->maps.items[D_MAP_FRAMES].value_size;
	uint64_t deadline = monotonic_ns() + FIRING_TIMEOUT_NS;

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (size_t i = 0; i < memory->script->frame_count; i++) {
		const struct d_frame *frame =
			(const struct d_frame *)(memory->frames + i * frame_size);

		while (__atomic_load_n(&frame->busy, __ATOMIC_ACQUIRE) && monotonic_ns() < deadline)
			sched_yield();
	}
}
