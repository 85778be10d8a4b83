#include "drun/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "drun/ticker.h"
#include "drun/walker.h"
#include "kernel/features.h"
#include "kernel/perf_event.h"
#include "kernel/refusal.h"
#include "proc/cgroup.h"

struct loaded {
	const struct d_trigger *trigger;
	int fd;
};

struct d_programs {
	const struct d_probes *probes;
	const struct d_memory *memory;
	VEC(struct loaded) loaded;
	int_vec links, timers;
	struct d_ticker ticker;
	struct d_walker walker;
	size_t refused; /* of the optional ones */
};

static bool is_function(const struct d_trigger *trigger)
{
	return trigger->kind == D_TRIGGER_FUNCTION_ENTRY ||
	       trigger->kind == D_TRIGGER_FUNCTION_RETURN;
}

static bool is_sampled(const struct d_trigger *trigger)
{
	return trigger->kind == D_TRIGGER_PROFILE || trigger->kind == D_TRIGGER_PAGE_FAULT ||
	       (trigger->kind == D_TRIGGER_TICK && trigger->hook->reads_task);
}

static enum bpf_prog_type program_type(const struct d_trigger *trigger)
{
	switch (trigger->kind) {
	case D_TRIGGER_USER:
		return BPF_PROG_TYPE_KPROBE;
	case D_TRIGGER_EVENT:
		return BPF_PROG_TYPE_TRACEPOINT;
	case D_TRIGGER_PACKET:
		return BPF_PROG_TYPE_CGROUP_SKB;
	default:
		return is_sampled(trigger)    ? BPF_PROG_TYPE_PERF_EVENT
		       : is_function(trigger) ? BPF_PROG_TYPE_TRACING
					      : BPF_PROG_TYPE_RAW_TRACEPOINT;
	}
}

static int load(struct d_programs *programs, const struct d_trigger *trigger, int attach_type)
{
	const struct d_hook *hook = trigger->hook;
	AUTO_VEC d_function_info_vec functions = {};
	AUTO_VEC d_code_vec code = {};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = is_function(trigger) ? trigger->id : 0,
		    .prog_flags = hook->may_sleep ? BPF_F_SLEEPABLE : 0);
	int fd;

	vec_for_each(instruction, &hook->code) {
		vec_push(&code, *instruction);
		if (instruction->code == (BPF_LD | BPF_DW) &&
		    (instruction->src_reg == BPF_PSEUDO_MAP_FD ||
		     instruction->src_reg == BPF_PSEUDO_MAP_VALUE))
			vec_last(&code)->imm = programs->memory->fds.items[instruction->imm];
	}
	vec_for_each(function, &hook->functions)
		vec_push(&functions, *function);
	d_walker_link(&programs->walker, &code, &functions);
	if (functions.count) {
		options.prog_btf_fd = btf__fd(programs->probes->script->btf);
		options.func_info = functions.items;
		options.func_info_cnt = functions.count;
		options.func_info_rec_size = sizeof(*functions.items);
	}
	fd = refusal_load_program(program_type(trigger), "d_clauses", code.items, code.count,
				  options);
	if (fd >= 0)
		vec_push(&programs->loaded, { trigger, fd });
	return fd;
}

static int refused(const struct d_trigger *trigger, int result, struct error *error)
{
	struct error privilege;

	if (feature_check_privilege(&privilege)) {
		*error = privilege;
		return result;
	}
	error_set_errno(error, -result, "the kernel cannot run the clauses of %s", trigger->target);
	if (result == -EMFILE || refusal_blame_kernel(error))
		return result;
	if (is_function(trigger) && !feature_function_probes())
		error_hint(error,
			   "the fbt provider needs fentry programs, which this kernel refuses");
	else if (is_function(trigger))
		error_hint(error,
			   "it does not let every function be traced; try one that calls it");
	else if (result == -E2BIG || result == -EFAULT || result == -ERANGE)
		error_hint(error, "they are too long or have too many branches; shorten them");
	else if (trigger->kind == D_TRIGGER_PACKET)
		error_hint(error, "it needs cgroup v2, CONFIG_CGROUP_BPF=y and CAP_NET_ADMIN, and "
				  "cannot raise() or stop()");
	else if (result == -ENOENT)
		error_hint(error, "it has no such tracepoint");
	else
		error_hint(error, "see what is missing with: faulttrace doctor");
	return result;
}

static int skip_if_optional(struct d_programs *programs, const struct d_trigger *trigger,
			    int result, struct error *error)
{
	if (result >= 0)
		return 0;
	if (!trigger->optional || result == -EMFILE ||
	    (is_function(trigger) && !feature_function_probes()))
		return refused(trigger, result, error);
	programs->refused++;
	return 0;
}

static int load_all(struct d_programs *programs, struct error *error)
{
	const struct d_probes *probes = programs->probes;
	struct btf *btf = probes->script->btf;
	int result = btf ? btf__load_into_kernel(btf) : 0;

	if (result)
		return error_set_errno(error, -result,
				       "the kernel refuses the types of D's routines");
	vec_for_each(each, &probes->triggers) {
		const struct d_trigger *trigger = *each;
		int attach_type = trigger->kind == D_TRIGGER_FUNCTION_ENTRY    ? BPF_TRACE_FENTRY
				  : trigger->kind == D_TRIGGER_FUNCTION_RETURN ? BPF_TRACE_FEXIT
									       : 0;

		if (!result && trigger->hook->code.count && trigger->kind != D_TRIGGER_USER)
			result = skip_if_optional(programs, trigger,
						  load(programs, trigger, attach_type), error);
	}
	return result;
}

/* A script whose jstack() can never be reached may have no routines, and so no types. */
static bool needs_walker(const struct d_script *script)
{
	return script->copies_scripts && script->btf;
}

