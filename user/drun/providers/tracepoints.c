/* The proc, sched and io providers. Each probe is a tracepoint, and some D over its arguments. */
#include <sys/syscall.h>

#include "base/text.h"
#include "drun/probes.h"
#include "drun/providers/syscall_text.h"

/* The others fire under a lock that interrupts take too, or in an interrupt. */
#define WITH_INTERRUPTS_ON "sys_enter sys_exit sched_process_*"

#define TASK(index) "((struct task_struct *)$context(" #index "))"
#define REQUEST "((struct request *)$context(0))"
#define THREAD(index) .raw = TASK(index), .type = "lwpsinfo_t *"
#define PROCESS(index) .raw = TASK(index), .type = "psinfo_t *"
#define IS_CALL(number, name) number " == " NUMBER_TEXT(SYS_##name)
#define IS_EXEC(number) \
	"(" IS_CALL(number, execve) " || " IS_CALL(number, execveat) ") && " IS_NATIVE_SYSCALL
#define RETURNS_FROM(name) IS_CALL(SYSCALL_NUMBER, name)
#define RETURNS_FROM_EITHER(one, other) RETURNS_FROM(one) " || " RETURNS_FROM(other)
#define MAKES_THREAD RETURNS_FROM_EITHER(clone, clone3) " || " RETURNS_FROM_EITHER(fork, vfork)
/* A new thread begins by returning 0 from the call that made it. */
#define IS_FIRST_RETURN "!$context(1) && (" MAKES_THREAD ") && " IS_NATIVE_SYSCALL
#define EXEC_PATH                      \
	IS_CALL("$context(1)", execve) \
	" ? " SYSCALL_REGISTER(D_SYSCALL_ARG0) " : " SYSCALL_REGISTER(D_SYSCALL_ARG1)
#define EXIT_CODE                                                                     \
	"(curthread->signal->group_exit_code ? curthread->signal->group_exit_code : " \
	"curthread->exit_code)"
#define SIGNAL_NUMBER .raw = "(int)$context(0)", .type = "int"
/* sched_switch's are: whether it was preempted, the last task, the next, and the last's state. */
#define IS_ASLEEP "(!(char)$context(0) && (int)$context(3))"
#define IO_ARGUMENTS \
	{ REQUEST, "bufinfo_t *" }, { REQUEST, "devinfo_t *" }, { REQUEST, "fileinfo_t *" },

/* Those on one tracepoint fire in this order. */
static const struct {
	const char *provider, *name, *tracepoint;
	struct d_hook hook;
} table[] = {
	{ "proc",
	  "create",
	  "sched_process_fork",
	  { .guard = TASK(1) "->pid == " TASK(1) "->tgid", .arguments = { { PROCESS(1) } } } },
	{ "proc",
	  "lwp-create",
	  "sched_process_fork",
	  { .arguments = { { THREAD(1) }, { PROCESS(1) } } } },
	{ "proc",
	  "start",
	  "sys_exit",
	  { .guard = IS_FIRST_RETURN " && $pid_tid() >> 32 == $tid()" } },
	{ "proc", "lwp-start", "sys_exit", { .guard = IS_FIRST_RETURN } },
	{ "proc",
	  "exec",
	  "sys_enter",
	  { .guard = IS_EXEC("$context(1)"),
	    .arguments = { { "copyinstr(" EXEC_PATH ")", "string" } } } },
	{ "proc", "exec-success", "sched_process_exec" },
	{ "proc",
	  "exec-failure",
	  "sys_exit",
	  { .guard = "$context(1) < 0 && " IS_EXEC(SYSCALL_NUMBER),
	    .error_number = SYSCALL_ERRNO,
	    .arguments = { { SYSCALL_ERRNO, "int" } } } },
	{ "proc", "lwp-exit", "sched_process_exit" },
	{ "proc",
	  "exit",
	  "sched_process_exit",
	  { .guard = "!curthread->signal->live.counter && $first_to_end[curthread]",
	    .arguments = { { EXIT_CODE " & 0x80 ? CLD_DUMPED : " EXIT_CODE
				       " & 0x7f ? CLD_KILLED : CLD_EXITED",
			     "int" } } } },
	{ "proc",
	  "signal-send",
	  "signal_generate",
	  { .arguments = { { THREAD(2) }, { PROCESS(2) }, { SIGNAL_NUMBER } } } },
	{ "proc",
	  "signal-discard",
	  "signal_generate",
	  { .guard = "(int)$context(4) == 1",
	    .arguments = { { THREAD(2) }, { PROCESS(2) }, { SIGNAL_NUMBER } } } },
	{ "proc",
	  "signal-handle",
	  "signal_deliver",
	  { .arguments = { { SIGNAL_NUMBER },
			   { "$context(1)", "siginfo_t *" },
			   { "*(void **)$context(2)", "void *" } } } },

	{ "sched", "wakeup", "sched_waking", { .arguments = { { THREAD(0) }, { PROCESS(0) } } } },
	{ "sched",
	  "enqueue",
	  "sched_wakeup",
	  { .task = TASK(0), .arguments = { { THREAD(0) }, { PROCESS(0) } } } },
	{ "sched", "sleep", "sched_switch", { .guard = IS_ASLEEP " && !curthread->exit_state" } },
	{ "sched", "preempt", "sched_switch", { .guard = "!" IS_ASLEEP } },
	{ "sched", "off-cpu", "sched_switch", { .arguments = { { THREAD(2) }, { PROCESS(2) } } } },
	{ "sched", "on-cpu", "sched_switch", { .task = TASK(2), .library_first = true } },

	{ "io", "start", "block_rq_issue", { .arguments = { IO_ARGUMENTS } } },
	{ "io",
	  "done",
	  "block_rq_complete",
	  { .guard = "(uint_t)$context(2) >= " REQUEST "->__data_len && $issued[$context(0)] &&"
		     " ($issued[$context(0)] = 0, 1)",
	    .unconfined = true,
	    .arguments = { IO_ARGUMENTS } } },
};

int d_match_tracepoints(struct d_probes *probes, struct d_description *description,
			struct error *error)
{
	array_for_each(entry, table) {
		struct d_probe probe = { .fields = { entry->provider, "vmlinux", "",
						     entry->name } };
		struct d_hook hook = entry->hook;
		AUTO_FREE char *name = NULL;

		if (!d_description_matches(description, probe.fields))
			continue;
		name = must_printf("%s:::%s", entry->provider, entry->name);
		hook.context = D_CONTEXT_TRACEPOINT;
		hook.own_frames = TRACEPOINT_FRAMES;
		hook.interrupts_off = !matches_any(entry->tracepoint, WITH_INTERRUPTS_ON);
		probe.trigger = d_probes_trigger(
			probes, name,
			(struct d_trigger){ D_TRIGGER_TRACEPOINT, entry->tracepoint,
					    .site = D_FIRST_TRACEPOINT_SITE + (entry - table) },
			hook);
		d_probes_enable(probes, description, probe);
	}
	return 0;
}
