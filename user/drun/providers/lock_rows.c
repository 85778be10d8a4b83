/* The lockstat provider, and the waits of plockstat: see dlang/library/locks.d. */
#include "drun/providers/tracepoints.h"

#define WAITED(test) .guard = "$contended[$context(0)] && " test
#define LOCK(type, time)                        \
	{ "$context(0)", type " *" },           \
	{                                       \
		"this->$wait." time, "uint64_t" \
	}
#define AS_READER "(this->$wait.flags & 2) != 0", "int"

#define FUTEX(call, rwlock)       \
	.provider_has_pid = true, \
	.guard = "$blocks_on[" call ", " SYSCALL_REGISTER(D_SYSCALL_ARG1) ", " #rwlock "]"
#define KEPT(index) "this->$recalled.arguments[" #index "]", "int64_t"

/* clang-format off */
const struct d_probe_row d_lock_rows[] = {
	{ "lockstat:adaptive-block", "contention_end",
	  { WAITED("this->$wait.flags & 32 && this->$wait.slept"),
	    .arguments = { LOCK("struct mutex", "slept") } },
	  D_ROW_IF_PRESENT },
	{ "lockstat:adaptive-spin", "contention_end",
	  { WAITED("this->$wait.flags & 32 && this->$wait.spun"),
	    .arguments = { LOCK("struct mutex", "spun") } },
	  D_ROW_IF_PRESENT },
	{ "lockstat:spin-spin", "contention_end",
	  { WAITED("this->$wait.flags == 1"), .arguments = { LOCK("struct qspinlock", "spun") } },
	  D_ROW_IF_PRESENT },
	{ "lockstat:rw-spin", "contention_end",
	  { WAITED("this->$wait.flags & 6 && this->$wait.spun"),
	    .arguments = { LOCK("struct qrwlock", "spun"), { AS_READER } } },
	  D_ROW_IF_PRESENT },
	{ "lockstat:rw-block", "contention_end",
	  { WAITED("this->$wait.flags & 6 && this->$wait.slept"),
	    .arguments = { LOCK("struct rw_semaphore", "slept"), { AS_READER } } },
	  D_ROW_IF_PRESENT },

	{ "plockstat:mutex-block", "sys_enter",
	  { FUTEX("$context(1)", 0), .arguments = { { KEPT(0) } } } },
	{ "plockstat:mutex-blocked", "sys_exit",
	  { FUTEX(SYSCALL_NUMBER, 0), .arguments = { { KEPT(0) }, { "1", "int" } } } },
	{ "plockstat:mutex-spin", NULL, { .provider_has_pid = true } },
	{ "plockstat:mutex-spun", NULL, { .provider_has_pid = true } },
	{ "plockstat:rw-block", "sys_enter",
	  { FUTEX("$context(1)", 1), .arguments = { { KEPT(0) }, { KEPT(1) } } } },
	{ "plockstat:rw-blocked", "sys_exit",
	  { FUTEX(SYSCALL_NUMBER, 1), .arguments = { { KEPT(0) }, { KEPT(1) }, { "1", "int" } } } },
	{},
};
/* clang-format on */
