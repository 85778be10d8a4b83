/* The io and fsinfo providers: see dlang/library/io.d. */
#include "drun/providers/tracepoints.h"

#define REQUEST "((struct request *)$context(0))"
#define IO(type) "this->$io.address", type " *", "(struct $io *)0"
#define IO_ARGUMENTS .arguments = { { IO("bufinfo_t") }, { IO("devinfo_t") }, { IO("fileinfo_t") } }

/* An operation on a file is a system call that has a descriptor. */
#define FILE_IS(fd) " && " IS_SEEN_SYSCALL " && (this->$file = $open_file[" fd "])"
#define FILE_ARGUMENTS(result) .arguments = { { "this->$file", "fileinfo_t *" }, { result, "int" } }
#define ON_FILE(calls, fd, result) \
	.guard = "(" calls ")" FILE_IS(SYSCALL_REGISTER(fd)), FILE_ARGUMENTS(result)
#define ON_FIRST(calls) ON_FILE(calls, D_SYSCALL_ARG0, SYSCALL_ERRNO)
#define MOVES(calls) \
	ON_FILE(calls "[" SYSCALL_NUMBER "] && $context(1) >= 0", D_SYSCALL_ARG0, "$context(1)")
#define OPENS                \
	RETURNS_FROM(openat) \
	" || " RETURNS_FROM(openat2) " || " RETURNS_FROM(open) " || " RETURNS_FROM(creat)

/* clang-format off */
const struct d_probe_row d_io_rows[] = {
	{ "io:start", "block_rq_issue",
	  { .guard = "$starts[" REQUEST "] && !this->$submitter", .in_scope = "1", IO_ARGUMENTS },
	  .id = 28 },
	{ "io:start", "block_rq_issue",
	  { .guard = "$starts[" REQUEST "] && this->$submitter", .in_scope = "1",
	    .task = "this->$submitter", IO_ARGUMENTS } },
	{ "io:done", "block_rq_complete",
	  { .guard = "$ends[" REQUEST ", (uint8_t)$context(1), $context(2)]", .unconfined = true,
	    IO_ARGUMENTS },
	  .id = 29 },
	{ "io:wait-start", "sched_switch", { .guard = IS_ASLEEP " && $waits", IO_ARGUMENTS } },
	{ "io:wait-done", "sched_switch",
	  { .guard = "$waits", .task = TASK(2), .is_off_cpu = true, IO_ARGUMENTS } },

	{ "fsinfo:read", "sys_exit", { MOVES("$reads") } },
	{ "fsinfo:write", "sys_exit", { MOVES("$writes") } },
	{ "fsinfo:open", "sys_exit",
	  { .guard = "(" OPENS ")" FILE_IS("$context(1)"), FILE_ARGUMENTS("0") } },
	{ "fsinfo:close", "sys_enter",
	  { ON_FILE(IS_CALL("$context(1)", close), D_SYSCALL_ARG0, "0") } },
	{ "fsinfo:seek", "sys_exit", { ON_FIRST(RETURNS_FROM(lseek)) } },
	{ "fsinfo:ioctl", "sys_exit", { ON_FIRST(RETURNS_FROM(ioctl)) } },
	{ "fsinfo:readdir", "sys_exit", { ON_FIRST(RETURNS_FROM(getdents64)) } },
	{ "fsinfo:fsync", "sys_exit",
	  { ON_FIRST(RETURNS_FROM(fsync) " || " RETURNS_FROM(fdatasync)) } },
	{},
};
/* clang-format on */
