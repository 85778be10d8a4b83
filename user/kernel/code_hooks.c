#include "kernel/code_hooks.h"

#include <errno.h>

#include "code.skel.h"
#include "kernel/companion.h"
#include "kernel/refusal.h"

struct code_hooks {
	struct code_bpf *bpf;
};

static int load(struct code_hooks *hooks, struct tracer *tracer, struct error *error)
{
	AUTO_COMPANION companion;
	int result;

	hooks->bpf = code_bpf__open_opts(companion_init(&companion));
	if (!hooks->bpf)
		return refusal_explain(error, errno, "open the BPF programs");
	result = companion_load(&companion, hooks->bpf->skeleton, "scratches", tracer, error);
	if (result)
		return result;
	result = code_bpf__attach(hooks->bpf);
	return result ? refusal_explain(error, -result, "attach to the kernel's tracepoints") : 0;
}

int code_hooks_attach(struct tracer *tracer, struct code_hooks **created, struct error *error)
{
	struct code_hooks *hooks = must_calloc(1, sizeof(*hooks));
	int result = load(hooks, tracer, error);

	if (result)
		code_hooks_destroy(hooks);
	else
		*created = hooks;
	return result;
}

void code_hooks_destroy(struct code_hooks *hooks)
{
	if (hooks)
		code_bpf__destroy(hooks->bpf);
	free(hooks);
}

uint64_t code_hooks_lost(const struct code_hooks *hooks)
{
	return __atomic_load_n(&hooks->bpf->bss->lost[FT_STREAM_LIFECYCLE], __ATOMIC_RELAXED);
}
