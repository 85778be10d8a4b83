/* The worker's own side: it confines itself, and then answers jobs until it is killed. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "daemon/channel.h"
#include "daemon/worker.h"

#define FIRST_DIRECTORY_ARGUMENT 6

/* write is for its own memory files. It cannot make a socket, start a process or send a signal. */
static const char *const allowed_calls[] = {
	"read",		 "pread64",	 "write",	    "lseek",	  "close",
	"fstat",	 "newfstatat",	 "statx",	    "readlink",	  "readlinkat",
	"getcwd",	 "openat2",	 "memfd_create",    "mmap",	  "munmap",
	"mremap",	 "mprotect",	 "madvise",	    "brk",	  "futex",
	"poll",		 "ppoll",	 "recvmsg",	    "sendmsg",	  "getrandom",
	"clock_gettime", "sysinfo",	 "getpid",	    "gettid",	  "rt_sigprocmask",
	"rt_sigaction",	 "rt_sigreturn", "restart_syscall", "exit_group", "sigaltstack",
};

/* Others would let it have a signal sent, or lock or lease a file that it was handed. */
static const int allowed_fcntls[] = { F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD,    F_SETFD,
				      F_GETFL, F_ADD_SEALS,	F_GET_SEALS };

static int filter_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	/* Or else any refusal by the kernel is ECANCELED. */
	int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, true) : -ENOMEM;

	array_for_each(name, allowed_calls)
		result = result
				 ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW,
						     seccomp_syscall_resolve_name(*name), 0);
	array_for_each(command, allowed_fcntls)
		result = result
				 ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
						     SCMP_A1(SCMP_CMP_EQ, *command));
	if (!result)
		result = seccomp_rule_add(
			filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
			SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
	/* abort() signals its own thread. */
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(tgkill), 1,
					  SCMP_A0(SCMP_CMP_EQ, getpid()));
	result = result ?: seccomp_load(filter);
	seccomp_release(filter);
	return result;
}

static int confine(uid_t uid, gid_t gid, uint64_t memory, struct error *error)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
	AUTO_CLOSE int oom_score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	int result;

	/* The OOM killer should take the worker before the daemon. */
	file_write_all(oom_score, "1000", strlen("1000"));
	prctl(PR_SET_NAME, "faulttraced-elf");
	if ((!SANITIZED && setrlimit(RLIMIT_AS, &(struct rlimit){ memory, memory })) ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){}))
		return error_set_errno(error, errno, "could not limit its memory");
	if (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid) ||
	    syscall(SYS_capset, &header, none))
		return error_set_errno(error, errno, "could not become user %u", uid);
	/* The user's other processes must not read the memory that passes through here. */
	if (prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL))
		return error_set_errno(error, errno, "could not close itself to others");
	result = filter_calls();
	return result ? error_set_errno(error, -result, "could not filter its system calls") : 0;
}

static int tell(enum worker_message kind, struct strbuf *message)
{
	strbuf_putc(message, (char)kind);
	return channel_send(WORKER_SOCKET, message, NULL, NO_DEADLINE);
}

static int ask_for_file(const char *build_id)
{
	AUTO_STRBUF message = {};
	AUTO_VEC int_vec fds = {};
	int result;

	strbuf_puts(&message, build_id);
	if (tell(WORKER_WANTS_FILE, &message) ||
	    channel_receive(WORKER_SOCKET, sizeof(result), &message, &fds, NO_DEADLINE))
		_exit(EXIT_FAILURE);
	memcpy(&result, message.data, sizeof(result));
	return fds.count ? fds.items[0] : result;
}

static void reject_file(const char *build_id)
{
	AUTO_STRBUF message = {};

	strbuf_puts(&message, build_id);
	tell(WORKER_REJECTS_FILE, &message);
}

static const struct debug_proxy daemon_proxy = { .open = ask_for_file, .reject = reject_file };

/* A job without descriptors has only the files' first bytes, which must not be cached as whole. */
static bool answer_one(struct file_cache *cache)
{
	AUTO_STRBUF request = {};
	AUTO_STRBUF answer = {};
	AUTO_VEC int_vec fds = {};
	struct file_cache *temporary;
	bool understood;

	if (channel_receive(WORKER_SOCKET, SIZE_MAX, &request, &fds, NO_DEADLINE))
		return false;
	temporary = fds.count ? NULL : file_cache_create_detached(NULL);
	understood = crash_job_analyse(&request, &fds, temporary ?: cache, &answer);
	file_cache_destroy(temporary);
	if (!understood || tell(WORKER_ANSWER, &answer))
		return false;
	file_cache_sweep(cache);
	return true;
}

int worker_main(int argc, char **argv)
{
	CLEANUP(debug_search_deinit) struct debug_search search = { .offline = true };
	AUTO_STRBUF greeting = {};
	struct error error;
	struct file_cache *cache;

	if (argc < FIRST_DIRECTORY_ARGUMENT)
		return EXIT_FAILURE;
	if (strtoul(argv[5], NULL, 10))
		search.proxy = &daemon_proxy;
	for (int i = FIRST_DIRECTORY_ARGUMENT; i < argc; i++)
		vec_push(&search.directories, argv[i]);
	if (confine(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10),
		    strtoull(argv[4], NULL, 10), &error))
		strbuf_puts(&greeting, error.message);
	if (channel_send(WORKER_SOCKET, &greeting, NULL, NO_DEADLINE) || greeting.size)
		return EXIT_FAILURE;
	cache = file_cache_create_detached(&search);
	while (answer_one(cache))
		continue;
	file_cache_destroy(cache);
	return EXIT_SUCCESS;
}
