/* The syscall provider: one program for all entries, and one for all returns. */
#include <stdio.h>

#include "arch/host.h"
#include "drun/probes.h"
#include "drun/providers/syscall_text.h"

static struct d_trigger *syscall_trigger(struct d_probes *probes, bool is_return)
{
	struct arena *arena = &probes->script->arena;
	const char *number = is_return ? SYSCALL_NUMBER : "$context(1)";
	struct d_trigger trigger = { D_TRIGGER_TRACEPOINT, is_return ? "sys_exit" : "sys_enter" };
	struct d_hook hook = { D_CONTEXT_TRACEPOINT, .own_frames = TRACEPOINT_FRAMES };
	struct d_trigger *found =
		map_get(&probes->triggers_by_name, trigger.target, strlen(trigger.target));

	if (found)
		return found;
	hook.site =
		arena_printf(arena, "(uint64_t)%s < %d && " IS_NATIVE_SYSCALL " ? %d + 2 * %s : 0",
			     number, SYSCALL_LIMIT, D_FIRST_SYSCALL_SITE + is_return, number);
	for (unsigned int i = 0; !is_return && i < SYSCALL_ARGUMENTS; i++)
		hook.arguments[i] = (struct d_argument){ arena_printf(arena, SYSCALL_REGISTER("%d"),
								      syscall_argument_slots[i]),
							 "int64_t" };
	if (is_return) {
		hook.arguments[0] =
			(struct d_argument){ SYSCALL_ERRNO " ? -1 : $context(1)", "int64_t" };
		hook.arguments[1] = hook.arguments[0];
		hook.error_number = SYSCALL_ERRNO;
	}
	return d_probes_trigger(probes, trigger.target, trigger, hook);
}

int d_match_syscalls(struct d_probes *probes, struct d_description *description,
		     struct error *error)
{
	for (int is_return = 0; is_return < 2; is_return++) {
		struct d_probe probe = { .fields = { "syscall", "vmlinux", "",
						     is_return ? "return" : "entry" } };

		if (!d_field_matches(description->fields[D_PROVIDER], probe.fields[D_PROVIDER]) ||
		    !d_field_matches(description->fields[D_NAME], probe.fields[D_NAME]))
			continue;
		for (int number = 0; number < SYSCALL_LIMIT; number++) {
			const char *name = host_arch->syscall_name(number);
			char unknown[32] = "";

			/* The kernel may be newer than our list. */
			if (!name)
				snprintf(unknown, sizeof(unknown), "syscall_%d", number);
			probe.fields[D_FUNCTION_NAME] = name ?: unknown;
			probe.unlisted =
				!name && strcmp(description->fields[D_FUNCTION_NAME], unknown) != 0;
			probe.site = D_FIRST_SYSCALL_SITE + 2 * number + is_return;
			if (!d_description_matches(description, probe.fields))
				continue;
			probe.trigger = syscall_trigger(probes, is_return);
			d_probes_enable(probes, description, probe);
		}
	}
	return 0;
}