int d_programs_create(const struct d_probes *probes, const struct d_memory *memory,
		      struct d_programs **created, struct error *error)
{
	struct d_programs *programs = *created = must_calloc(1, sizeof(*programs));

	programs->probes = probes;
	programs->memory = memory;
	return needs_walker(probes->script) ? 0 : load_all(programs, error);
}

int d_programs_load_beside(struct d_programs *programs, struct tracer *tracer, struct error *error)
{
	const struct d_script *script = programs->probes->script;

	if (!needs_walker(script))
		return 0;
	return d_walker_init(&programs->walker, tracer, script->btf, error)
		       ?: load_all(programs, error);
}

int d_programs_load_user(struct d_programs *programs, bool multi, struct error *error)
{
	const struct d_trigger *trigger = programs->probes->user_trigger;
	int fd = load(programs, trigger, multi ? ATTACH_UPROBE_MULTI : 0);

	return fd < 0 ? refused(trigger, fd, error) : fd;
}

static int by_order(const void *a, const void *b)
{
	const struct d_trigger *first = ((const struct loaded *)a)->trigger,
			       *second = ((const struct loaded *)b)->trigger;

	return COMPARE(first->order, second->order) ?: COMPARE(first->site, second->site);
}

/* The program then runs on every CPU, whichever the event is for. */
static int attach_to_event(const struct loaded *loaded)
{
	struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT, .config = loaded->trigger->id,
					.sample_period = 1, .disabled = true };
	AUTO_CLOSE int event = perf_event_create(attr, -1, 0, 0);

	return event < 0 ? event : bpf_link_create(loaded->fd, event, BPF_PERF_EVENT, NULL);
}

static int attach_to_sockets(const struct loaded *loaded, int cgroup_fd)
{
	AUTO_FREE char *top = cgroup_fd < 0 ? cgroup_find_mount() : NULL;
	AUTO_CLOSE int top_fd = top ? open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	return bpf_link_create(loaded->fd, MAX(cgroup_fd, top_fd), BPF_CGROUP_INET_INGRESS, NULL);
}

int d_programs_attach(struct d_programs *programs, int cgroup_fd, struct error *error)
{
	int result = 0;

	vec_sort(&programs->loaded, by_order);
	vec_for_each(loaded, &programs->loaded) {
		const struct d_trigger *trigger = loaded->trigger;
		int link;

		if (result)
			break;
		if (trigger->kind == D_TRIGGER_EVENT)
			link = attach_to_event(loaded);
		else if (trigger->kind == D_TRIGGER_PACKET)
			link = attach_to_sockets(loaded, cgroup_fd);
		else if (trigger->kind == D_TRIGGER_TRACEPOINT || is_function(trigger))
			link = bpf_raw_tracepoint_open(
				is_function(trigger) ? NULL : trigger->target, loaded->fd);
		else
			continue;
		result = skip_if_optional(programs, trigger, link, error);
		if (link >= 0)
			vec_push(&programs->links, link);
	}
	if (!result && programs->refused)
		notice("leaving out %zu probe%s that the kernel does not allow", programs->refused,
		       plural(programs->refused));
	return result;
}

static int start_sampling(struct d_programs *programs, const struct loaded *loaded,
			  struct error *error)
{
	bool on_faults = loaded->trigger->kind == D_TRIGGER_PAGE_FAULT;
	struct perf_event_attr attr = {
		PERF_TYPE_SOFTWARE,
		.config = on_faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = on_faults ? 1 : loaded->trigger->hook->period,
	};
	int64_t only = programs->probes->script->options.cpu;
	AUTO_VEC int_vec cpus = {};
	int result = cpus_list_online(&cpus, error);

	vec_for_each(cpu, &cpus) {
		int event;

		if (only >= 0 && *cpu != only)
			continue;
		event = perf_event_create(attr, -1, *cpu, 0);
		if (event >= 0)
			vec_push(&programs->timers, event);
		if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, loaded->fd)) {
			result = error_set_errno(error, event < 0 ? -event : errno,
						 "cannot start %s", loaded->trigger->target);
			perf_event_hint(error, result);
		}
		if (result || loaded->trigger->kind == D_TRIGGER_TICK)
			break;
	}
	return result;
}

int d_programs_start_timers(struct d_programs *programs, struct error *error)
{
	int result = 0;

	vec_for_each(loaded, &programs->loaded) {
		if (is_sampled(loaded->trigger))
			result = result ?: start_sampling(programs, loaded, error);
		else if (loaded->trigger->kind == D_TRIGGER_TICK)
			vec_push(&programs->ticker.ticks,
				 { loaded->fd, loaded->trigger->hook->period });
	}
	if (result)
		return result;
	result = d_ticker_start(&programs->ticker);
	return result ? error_set_errno(error, -result, "cannot start a thread") : 0;
}

void d_programs_stop_timers(struct d_programs *programs)
{
	d_ticker_deinit(&programs->ticker);
	vec_for_each(timer, &programs->timers)
		close(*timer);
	vec_free(&programs->timers);
}

int d_programs_run(struct d_programs *programs, enum d_role role, struct error *error)
{
	vec_for_each(loaded, &programs->loaded) {
		int result = loaded->trigger->hook->role == role ? d_run_program(loaded->fd) : 0;

		if (result)
			return refused(loaded->trigger, result, error);
	}
	return 0;
}

void d_programs_destroy(struct d_programs *programs)
{
	if (!programs)
		return;
	d_programs_stop_timers(programs);
	vec_for_each(link, &programs->links)
		close(*link);
	vec_for_each(loaded, &programs->loaded)
		close(loaded->fd);
	vec_free(&programs->links);
	vec_free(&programs->loaded);
	d_walker_deinit(&programs->walker);
	free(programs);
}
