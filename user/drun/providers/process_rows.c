/* The proc and sched providers. */
#include "drun/providers/tracepoints.h"

#define THREAD(index) .raw = TASK(index), .type = "lwpsinfo_t *"
#define PROCESS(index) .raw = TASK(index), .type = "psinfo_t *"
#define BOTH(index)            \
	{ THREAD(index) },     \
	{                      \
		PROCESS(index) \
	}
#define QUEUE .raw = "$queue_cpu", .type = "cpuinfo_t *"
#define CURRENT                           \
	{ "curthread", "lwpsinfo_t *" },  \
	{                                 \
		"curthread", "psinfo_t *" \
	}
#define NEW_PRIORITY                     \
	CURRENT,                         \
	{                                \
		"curthread->prio", "int" \
	}
#define AWAY(index) .task = TASK(index), .is_off_cpu = true
#define LEAVES "(this->$leaving_state = 1 + (" IS_ASLEEP " ? (int)$context(3) : 0))"

#define IS_EXEC(number) \
	"(" IS_CALL(number, execve) " || " IS_CALL(number, execveat) ") && " IS_SEEN_SYSCALL
#if D_NEW_THREAD_RETURNS
#define RETURNS_FROM_EITHER(one, other) RETURNS_FROM(one) " || " RETURNS_FROM(other)
#define MAKES_THREAD RETURNS_FROM_EITHER(clone, clone3) " || " RETURNS_FROM_EITHER(fork, vfork)
/* A new thread begins by returning 0 from the call that made it. */
#define IS_FIRST_RETURN "!$context(1) && (" MAKES_THREAD ") && " IS_SEEN_SYSCALL
#define ON_START(test)                               \
	"sys_exit",                                  \
	{                                            \
		.guard = IS_FIRST_RETURN " && " test \
	}
#else
/* A new thread has never left a CPU. 0x10 is PF_IO_WORKER, which runs no code of the program's. */
#define IS_FIRST_RUN "!$switches && curthread->mm && !(curthread->flags & 0x10)"
#define ON_START(test)                                                            \
	"sched_switch",                                                           \
	{                                                                         \
		AWAY(2), .guard = IS_FIRST_RUN " && !$awaits_launch[-1] && " test \
	}
#endif
#define EXEC_PATH(number)       \
	IS_CALL(number, execve) \
	" ? " SYSCALL_REGISTER(D_SYSCALL_ARG0) " : " SYSCALL_REGISTER(D_SYSCALL_ARG1)
/* An exec whose path is in a page that has not been touched fires once the kernel has read it. */
#define EXEC_HAS_WAITED "self->$exec_waits && (self->$exec_waits = 0, 1)"
#define BINARY(index) "stringof(((struct linux_binprm *)$context(" #index "))->filename)"
#define EXIT_CODE                                                                     \
	"(curthread->signal->group_exit_code ? curthread->signal->group_exit_code : " \
	"curthread->exit_code)"
#define EXIT_REASON \
	EXIT_CODE " & 0x80 ? CLD_DUMPED : " EXIT_CODE " & 0x7f ? CLD_KILLED : CLD_EXITED"
#define SIGNAL_NUMBER .raw = "(int)$context(0)", .type = "int"

