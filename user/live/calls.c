#include "live/calls.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "proc/process.h"

#define MAX_NAMED 4 /* children, or descriptors of one poll() */
#define MAX_RELATIVES 64
#define MAX_LOCKS_SIZE (16 << 20)

struct call {
	struct calls *calls;
	struct arena *arena;
	const struct snapshot_thread *thread;
	const char *name;
	const uint64_t *arguments;
	struct wait *wait;
};

void calls_deinit(struct calls *calls)
{
	vec_free(&calls->sockets);
	vec_free(&calls->children);
	strbuf_deinit(&calls->file_locks);
	map_deinit(&calls->pipe_ends);
}

static const char *process_label(const struct call *c, pid_t pid)
{
	struct process_status status;

	if (process_read_status(pid, &status))
		return arena_printf(c->arena, "pid %d", pid);
	return arena_printf(c->arena, "%s[%d]", status.comm, pid);
}

static const int_vec *children_of(struct calls *calls)
{
	if (!calls->has_children)
		process_list_children((pid_t)calls->snapshot->pid, &calls->children);
	calls->has_children = true;
	return &calls->children;
}

static const struct ft_live_socket *find_socket(const struct call *c, int fd)
{
	struct calls *calls = c->calls;

	if (!calls->has_sockets)
		inspector_list_sockets(calls->inspector, (pid_t)c->thread->tid, &calls->sockets);
	calls->has_sockets = true;
	vec_for_each(socket, &calls->sockets)
		if ((int)socket->fd == fd)
			return socket;
	return NULL;
}

