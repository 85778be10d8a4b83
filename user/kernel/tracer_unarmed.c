/* The tracer's side of bpf/unarmed.bpf.h. Few runs need its programs, so they are loaded late. */
#include "kernel/features.h"
#include "kernel/tracer_parts.h"

void tracer_count_unarmed_hits(struct tracer *tracer)
{
	struct load_request request = { tracer->bpf->progs.on_notifier,
					BPF_PROG_TYPE_RAW_TRACEPOINT };

	if (tracer->unarmed_hook_tried)
		return;
	tracer->unarmed_hook_tried = true;
	if (!deferred_load(&tracer->deferred, &request, 1))
		tracer->unarmed_hook_link = bpf_raw_tracepoint_open("notifier_run", request.fd);
	close_fd(&request.fd);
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

bool tracer_release(struct tracer *tracer, pid_t pid)
{
	return !bpf_map_delete_elem(bpf_map__fd(tracer->bpf->maps.held), &pid);
}
