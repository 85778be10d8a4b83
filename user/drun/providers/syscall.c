/*
 * The syscall provider: one program for all entries, and one for all returns.
 *
 * Neither may sleep, so neither can read a string whose page the process has yet to touch. Where
 * the kernel allows it, a third program brings the page in first. Otherwise the entry is put off,
 * and fires from a copy of its program as the call returns.
 */
#include <stdio.h>

#include "arch/host.h"
#include "base/text.h"
#include "drun/providers/foreign_syscalls.h"
#include "drun/providers/tracepoints.h"

#define FIRST_TWO SYSCALL_REGISTER(D_SYSCALL_ARG0) ", " SYSCALL_REGISTER(D_SYSCALL_ARG1)
#define IS_UNTOUCHED "$is_untouched[$context(1), " FIRST_TWO "]"

/* In the order that they run. */
enum stage {
	TOUCH = -3,
	ENTRY,
	LATE_ENTRY,
	RETURN,
};

static const char *stage_name(enum stage stage)
{
	return stage == ENTRY ? "entries" : stage == LATE_ENTRY ? "late entries" : "returns";
}

static struct d_trigger *find_trigger(struct d_probes *probes, enum stage stage)
{
	return map_get(&probes->triggers_by_name, stage_name(stage), strlen(stage_name(stage)));
}

static void set_arguments(struct d_hook *hook, bool may_move, struct arena *arena)
{
	for (unsigned int i = 0; i < SYSCALL_ARGUMENTS; i++) {
		int slot = syscall_argument_slots[i];
		const char *index = may_move ? arena_printf(arena, "$slot[%u, %d]", i, slot)
					     : arena_printf(arena, "%d", slot);

		hook->arguments[i] =
			(struct d_argument){ arena_printf(arena, SYSCALL_REGISTER("%s"), index),
					     "int64_t" };
	}
}

/* A byte for each of a foreign call's arguments, with the slot of the register that has it. */
static unsigned long long pack_slots(const char *places)
{
	unsigned long long slots = 0;

	for (int i = 0, place = 0; i < SYSCALL_ARGUMENTS; i++) {
		place = *places ? *places++ - '0' : MIN(place + 1, SYSCALL_ARGUMENTS - 1);
		slots |= (unsigned long long)syscall_argument_slots[place] << 8 * i;
	}
	return slots;
}

static struct d_trigger *trigger_of(struct d_probes *probes, enum stage stage)
{
	struct arena *arena = &probes->script->arena;
	const char *number = stage == ENTRY ? "$context(1)" : SYSCALL_NUMBER;
	struct d_trigger trigger = { D_TRIGGER_TRACEPOINT,
				     stage == ENTRY ? "sys_enter" : "sys_exit", .order = stage };
	struct d_hook hook = { D_CONTEXT_TRACEPOINT, .own_frames = TRACEPOINT_FRAMES };

	if (find_trigger(probes, stage))
		return find_trigger(probes, stage);
	hook.site = arena_printf(
		arena, "(uint64_t)%s < %d && " IS_SEEN_SYSCALL " ? %d + 2 * %s : 0", number,
		SYSCALL_LIMIT, D_FIRST_SYSCALL_SITE + (stage == RETURN), number);
	hook.path_for = arena_printf(arena, "$path_argument[a, %s, " FIRST_TWO "]", number);
	if (stage == RETURN) {
		hook.arguments[0] =
			(struct d_argument){ SYSCALL_ERRNO " ? -1 : $context(1)", "int64_t" };
		hook.arguments[1] = hook.arguments[0];
		hook.error_number = SYSCALL_ERRNO;
	} else {
		set_arguments(&hook, false, arena);
	}
	return d_probes_trigger(probes, stage_name(stage), trigger, hook);
}

void d_touch_syscall_strings(struct d_probes *probes)
{
	struct d_trigger trigger = { D_TRIGGER_TRACEPOINT, "sys_enter", .order = TOUCH };
	struct d_hook hook = {
		D_CONTEXT_TRACEPOINT,
		.guard = IS_SEEN_SYSCALL
		" && (" IS_CALL("$context(1)", execve) " ?"
						       "$is_readable(" SYSCALL_REGISTER(
							       D_SYSCALL_ARG0) ") : " IS_UNTOUCHED
									       ")",
		.may_sleep = true,
		.is_only_guard = true,
	};

	if (probes->script->environment.syscalls_may_sleep)
		d_probes_trigger(probes, "strings", trigger, hook);
}

/* The two hooks share their sites, so they must have the same descriptions in the same order. */
static void mirror_entries(struct d_probes *probes)
{
	struct d_hook *entry = trigger_of(probes, ENTRY)->hook,
		      *late = trigger_of(probes, LATE_ENTRY)->hook;

	d_touch_syscall_strings(probes);
	entry->site_guard = "!" IS_UNTOUCHED " || (self->$entered = timestamp, 0)";
	late->site_guard = "(this->$now = self->$entered) && (self->$entered = 0, 1)";
	memcpy(late->arguments, entry->arguments, sizeof(entry->arguments));
	while (late->enablings.count < entry->enablings.count)
		vec_push(&late->enablings, entry->enablings.items[late->enablings.count]);
}

