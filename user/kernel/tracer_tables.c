/* The loaded tracer's streams, counters and tables. */
#include "base/clock.h"
#include "kernel/tracer_parts.h"

struct ring *tracer_ring(struct tracer *tracer, enum ft_stream stream)
{
	return &tracer->rings[stream];
}

uint64_t tracer_now(const struct tracer *tracer)
{
	return monotonic_ns() - tracer->clock_offset;
}

uint64_t tracer_lost(const struct tracer *tracer, enum ft_stream stream)
{
	return __atomic_load_n(&tracer->bpf->bss->lost[stream], __ATOMIC_RELAXED) +
	       (tracer->code ? __atomic_load_n(&tracer->code->bss->lost[stream], __ATOMIC_RELAXED)
			     : 0);
}

bool tracer_sees_host(const struct tracer *tracer)
{
	return !tracer->bpf->bss->tracer_level;
}

uint64_t tracer_handled_faults(const struct tracer *tracer)
{
	return __atomic_load_n(&tracer->bpf->bss->handled_faults, __ATOMIC_RELAXED);
}

uint64_t tracer_unwatched_processes(const struct tracer *tracer)
{
	return __atomic_load_n(&tracer->bpf->bss->unwatched_processes, __ATOMIC_RELAXED);
}

void tracer_take_code_gaps(struct tracer *tracer, struct ft_code_gap gaps[FT_CODE_GAPS])
{
	for (size_t i = 0; i < FT_CODE_GAPS; i++) {
		struct ft_code_gap *shared = &tracer->code->bss->gaps[i];

		do
			gaps[i] = *shared;
		while (!__sync_bool_compare_and_swap(&shared->last, gaps[i].last, 0));
	}
}

/* A value of 0 takes the key out. */
static int set_member(const struct bpf_map *set, const void *key, uint8_t value)
{
	if (value)
		return bpf_map_update_elem(bpf_map__fd(set), key, &value, BPF_ANY);
	return bpf_map_delete_elem(bpf_map__fd(set), key);
}

int tracer_add_cgroup(struct tracer *tracer, uint64_t id)
{
	return set_member(tracer->bpf->maps.cgroups, &id, true);
}

void tracer_remove_cgroup(struct tracer *tracer, uint64_t id)
{
	set_member(tracer->bpf->maps.cgroups, &id, false);
}

void tracer_ask_rescan(struct tracer *tracer)
{
	__atomic_add_fetch(&tracer->bpf->bss->lost[FT_STREAM_CONTROL], 1, __ATOMIC_RELAXED);
}

int tracer_table_fd(const struct tracer *tracer, const char *name)
{
	return bpf_object__find_map_fd_by_name(tracer->bpf->obj, name);
}

static int tracer_processes_fd(const struct tracer *tracer)
{
	return bpf_map__fd(tracer->bpf->maps.processes);
}

int tracer_add_process(struct tracer *tracer, pid_t pid)
{
	return bpf_map_update_elem(tracer_processes_fd(tracer), &pid, &(struct ft_process){},
				   BPF_NOEXIST);
}

bool tracer_get_process(const struct tracer *tracer, pid_t pid, struct ft_process *process)
{
	return !bpf_map_lookup_elem(tracer_processes_fd(tracer), &pid, process);
}

void tracer_remove_process(struct tracer *tracer, pid_t pid)
{
	bpf_map_delete_elem(tracer_processes_fd(tracer), &pid);
}

void tracer_list_processes(const struct tracer *tracer, int_vec *pids)
{
	pid_t pid = 0;

	/* The walk starts again whenever its place is removed, so it can list a process twice. */
	while (pids->count < 2 * (size_t)FT_MAX_PROCESSES &&
	       !bpf_map_get_next_key(tracer_processes_fd(tracer), pid ? &pid : NULL, &pid))
		vec_push(pids, pid);
}

void tracer_set_anchor(struct tracer *tracer, pid_t tid, bool wanted)
{
	set_member(tracer->bpf->maps.anchors, &tid, wanted);
}

void tracer_set_cached(struct tracer *tracer, const struct ft_file_id *id,
		       enum ft_cache_state state)
{
	set_member(tracer->bpf->maps.cached_files, id, state);
}

int tracer_open_requests_fd(const struct tracer *tracer)
{
	return bpf_map__fd(tracer->bpf->maps.open_requests);
}

void tracer_set_plan(struct tracer *tracer, const struct ft_file_id *id, const struct ft_plan *plan)
{
	int plans = bpf_map__fd(tracer->bpf->maps.plans);
	uint64_t added;

	if (!plan) {
		bpf_map_delete_elem(plans, id);
	} else if (!bpf_map_update_elem(plans, id, plan, BPF_NOEXIST)) {
		added = __atomic_add_fetch(&tracer->plans_added, 1, __ATOMIC_RELAXED);
		bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.plans_added), &(uint32_t){ 0 },
				    &added, BPF_ANY);
	}
}

int tracer_set_site(struct tracer *tracer, uint32_t id, const struct ft_site *site)
{
	return bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.sites), &id, site, BPF_ANY);
}

struct ft_probe_state *tracer_probe_states(const struct tracer *tracer)
{
	return tracer->probe_states;
}
