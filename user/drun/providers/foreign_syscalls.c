#include "drun/providers/foreign_syscalls.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sched.h>

#include "arch/host.h"
#include "base/text.h"
#include "drun/providers/syscall_text.h"

#define STAT_FLAGS                                                                                \
	"(" SYSCALL_REGISTER(D_SYSCALL_ARG3) " & (" NUMBER_TEXT(AT_EMPTY_PATH) " | " NUMBER_TEXT( \
		AT_SYMLINK_NOFOLLOW) "))"
#define IS_STAT "!" STAT_FLAGS
#define IS_LSTAT STAT_FLAGS " == " NUMBER_TEXT(AT_SYMLINK_NOFOLLOW)
#define HAS_FLAG(argument, flag) "(" SYSCALL_REGISTER(argument) " & " NUMBER_TEXT(flag) ")"
#define FIRST SYSCALL_REGISTER(D_SYSCALL_ARG0)
/* clone3() has its flags in a struct. */
#define CLONE_FLAGS \
	"(" SYSCALL_NUMBER " == $SYS_clone ? " FIRST " : *(uint64_t *)copyin(" FIRST ", 8))"
#define MAKES_THREAD "(" CLONE_FLAGS " & " NUMBER_TEXT(CLONE_THREAD) ")"
#define SUSPENDS_PARENT "(" CLONE_FLAGS " & " NUMBER_TEXT(CLONE_VFORK) ")"
#define IS_CREAT "(int)" SYSCALL_REGISTER(D_SYSCALL_ARG2) " == (O_CREAT | O_WRONLY | O_TRUNC)"
#define IS_PAUSE "!" SYSCALL_REGISTER(D_SYSCALL_ARG1) " && !" SYSCALL_REGISTER(D_SYSCALL_ARG2)

/* Linux gives these only to its older CPUs. Elsewhere the C library makes a newer call. */
static const struct d_foreign_syscall older[] = {
	{ "open", "openat", .arguments = "1" },
	{ "creat", "openat", IS_CREAT, "13" },
	{ "stat", "newfstatat", IS_STAT, "1" },
	{ "lstat", "newfstatat", IS_LSTAT, "1" },
	{ "access", "faccessat", .arguments = "1" },
	{ "readlink", "readlinkat", .arguments = "1" },
	{ "unlink", "unlinkat", "!" HAS_FLAG(D_SYSCALL_ARG2, AT_REMOVEDIR), "1" },
	{ "rmdir", "unlinkat", HAS_FLAG(D_SYSCALL_ARG2, AT_REMOVEDIR), "1" },
	{ "mkdir", "mkdirat", .arguments = "1" },
	{ "mknod", "mknodat", .arguments = "1" },
	{ "chmod", "fchmodat", .arguments = "1" },
	{ "chown", "fchownat", "!" HAS_FLAG(D_SYSCALL_ARG4, AT_SYMLINK_NOFOLLOW), "1" },
	{ "lchown", "fchownat", HAS_FLAG(D_SYSCALL_ARG4, AT_SYMLINK_NOFOLLOW), "1" },
	{ "rename", "renameat", .arguments = "13" },
	{ "link", "linkat", .arguments = "13" },
	{ "symlink", "symlinkat", .arguments = "02" },
	{ "utime utimes", "utimensat", .arguments = "1" },
	{ "futimesat", "utimensat" },
	{ "getdents", "getdents64" },
	{ "fork", "clone clone3", "!" MAKES_THREAD " && !" SUSPENDS_PARENT },
	{ "vfork", "clone clone3", SUSPENDS_PARENT },
	{ "pipe", "pipe2" },
	{ "dup2", "dup3" },
	{ "poll", "ppoll", "!(" IS_PAUSE ")" },
	{ "pause", "ppoll", IS_PAUSE },
	{ "select", "pselect6" },
	{ "epoll_create", "epoll_create1" },
	{ "epoll_wait", "epoll_pwait" },
	{ "inotify_init", "inotify_init1" },
	{ "eventfd", "eventfd2" },
	{ "signalfd", "signalfd4" },
	{ "getpgrp", "getpgid", "!(int)" FIRST },
	{ "alarm time arch_prctl modify_ldt iopl ioperm get_thread_area set_thread_area uselib "
	  "ustat "
	  "sysfs _sysctl",
	  "" },
};