static const char *endpoint(const struct call *c, int family, const void *address, uint16_t port)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(family, address, text, sizeof(text));
	return arena_printf(c->arena, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

static const char *describe_socket(const struct call *c, const struct ft_live_socket *s,
				   struct wait *wait)
{
	bool abstract = !s->path[0] && s->path[1];
	const char *type = s->type == SOCK_STREAM ? "TCP" : s->type == SOCK_DGRAM ? "UDP" : "IP";
	const char *local;

	if (s->family == AF_UNIX) {
		/* The "peer" of a listener, and of a socketpair(), is whoever made it. */
		wait->owner = s->peer_pid == c->calls->snapshot->pid ? 0 : s->peer_pid;
		if (s->path[abstract])
			wait->name =
				arena_printf(c->arena, "%s%.*s", abstract ? "@" : "",
					     (int)sizeof(s->path) - abstract, s->path + abstract);
		return arena_printf(c->arena, "%s Unix socket%s%s%s%s", wait->name ? "the" : "a",
				    wait->name ? " " : "", wait->name ?: "",
				    wait->owner ? " to " : "",
				    wait->owner ? process_label(c, (pid_t)wait->owner) : "");
	}
	if (s->family != AF_INET && s->family != AF_INET6)
		return arena_printf(c->arena, "a socket of family %u", s->family);
	local = endpoint(c, s->family, s->address, s->port);
	if (!s->peer_port)
		return arena_printf(c->arena, "the %s socket at %s", type, wait->name = local);
	wait->name = endpoint(c, s->family, s->peer_address, ntohs(s->peer_port));
	return arena_printf(c->arena, "%s to %s, from %s", type, wait->name, local);
}

/* A descriptor's link in /proc may be written through only if the descriptor may. */
static const char *pipe_end(pid_t pid, int fd, bool other, struct arena *arena)
{
	const char *path = arena_printf(arena, "/proc/%d/fd/%d", pid, fd);
	AUTO_STRBUF link = {};
	struct stat status;

	if (file_read_link(&link, "%s", path) || !starts_with(strbuf_string(&link), "pipe:") ||
	    lstat(path, &status))
		return NULL;
	return arena_printf(arena, "%s%d", link.data, !(status.st_mode & S_IWUSR) == other);
}

static void list_pipe_ends(struct calls *calls, const int *pid)
{
	AUTO_VEC int_vec fds = {};
	AUTO_ARENA arena = {};

	process_list_descriptors(*pid, &fds);
	vec_for_each(fd, &fds) {
		const char *end = pipe_end(*pid, *fd, false, &arena);

		if (end && !map_get(&calls->pipe_ends, end, strlen(end)))
			map_put(&calls->pipe_ends, end, strlen(end),
				arena_copy(&calls->snapshot->arena, pid, sizeof(*pid)));
	}
}

/* Only close relatives are searched, which is where a shell or popen() leaves the other end. */
static pid_t find_other_end(const struct call *c, int fd)
{
	const char *end = pipe_end((pid_t)c->thread->tid, fd, true, c->arena);
	struct calls *calls = c->calls;
	AUTO_VEC int_vec relatives = {};
	struct process_status status;
	const int *pid;

	if (!calls->has_pipe_ends && !process_read_status((pid_t)c->thread->tid, &status)) {
		process_list_children(status.pid, &relatives);
		vec_push(&relatives, status.parent);
		if (status.parent > 1)
			process_list_children(status.parent, &relatives);
		relatives.count = MIN(relatives.count, MAX_RELATIVES);
		vec_for_each(relative, &relatives)
			if (*relative > 1 && *relative != status.pid)
				list_pipe_ends(calls, relative);
		list_pipe_ends(calls, &status.pid);
	}
	calls->has_pipe_ends = true;
	pid = end ? map_get(&calls->pipe_ends, end, strlen(end)) : NULL;
	return pid ? *pid : 0;
}

/* Fills in a wait, but for its text. Returns what the descriptor is, in words. */
static const char *describe_descriptor(const struct call *c, int fd, struct wait *wait)
{
	const struct ft_live_socket *socket;
	AUTO_STRBUF link = {};
	pid_t other;

	wait->kind = WAIT_FILE;
	if (file_read_link(&link, "/proc/%" PRIu32 "/fd/%d", c->thread->tid, fd))
		return arena_printf(c->arena, "fd %d", fd);
	if (starts_with(strbuf_string(&link), "socket:")) {
		wait->kind = WAIT_SOCKET;
		socket = find_socket(c, fd);
		return arena_printf(c->arena, "fd %d, %s", fd,
				    socket ? describe_socket(c, socket, wait) : "a socket");
	}
	wait->name = arena_strdup(c->arena, link.data);
	if (!starts_with(link.data, "pipe:"))
		return arena_printf(c->arena, "fd %d, %s", fd, link.data);
	wait->kind = WAIT_PIPE;
	other = find_other_end(c, fd);
	if (other == (pid_t)c->calls->snapshot->pid)
		return arena_printf(c->arena, "fd %d, a pipe whose other end it has itself", fd);
	wait->owner = other;
	return arena_printf(c->arena, "fd %d, a pipe%s%s", fd, other ? " shared with " : "",
			    other ? process_label(c, other) : "");
}

static const char *on_descriptor(const struct call *c)
{
	return arena_printf(c->arena, "on %s",
			    describe_descriptor(c, (int)c->arguments[0], c->wait));
}

static const char *on_path(const struct call *c)
{
	bool relative_to_fd = matches_any(c->name, "*at *at2 statx");

	c->wait->name = live_memory_text(c->calls->memory, c->arguments[relative_to_fd], c->arena);
	return c->wait->name ? arena_printf(c->arena, "on %s", c->wait->name) : NULL;
}

/* In /proc/locks, the lines of a lock's waiters follow its own, and have "->" after the number. */
static pid_t find_lock_holder(const struct call *c)
{
	struct calls *calls = c->calls;
	AUTO_FREE char *copy = NULL;
	pid_t holder = 0, found = 0;
	char *rest;

	if (!calls->has_file_locks)
		file_read(&calls->file_locks, MAX_LOCKS_SIZE, "/proc/locks");
	calls->has_file_locks = true;
	rest = copy = must_strdup(strbuf_string(&calls->file_locks));
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *mode = strstr(line, " WRITE ") ?: strstr(line, " READ ");
		pid_t pid = mode ? (pid_t)strtol(strchr(mode + 1, ' '), NULL, 10) : 0;

		if (!strstr(line, "->"))
			holder = pid;
		else if (pid == (pid_t)calls->snapshot->pid && found && found != holder)
			return 0; /* the lines do not say which of its threads waits for which */
		else if (pid == (pid_t)calls->snapshot->pid)
			found = holder;
	}
	return MAX(found, 0);
}

static const char *on_file_lock(const struct call *c)
{
	const char *file = describe_descriptor(c, (int)c->arguments[0], c->wait);
	bool by_fcntl = streq(c->name, "fcntl");
	int command = (int)c->arguments[1];

	if (by_fcntl && command != F_SETLKW && command != F_OFD_SETLKW)
		return arena_printf(c->arena, "on %s", file);
	c->wait->kind = WAIT_FILE_LOCK;
	c->wait->owner = by_fcntl && command == F_OFD_SETLKW ? 0 : find_lock_holder(c);
	return arena_printf(c->arena, "to lock %s%s%s", file, c->wait->owner ? ", taken by " : "",
			    c->wait->owner ? process_label(c, (pid_t)c->wait->owner) : "");
}

/* With a timeout, a client waits for its one socket in poll(). */
static const char *on_poll(const struct call *c)
{
	struct pollfd fds[MAX_NAMED];
	uint32_t count = (uint32_t)c->arguments[1];
	size_t size = MIN(count, MAX_NAMED) * sizeof(*fds);
	AUTO_STRBUF text = {};

	/* That is how the C library pauses on a CPU that has no call for it. */
	if (streq(c->name, "ppoll") && !count && !c->arguments[2]) {
		c->wait->kind = WAIT_SIGNAL;
		return NULL;
	}
	if (!count || live_memory_read(c->calls->memory, c->arguments[0], fds, size) != size)
		return NULL;
	for (size_t i = 0; i < MIN(count, MAX_NAMED); i++)
		if (fds[i].fd >= 0)
			strbuf_printf(&text, "%s %s", text.size ? ";" : "on",
				      describe_descriptor(c, fds[i].fd,
							  count == 1 ? c->wait : &(struct wait){}));
	if (c->wait->kind == WAIT_FILE)
		c->wait->kind = WAIT_POLL;
	if (text.size && count > MAX_NAMED)
		strbuf_printf(&text, "; and %" PRIu32 " more", count - MAX_NAMED);
	return text.size ? arena_strdup(c->arena, strbuf_string(&text)) : NULL;
}

