#include "drun/providers/tracepoints.h"

#include "arch/host.h"
#include "base/text.h"
#include "dlang/kernel_types.h"

/* The others fire under a lock that interrupts take too, or in an interrupt. */
#define WITH_INTERRUPTS_ON "sys_enter sys_exit sched_process_*"
/* A description with no provider finds only these, and otherwise looks in processes. */
#define FOUND_UNNAMED "proc sched io"

static const struct d_probe_row *const tables[] = { d_process_rows, d_io_rows, d_network_rows,
						    d_statistics_rows, d_lock_rows };

/* With no BTF to ask, the kernel will say. */
static bool has_tracepoint(struct d_script *script, const char *name)
{
	return !d_kernel_btf(&script->types) ||
	       d_kernel_type(&script->types, arena_printf(&script->arena, "btf_trace_%s", name));
}

static bool is_used(struct d_script *script, const struct d_probe_row *row)
{
	switch (row->use) {
	case D_ROW_IF_PRESENT:
		return has_tracepoint(script, row->tracepoint);
	case D_ROW_OTHERWISE:
		return !has_tracepoint(script, row[-1].tracepoint);
	case D_ROW_WITH_CGROUP:
		return script->environment.cgroup;
	case D_ROW_WITHOUT_CGROUP:
		return !script->environment.cgroup;
	default:
		return true;
	}
}

static struct d_trigger *trigger_of(struct d_probes *probes, const struct d_probe_row *row,
				    int index)
{
	struct d_trigger trigger = { D_TRIGGER_TRACEPOINT, row->tracepoint,
				     .site = row->id ?: D_FIRST_TABLE_SITE + (uint32_t)index,
				     .order = 1 + index };
	AUTO_FREE char *name = must_printf("%s %d", row->name, index);
	struct d_hook hook = row->hook;

	hook.interrupts_off = !matches_any(row->tracepoint, WITH_INTERRUPTS_ON);
	if (streq(row->tracepoint, D_ON_TIMER)) {
		trigger.kind = D_TRIGGER_PROFILE;
		hook.context = D_CONTEXT_SAMPLE;
	} else if (streq(row->tracepoint, D_ON_PAGE_FAULT)) {
		trigger.kind = D_TRIGGER_PAGE_FAULT;
		hook.context = D_CONTEXT_SAMPLE;
	} else if (streq(row->tracepoint, D_ON_DELIVERY)) {
		trigger.kind = D_TRIGGER_PACKET;
		hook.context = D_CONTEXT_PACKET;
	} else {
		hook.context = D_CONTEXT_TRACEPOINT;
		hook.own_frames = TRACEPOINT_FRAMES;
	}
	if (trigger.kind != D_TRIGGER_TRACEPOINT)
		trigger.target = row->name;
	if (streq(row->name, "proc:exec"))
		d_touch_syscall_strings(probes);
	return d_probes_trigger(probes, name, trigger, hook);
}

static void note_unseen(struct d_probes *probes, const struct d_probe_row *row)
{
	vec_for_each(name, &probes->unseen)
		if (*name == row->name)
			return;
	vec_push(&probes->unseen, row->name);
}

void d_warn_of_unseen_probes(const struct d_probes *probes)
{
	vec_for_each(name, &probes->unseen)
		notice("%.*s::%s never fires: on %s the kernel does not tell of these events",
		       (int)strcspn(*name, ":"), *name, strchr(*name, ':'), host_arch->name);
}

static void offer(struct d_probes *probes, struct d_description *description, struct d_probe probe,
		  const struct d_probe_row *row, int index)
{
	if (!is_used(probes->script, row))
		return;
	if (row->use == D_ROW_UNSEEN) {
		description->matched++;
		note_unseen(probes, row);
		return;
	}
	if (!row->tracepoint) {
		description->matched++;
		d_script_note_mapping(probes->script, "%s:::%s never fires on this kernel",
				      probe.fields[D_PROVIDER], probe.fields[D_NAME]);
		return;
	}
	probe.trigger = trigger_of(probes, row, index);
	d_probes_enable(probes, description, probe);
}

/* `pattern` is the description, with any pid taken off its provider. */
static void match_rows(struct d_probes *probes, struct d_description *description,
		       const struct d_description *pattern, bool of_process, pid_t pid)
{
	const char *glob = pattern->fields[D_PROVIDER], *counted = NULL;
	bool is_named = glob[strspn(glob, "*")] || probes->script->environment.only_listing;
	int index = 0;

	array_for_each(table, tables) {
		for (const struct d_probe_row *row = *table; row->name; row++, index++) {
			const char *name = strchr(row->name, ':') + 1;
			AUTO_FREE char *provider =
				must_printf("%.*s", (int)(name - 1 - row->name), row->name);
			struct d_probe probe = { .fields = { provider, "vmlinux", "", name },
						 .pid = pid };
			size_t matched = description->matched;

			if (row->hook.provider_has_pid != of_process ||
			    !(is_named || matches_any(provider, FOUND_UNNAMED)) ||
			    !d_description_matches_stable(probes, pattern, probe.fields))
				continue;
			offer(probes, description, probe, row, index);
			if (streq(counted, row->name))
				description->matched = matched;
			else if (description->matched > matched)
				counted = row->name;
		}
	}
}

int d_match_tracepoints(struct d_probes *probes, struct d_description *description,
			struct error *error)
{
	match_rows(probes, description, description, false, 0);
	return 0;
}

void d_match_lock_waits(struct d_probes *probes, struct d_description *description, pid_t pid)
{
	struct d_description pattern = { .fields = { "plockstat", "", "",
						     description->fields[D_NAME] } };

	match_rows(probes, description, &pattern, true, pid);
}