/* The C library makes only the newer call where Linux has both, so the names go to that one. */
static const struct d_foreign_syscall table[] = {
	{ "open64 open_nocancel open_extended", "openat", .arguments = "1" },
	{ "stat64 stat_extended stat64_extended", "newfstatat", IS_STAT, "1" },
	{ "lstat64 lstat_extended lstat64_extended", "newfstatat", IS_LSTAT, "1" },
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
	{ "lwp_kill thr_kill __pthread_kill", "tgkill", .arguments = "1" },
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

static bool is_native(const char *name)
{
	return d_syscall_number(name) != D_NO_SYSCALL;
}

static bool is_described(struct d_script *script, const char *name, int length, const char *suffix)
{
	AUTO_FREE char *key = must_printf("syscall:%.*s%s", length, name, suffix);

	return map_get(&script->described_functions, key, strlen(key));
}

/*
 * A script for Linux may have a clause for each of open and openat, of which a call must fire one.
 * So may a script for Solaris, with open64.
 */
static struct d_foreign_syscall find_older(const char *name, struct d_script *script)
{
	array_for_each(entry, older) {
		struct d_foreign_syscall found = *entry;

		if (!matches_any(name, entry->names))
			continue;
		found.is_redundant =
			*entry->calls &&
			(is_described(script, entry->calls, (int)strcspn(entry->calls, " "), "") ||
			 (matches_any(name, "open stat lstat") &&
			  is_described(script, name, INT_MAX, "64")));
		return found;
	}
	return (struct d_foreign_syscall){};
}

/* A glob that matches none of this CPU's calls, such as *fork*, stands for the older ones. */
static struct d_foreign_syscall find_older_by_glob(const char *glob, struct d_script *script)
{
	struct d_foreign_syscall found = {};

	for (int number = 0; number < SYSCALL_LIMIT; number++)
		if (host_arch->syscall_name(number) &&
		    !fnmatch(glob, host_arch->syscall_name(number), 0))
			return found;
	array_for_each(entry, older) {
		struct d_foreign_syscall next;

		if (strchr(entry->names, ' ') || fnmatch(glob, entry->names, 0))
			continue;
		next = find_older(entry->names, script);
		if (found.names && !streq(found.calls, next.calls))
			return (struct d_foreign_syscall){};
		if (found.names)
			next.condition =
				arena_printf(&script->arena, "(%s) || (%s)", found.condition ?: "1",
					     next.condition ?: "1");
		found = next;
	}
	return found;
}

struct d_foreign_syscall d_foreign_syscall(const char *name, struct d_script *script)
{
	struct d_foreign_syscall older_call;

	/* Such a glob stands beside one for the plain calls, which are all that Linux has. */
	if (strpbrk(name, "*?[") && matches_any(name, "*nocancel"))
		return (struct d_foreign_syscall){ name, "" };
	if (strpbrk(name, "*?["))
		return find_older_by_glob(name, script);
	if (!*name || is_native(name))
		return (struct d_foreign_syscall){};
	array_for_each(entry, table) {
		if (!matches_any(name, entry->names))
			continue;
		older_call = find_older(entry->calls, script);
		return older_call.names && !is_native(entry->calls) ? older_call : *entry;
	}
	array_for_each(suffix, suffixes) {
		size_t length = strlen(name) - MIN(strlen(name), strlen(*suffix));
		const char *plain = arena_copy(&script->arena, name, length);

		if (streq(name + length, *suffix))
			return is_native(plain) ? (struct d_foreign_syscall){ name, plain }
						: find_older(plain, script);
	}
	return find_older(name, script);
}
