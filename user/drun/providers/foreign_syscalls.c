#include "drun/providers/foreign_syscalls.h"

#include <fcntl.h>
#include <sched.h>

#include "base/text.h"
#include "dlang/script.h"
#include "drun/providers/syscall_text.h"

#define STAT_FLAGS                                                                                \
	"(" SYSCALL_REGISTER(D_SYSCALL_ARG3) " & (" NUMBER_TEXT(AT_EMPTY_PATH) " | " NUMBER_TEXT( \
		AT_SYMLINK_NOFOLLOW) "))"
#define CLONE_FLAGS SYSCALL_REGISTER(D_SYSCALL_ARG0)
/* clone3() has its flags in a struct. */
#define MAKES_THREAD                                                                              \
	"((" SYSCALL_NUMBER " == $SYS_clone ? " CLONE_FLAGS " : *(uint64_t *)copyin(" CLONE_FLAGS \
	", 8)) & " NUMBER_TEXT(CLONE_THREAD) ")"

/* The C library makes only the newer call where Linux has both, so the names go to that one. */
static const struct d_foreign_syscall table[] = {
	{ "open64 open_nocancel open_extended", "openat", .shifted = true },
	{ "stat64 stat_extended stat64_extended", "newfstatat", "!" STAT_FLAGS, true },
	{ "lstat64 lstat_extended lstat64_extended", "newfstatat",
	  STAT_FLAGS " == " NUMBER_TEXT(AT_SYMLINK_NOFOLLOW), true },
	{ "fstat64 fstat_extended fstat64_extended", "fstat newfstatat",
	  SYSCALL_NUMBER " == $SYS_fstat || " STAT_FLAGS " & " NUMBER_TEXT(AT_EMPTY_PATH) },
	{ "fstatat fstatat64", "newfstatat" },
	{ "exec exece __mac_execve", "execve" },
	{ "rexit", "exit_group" },
	{ "lwp_exit thr_exit bsdthread_terminate", "exit" },
	{ "fork1 forkall forksys", "clone clone3", "!" MAKES_THREAD },
	{ "lwp_create thr_new bsdthread_create", "clone clone3", MAKES_THREAD },
	{ "lwp_sigmask sigprocmask __pthread_sigmask", "rt_sigprocmask" },
	{ "sigaction", "rt_sigaction" },
	{ "sigsuspend", "rt_sigsuspend" },
	{ "sigpending", "rt_sigpending" },
	{ "sigtimedwait", "rt_sigtimedwait" },
	{ "sigreturn", "rt_sigreturn" },
	{ "lwp_kill thr_kill __pthread_kill", "tgkill", .shifted = true },
	{ "lwp_self thr_self thread_selfid", "gettid" },
	{ "pread pread_nocancel", "pread64" },
	{ "pwrite pwrite_nocancel", "pwrite64" },
	{ "llseek", "lseek" },
	{ "fdsync", "fsync fdatasync" },
	{ "statvfs statvfs64", "statfs" },
	{ "fstatvfs fstatvfs64", "fstatfs" },
	{ "getdirentries getdirentries64", "getdents64" },
	{ "gtime", "time" },
	{ "waitsys", "waitid" },
	{ "pollsys", "poll ppoll" },
	{ "so_socket", "socket" },
	{ "so_socketpair", "socketpair" },
	{ "send", "sendto" },
	{ "recv", "recvfrom" },
	{ "yield", "sched_yield" },
	{ "memcntl", "madvise" },
	{ "xstat lxstat fxstat xmknod resolvepath stime wait doorfs portfs lwp_park lwp_wait "
	  "lwp_continue lwp_suspend lwp_cond_wait lwp_cond_signal lwp_cond_broadcast "
	  "lwp_mutex_timedlock lwp_mutex_wakeup lwp_private schedctl sysconfig systeminfo "
	  "setcontext getcontext context fsat priocntlsys privsys zone acl facl pathconf "
	  "fpathconf kaio sendfilev mmapobj smmap32 kqueue kevent kevent64 _umtx_op __sysctl "
	  "sysctl issetugid posix_spawn getattrlist psynch_cvwait psynch_cvsignal "
	  "psynch_mutexwait psynch_mutexdrop workq_kernreturn workq_open getattrlistat "
	  "getattrlistbulk fgetattrlist setattrlist chflags fchflags renameatx_np sysctlbyname "
	  "bsdthread_register kdebug_trace kdebug_trace64 ulock_wait ulock_wake",
	  "" },
};

/* Solaris's large-file calls, and macOS's that no signal cancels. */
static const char *const suffixes[] = { "64", "_nocancel" };

struct d_foreign_syscall d_foreign_syscall(const char *name, struct arena *arena)
{
	/* Such a glob stands beside one for the plain calls, which are all that Linux has. */
	if (strpbrk(name, "*?[") && matches_any(name, "*nocancel"))
		return (struct d_foreign_syscall){ name, "" };
	if (!*name || strpbrk(name, "*?[") || d_syscall_number(name) != D_NO_SYSCALL)
		return (struct d_foreign_syscall){};
	array_for_each(entry, table)
		if (matches_any(name, entry->names))
			return *entry;
	array_for_each(suffix, suffixes) {
		size_t length = strlen(name) - MIN(strlen(name), strlen(*suffix));
		const char *plain = arena_copy(arena, name, length);

		if (streq(name + length, *suffix) && d_syscall_number(plain) != D_NO_SYSCALL)
			return (struct d_foreign_syscall){ name, plain };
	}
	return (struct d_foreign_syscall){};
}
