#include "model/wait.h"

#include "inspect.h"

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[WAIT_KINDS] = {
		[WAIT_MUTEX] = "mutex",		[WAIT_RWLOCK] = "rwlock",
		[WAIT_JOIN] = "join",		[WAIT_GIL] = "gil",
		[WAIT_CONDITION] = "condition", [WAIT_SEMAPHORE] = "semaphore",
		[WAIT_BARRIER] = "barrier",	[WAIT_FUTEX] = "futex",
		[WAIT_FILE] = "file",		[WAIT_FILE_LOCK] = "file-lock",
		[WAIT_PIPE] = "pipe",		[WAIT_SOCKET] = "socket",
		[WAIT_POLL] = "poll",		[WAIT_CHILD] = "child",
		[WAIT_SLEEP] = "sleep",		[WAIT_SIGNAL] = "signal",
		[WAIT_SYSCALL] = "syscall",	[WAIT_KERNEL] = "kernel",
	};

	return names[kind];
}

const char *thread_state_name(unsigned int state)
{
	static const char *const names[FT_STATES] = {
		[FT_STATE_UNKNOWN] = "unknown",	  [FT_STATE_RUNNING] = "running",
		[FT_STATE_SLEEPING] = "sleeping", [FT_STATE_UNINTERRUPTIBLE] = "uninterruptible",
		[FT_STATE_STOPPED] = "stopped",	  [FT_STATE_TRACED] = "traced",
		[FT_STATE_EXITED] = "exited",	  [FT_STATE_FROZEN] = "frozen",
	};

	return names[state];
}
