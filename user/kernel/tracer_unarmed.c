/* The tracer's side of bpf/unarmed.bpf.h. Few runs need its programs, so they are loaded late. */
#include "arch/host.h"
#include "kernel/features.h"
#include "kernel/refusal.h"
#include "kernel/tracer_parts.h"

/* Returns a descriptor or -errno. */
static int load_unarmed_hook(struct tracer *tracer)
{
	struct load_request request = { tracer->bpf->progs.on_notifier,
					BPF_PROG_TYPE_RAW_TRACEPOINT };

	deferred_load(&tracer->deferred, &request, 1);
	return request.fd;
}

void tracer_count_unarmed_hits(struct tracer *tracer)
{
	AUTO_CLOSE int program = -1;

	if (tracer->unarmed_hook_tried || !breakpoints_notify)
		return;
	tracer->unarmed_hook_tried = true;
	program = load_unarmed_hook(tracer);
	if (program >= 0)
		tracer->unarmed_hook_link = bpf_raw_tracepoint_open("notifier_run", program);
	tracer->bpf->bss->counts_unarmed_hits = tracer->unarmed_hook_link >= 0;
}

uint64_t tracer_unarmed_hits(const struct tracer *tracer)
{
	return __atomic_load_n(&tracer->bpf->bss->unarmed_hits, __ATOMIC_RELAXED);
}

void tracer_set_child_armed(struct tracer *tracer, pid_t pid)
{
	if (tracer->unarmed_hook_link >= 0)
		bpf_map_delete_elem(bpf_map__fd(tracer->bpf->maps.new_children), &pid);
}

int tracer_hold_program(struct tracer *tracer)
{
	struct load_request request = { tracer->bpf->progs.on_file_start, BPF_PROG_TYPE_KPROBE,
					feature_uprobe_multi() ? ATTACH_UPROBE_MULTI : 0 };

	if (tracer->hold_program < 0) {
		deferred_load(&tracer->deferred, &request, 1);
		tracer->hold_program = request.fd;
	}
	return tracer->hold_program;
}

int tracer_load_late_programs(struct tracer *tracer, struct error *error)
{
	AUTO_CLOSE int hook = load_unarmed_hook(tracer);
	int hold = tracer_hold_program(tracer), event = tracer_event_program(tracer);
	int result = MIN(hook, 0) ?: MIN(hold, 0) ?: MIN(event, 0);

	return result ? refusal_explain(error, -result, "load the BPF programs") : 0;
}

bool tracer_release(struct tracer *tracer, pid_t pid)
{
	return !bpf_map_delete_elem(bpf_map__fd(tracer->bpf->maps.held), &pid);
}