static void offer_calls(struct d_probes *probes, struct d_description *description,
			const struct d_description *pattern, const char *calls, enum stage stage)
{
	struct d_probe probe = { .fields = { "syscall", "vmlinux", "",
					     stage == RETURN ? "return" : "entry" } };

	for (int number = 0; number < SYSCALL_LIMIT; number++) {
		const char *name = host_arch->syscall_name(number);
		char unknown[32] = "";

		/* The kernel may be newer than our list. */
		if (!name)
			snprintf(unknown, sizeof(unknown), "syscall_%d", number);
		probe.fields[D_FUNCTION_NAME] = name ?: unknown;
		probe.unlisted =
			!name && strcmp(description->fields[D_FUNCTION_NAME], unknown) != 0;
		probe.site = D_FIRST_SYSCALL_SITE + 2 * number + (stage == RETURN);
		if ((calls && !matches_any(name, calls)) ||
		    !d_description_matches_stable(probes, pattern, probe.fields))
			continue;
		probe.trigger = trigger_of(probes, stage);
		d_probes_enable(probes, description, probe);
	}
}

static void note_foreign(struct d_script *script, const char *name,
			 const struct d_foreign_syscall *foreign)
{
	if (foreign->is_redundant)
		d_script_note_mapping(script, "the system call %s is left to the clauses for %s",
				      name, foreign->calls);
	else if (!*foreign->calls)
		d_script_note_mapping(script,
				      "the system call %s is not Linux's on %s, and never fires",
				      name, host_arch->name);
	else
		d_script_note_mapping(
			script, "the system call %s is taken as %s%s", name, foreign->calls,
			foreign->arguments ? ", with its arguments in their old places" : "");
}

/* A foreign name is given to the sites of Linux's calls, so no call fires a clause twice. */
static void offer_foreign(struct d_probes *probes, struct d_description *description,
			  const struct d_foreign_syscall *foreign, enum stage stage)
{
	struct d_description pattern = *description;
	struct d_script *script = probes->script;
	size_t matched = description->matched;
	struct d_enabling *enabling;
	struct d_hook *hook;

	note_foreign(script, description->fields[D_FUNCTION_NAME], foreign);
	pattern.fields[D_FUNCTION_NAME] = "";
	offer_calls(probes, description, &pattern, foreign->calls, stage);
	if (description->matched == matched) {
		description->matched += !*foreign->calls;
		return;
	}
	hook = trigger_of(probes, stage)->hook;
	enabling = vec_last(&hook->enablings);
	enabling->condition = foreign->is_redundant ? "0" : foreign->condition;
	if (foreign->arguments && stage == ENTRY) {
		enabling->condition =
			arena_printf(&script->arena, "(%s) && $move_arguments[%#llx]",
				     enabling->condition ?: "1", pack_slots(foreign->arguments));
		set_arguments(hook, true, &script->arena);
	}
}

static bool is_enabled(struct d_probes *probes, const char *call)
{
	int number = d_syscall_number(call);

	return number != D_NO_SYSCALL &&
	       (d_probes_find(probes, D_FIRST_SYSCALL_SITE + 2 * number) ||
		d_probes_find(probes, D_FIRST_SYSCALL_SITE + 2 * number + 1));
}

void d_warn_of_old_syscalls(struct d_probes *probes)
{
	static const struct {
		const char *old, *current;
	} calls[] = { { "open", "openat" },	    { "stat", "newfstatat" },
		      { "lstat", "newfstatat" },    { "fork", "clone" },
		      { "select", "pselect6" },	    { "pipe", "pipe2" },
		      { "getdents", "getdents64" }, { "nanosleep", "clock_nanosleep" } };

	array_for_each(call, calls)
		if (is_enabled(probes, call->old) && !is_enabled(probes, call->current))
			notice("syscall::%s will miss most programs: the C library's %s() calls %s",
			       call->old, call->old, call->current);
}

int d_match_syscalls(struct d_probes *probes, struct d_description *description,
		     struct error *error)
{
	const char *const *fields = description->fields;
	struct d_foreign_syscall foreign = {};

	if (!d_field_matches(fields[D_PROVIDER], "syscall"))
		return 0;
	if (streq(fields[D_PROVIDER], "syscall"))
		foreign = d_foreign_syscall(fields[D_FUNCTION_NAME], probes->script);
	for (enum stage stage = ENTRY; stage <= RETURN; stage += RETURN - ENTRY) {
		size_t matched = description->matched;

		if (!d_field_matches(fields[D_NAME], stage == ENTRY ? "entry" : "return"))
			continue;
		if (foreign.names)
			offer_foreign(probes, description, &foreign, stage);
		else
			offer_calls(probes, description, description, NULL, stage);
		if (stage == ENTRY && description->matched > matched &&
		    find_trigger(probes, ENTRY) &&
		    ((description->clause && description->clause->copies_in) ||
		     find_trigger(probes, LATE_ENTRY)))
			mirror_entries(probes);
	}
	return 0;
}