/* clang-format off */
const struct d_probe_row d_process_rows[] = {
	{ "proc:create", "sched_process_fork",
	  { .guard = TASK(1) "->pid == " TASK(1) "->tgid", .arguments = { { PROCESS(1) } } },
	  .id = 10 },
	{ "proc:lwp-create", "sched_process_fork", { .arguments = { BOTH(1) } }, .id = 11 },
	{ "proc:start", ON_START("curthread->pid == curthread->tgid"), .id = 12 },
	{ "proc:lwp-start", ON_START("1"), .id = 13 },
	{ "proc:exec", "sys_enter",
	  { .guard = IS_EXEC("$context(1)") " &&"
		     "($is_readable(" EXEC_PATH("$context(1)") ") || (self->$exec_waits = 1, 0))",
	    .arguments = { { "copyinstr(" EXEC_PATH("$context(1)") ")", "string" } } },
	  .id = 14 },
	{ "proc:exec", "sched_prepare_exec",
	  { .guard = EXEC_HAS_WAITED, .arguments = { { BINARY(1), "string" } } }, D_ROW_IF_PRESENT },
	{ "proc:exec", "sched_process_exec",
	  { .guard = EXEC_HAS_WAITED, .arguments = { { BINARY(2), "string" } } }, D_ROW_OTHERWISE },
	{ "proc:exec", "sys_exit",
	  { .guard = IS_EXEC(SYSCALL_NUMBER) " && " EXEC_HAS_WAITED,
	    .arguments = { { "copyinstr(" EXEC_PATH(SYSCALL_NUMBER) ")", "string" } } } },
	{ "proc:exec-success", "sched_process_exec", .id = 15 },
	{ "proc:exec-failure", "sys_exit",
	  { .guard = "$context(1) < 0 && " IS_EXEC(SYSCALL_NUMBER), .error_number = SYSCALL_ERRNO,
	    .arguments = { { SYSCALL_ERRNO, "int" } } },
	  .id = 16 },
	{ "proc:lwp-exit", "sched_process_exit", .id = 17 },
	{ "proc:exit", "sched_process_exit",
	  { .guard = "!curthread->signal->live.counter && $first_to_end[curthread]",
	    .arguments = { { EXIT_REASON, "int" } } },
	  .id = 18 },
	{ "proc:signal-send", "signal_generate", { .arguments = { BOTH(2), { SIGNAL_NUMBER } } },
	  .id = 19 },
	{ "proc:signal-discard", "signal_generate",
	  { .guard = "(int)$context(4) == 1", .arguments = { BOTH(2), { SIGNAL_NUMBER } } },
	  .id = 20 },
	{ "proc:signal-handle", "signal_deliver",
	  { .arguments = { { SIGNAL_NUMBER }, { "$context(1)", "siginfo_t *" },
			   { "*(void **)$context(2)", "void *" } } },
	  .id = 21 },

	{ "sched:wakeup", "sched_waking", { .arguments = { BOTH(0) } }, .id = 22 },
	/* A thread joins a queue when it is woken, made or preempted, and leaves it to run. */
	{ "sched:enqueue", "sched_wakeup", { AWAY(0), .arguments = { BOTH(0), { QUEUE } } },
	  .id = 23 },
	{ "sched:enqueue", "sched_wakeup_new", { AWAY(0), .arguments = { BOTH(0), { QUEUE } } } },
	{ "sched:enqueue", "sched_switch",
	  { .guard = "!" IS_ASLEEP " && $tid()", .arguments = { BOTH(1), { QUEUE } } } },
	{ "sched:dequeue", "sched_switch",
	  { AWAY(2), .guard = "curthread->pid", .arguments = { BOTH(2), { QUEUE } } } },
	{ "sched:change-pri", "sched_switch",
	  { .guard = "$priority_changed", .arguments = { NEW_PRIORITY } } },
	{ "sched:change-pri", "sched_switch",
	  { AWAY(2), .guard = "$owns_thread && $priority_changed", .arguments = { NEW_PRIORITY } } },
	{ "sched:sleep", "sched_switch",
	  { .guard = IS_ASLEEP " && !curthread->exit_state && " LEAVES }, .id = 24 },
	{ "sched:preempt", "sched_switch", { .guard = "!" IS_ASLEEP }, .id = 25 },
	{ "sched:off-cpu", "sched_switch",
	  { .guard = LEAVES, .arguments = { BOTH(2) } }, .id = 26 },
	{ "sched:on-cpu", "sched_switch", { AWAY(2), .library_first = true }, .id = 27 },
	{ "sched:remain-cpu", "sched_exit_tp", { .guard = "!(char)$context(0)" }, D_ROW_IF_PRESENT },
	{ "sched:remain-cpu", NULL, .use = D_ROW_OTHERWISE },
	{ "sched:tick", D_ON_TIMER,
	  { .guard = "$pid_tid()", .period = 10000000, .arguments = { CURRENT } } },
	{},
};
/* clang-format on */