/* `wanted` is a pid as the process sees it, or 0 for any. */
static const char *name_children(const struct call *c, const int_vec *children, pid_t wanted)
{
	struct process_status status;
	AUTO_STRBUF text = {};
	size_t count = 0;

	vec_for_each(child, children) {
		if (wanted > 0 && (process_read_status(*child, &status) || status.ns_pid != wanted))
			continue;
		c->wait->owner = count ? 0 : *child;
		if (++count <= MAX_NAMED)
			strbuf_printf(&text, "%s %s", count > 1 ? "," : "",
				      process_label(c, *child));
	}
	if (count > MAX_NAMED)
		strbuf_printf(&text, " and %zu more", count - MAX_NAMED);
	return arena_printf(c->arena, "for %s%s",
			    count > 1 ? "one of its children"
			    : count   ? "its child"
				      : "a child",
			    strbuf_string(&text));
}

static const char *on_child(const struct call *c)
{
	pid_t wanted = streq(c->name, "wait4")	  ? (pid_t)c->arguments[0]
		       : c->arguments[0] == P_PID ? (pid_t)c->arguments[1]
						  : 0;

	return name_children(c, children_of(c->calls), wanted);
}

/* The caller of vfork() sleeps until its newest child calls exec() or exits. */
static const char *on_vfork(const struct call *c)
{
	uint64_t flags = streq(c->name, "vfork") ? CLONE_VFORK : c->arguments[0];
	AUTO_VEC int_vec children = {};

	if (streq(c->name, "clone3") &&
	    !live_memory_read(c->calls->memory, c->arguments[0], &flags, sizeof(flags)))
		flags = 0;
	if (!(flags & CLONE_VFORK)) {
		c->wait->kind = WAIT_SYSCALL;
		return NULL;
	}
	thread_list_children((pid_t)c->thread->tid, &children);
	if (children.count)
		vec_erase(&children, 0, children.count - 1);
	return arena_printf(c->arena, "%s to call exec() or exit", name_children(c, &children, 0));
}

static const struct {
	const char *names;
	enum wait_kind kind;
	/* Returns the words that follow the call's name, or NULL. It may change the kind. */
	const char *(*describe)(const struct call *call);
} known_calls[] = {
	{ "read readv pread* write writev pwrite* recv* send* accept* connect ioctl splice tee "
	  "fsync fdatasync syncfs sync_file_range fallocate ftruncate getdents* fstat fstatfs",
	  WAIT_FILE, on_descriptor },
	{ "open openat* creat stat lstat newfstatat statx statfs access faccessat* unlink* mkdir* "
	  "rmdir rename* readlink* chdir truncate",
	  WAIT_FILE, on_path },
	{ "flock fcntl", WAIT_FILE_LOCK, on_file_lock },
	{ "poll ppoll", WAIT_POLL, on_poll },
	{ "select pselect6 epoll_*wait* io_uring_enter io_*getevents", WAIT_POLL },
	{ "wait4 waitid", WAIT_CHILD, on_child },
	{ "vfork clone clone3", WAIT_CHILD, on_vfork },
	{ "nanosleep clock_nanosleep", WAIT_SLEEP },
	{ "pause rt_sigsuspend rt_sigtimedwait", WAIT_SIGNAL },
	{ "futex*", WAIT_FUTEX },
};

void calls_describe(struct calls *calls, struct snapshot_thread *thread)
{
	struct snapshot *snapshot = calls->snapshot;
	const char *name = snapshot->arch->is_32_bit(&thread->regs)
				   ? NULL
				   : snapshot->arch->syscall_name(thread->syscall);
	struct call c = { calls, &snapshot->arena, thread, name, thread->arguments, &thread->wait };
	const char *words = NULL;

	c.wait->kind = thread->syscall < 0 ? WAIT_KERNEL : WAIT_SYSCALL;
	array_for_each(known, known_calls) {
		if (!matches_any(name, known->names))
			continue;
		c.wait->kind = known->kind;
		words = known->describe ? known->describe(&c) : NULL;
		break;
	}
	if (name)
		c.wait->text = arena_printf(c.arena, "waits in %s()%s%s", name, words ? " " : "",
					    words ?: "");
	else if (thread->syscall >= 0)
		c.wait->text = arena_printf(c.arena, "waits in system call %d", thread->syscall);
	else
		c.wait->text =
			"waits in the kernel, in no system call: likely for a page of memory";
}
