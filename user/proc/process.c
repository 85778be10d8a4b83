#include "proc/process.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define MAX_MOVED_SEGMENTS 4
#define FIRST_PID_NAMESPACE 0xeffffffcU /* PROC_PID_INIT_INO, a fixed inode number */
#define MAX_PROC_FILE_SIZE (256 << 20)
#define DELETED " (deleted)"

/* Fields of /proc/PID/stat, counted from the state, which follows the name. */
enum {
	STAT_PARENT = 1,
	STAT_FLAGS = 6,
	STAT_START_TIME = 19,
	STAT_FIELDS,
};

struct task_stat {
	char comm[16];
	uint64_t field[STAT_FIELDS];
};

/* Such a failure says nothing of whether a process is there. */
static bool is_out_of_resources(int code)
{
	return code == EMFILE || code == ENFILE || code == ENOMEM;
}

static int read_stat(pid_t tid, struct task_stat *stat)
{
	AUTO_STRBUF text = {};
	int result = file_read(&text, MAX_PROC_FILE_SIZE, "/proc/%d/task/%d/stat", tid, tid);
	char *open = strchr(strbuf_string(&text), '('), *at = strrchr(text.data, ')');

	if (is_out_of_resources(-result))
		return result;
	if (result || !open || !at || strlen(at) < 4)
		return -ESRCH;
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(at - open - 1), open + 1);
	at += 3;
	for (int i = 1; i < STAT_FIELDS; i++)
		stat->field[i] = strtoull(at, &at, 10);
	return 0;
}

int proc_check_mounted(struct error *error)
{
	AUTO_STRBUF self = {};

	if (!file_read_link(&self, "/proc/self") &&
	    strtol(strbuf_string(&self), NULL, 10) == getpid())
		return 0;
	error_set(error, ENOENT, "/proc is not mounted for this PID namespace");
	error_hint(error, "mount it with: mount -t proc proc /proc (or use unshare --mount-proc)");
	return -ENOENT;
}

bool proc_sees_whole_host(void)
{
	struct stat namespace;

	/* A kernel without PID namespaces has no such file. */
	return stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == FIRST_PID_NAMESPACE;
}

static void list_numbers(const char *path, int_vec *numbers)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));) {
		if (isdigit((unsigned char)entry->d_name[0]))
			vec_push(numbers, (int)strtol(entry->d_name, NULL, 10));
	}
	closedir(directory);
}

void process_list_all(int_vec *pids)
{
	list_numbers("/proc", pids);
}

void process_list_threads(pid_t pid, int_vec *threads)
{
	AUTO_FREE char *path = must_printf("/proc/%d/task", pid);

	list_numbers(path, threads);
}

void process_list_descriptors(pid_t pid, int_vec *fds)
{
	AUTO_FREE char *path = must_printf("/proc/%d/fd", pid);

	list_numbers(path, fds);
}

void thread_list_children(pid_t tid, int_vec *children)
{
	AUTO_STRBUF text = {};
	pid_t pid;

	file_read(&text, MAX_PROC_FILE_SIZE, "/proc/%d/task/%d/children", tid, tid);
	for (char *at = strbuf_string(&text); (pid = (pid_t)strtol(at, &at, 10));)
		vec_push(children, pid);
}

/* For a kernel without CONFIG_PROC_CHILDREN. */
static void search_for_children(pid_t pid, int_vec *children)
{
	AUTO_VEC int_vec all = {};
	struct task_stat stat;

	process_list_all(&all);
	vec_for_each(other, &all)
		if (!read_stat(*other, &stat) && stat.field[STAT_PARENT] == (uint64_t)pid)
			vec_push(children, *other);
}

void process_list_children(pid_t pid, int_vec *children)
{
	AUTO_VEC int_vec threads = {};

	if (access("/proc/thread-self/children", F_OK))
		return search_for_children(pid, children);
	process_list_threads(pid, &threads);
	vec_for_each(tid, &threads)
		thread_list_children(*tid, children);
}

bool process_has_ended(pid_t pid, int wait_ms)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);

	if (pidfd < 0)
		return errno == ESRCH || errno == ENOENT || errno == EINVAL;
	return poll(&(struct pollfd){ pidfd, POLLIN }, 1, wait_ms) > 0;
}

bool thread_is_live(pid_t tid)
{
	struct task_stat stat;
	int result = read_stat(tid, &stat);

	return result ? result != -ESRCH : !(stat.field[STAT_FLAGS] & PF_EXITING);
}

pid_t process_live_thread(pid_t pid)
{
	AUTO_VEC int_vec threads = {};

	if (thread_is_live(pid))
		return pid;
	process_list_threads(pid, &threads);
	vec_for_each(tid, &threads)
		if (thread_is_live(*tid))
			return *tid;
	return 0;
}

int process_read_status(pid_t id, struct process_status *status)
{
	AUTO_STRBUF text = {};
	struct task_stat stat;
	const char *line;
	char *at;
	int result = file_read(&text, MAX_PROC_FILE_SIZE, "/proc/%d/status", id);

	if (result)
		return is_out_of_resources(-result) ? result : -ESRCH;
	line = strstr(strbuf_string(&text), "\nTgid:");
	status->pid = line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
	result = read_stat(status->pid, &stat);
	if (result)
		return result;
	status->parent = (pid_t)stat.field[STAT_PARENT];
	status->start_ticks = stat.field[STAT_START_TIME];
	line = strstr(text.data, "\nUid:");
	status->uid = line ? (uid_t)strtoul(line + strlen("\nUid:"), NULL, 10) : 0;
	status->ns_pid = status->pid;
	at = strstr(text.data, "\nNStgid:");
	for (at = at ? strchr(at, ':') + 1 : NULL; at && *at == '\t';)
		status->ns_pid = (pid_t)strtol(at + 1, &at, 10);
	status->kernel_thread = stat.field[STAT_FLAGS] & PF_KTHREAD;
	status->dead = (stat.field[STAT_FLAGS] & PF_EXITING) && !process_live_thread(status->pid);
	memcpy(status->comm, stat.comm, sizeof(status->comm));
	return 0;
}

int process_find(pid_t id, struct process_status *status, struct error *error)
{
	int result = process_read_status(id, status);

	if (result && result != -ESRCH)
		return error_set_errno(error, -result, "cannot look up pid %d", id);
	if (result)
		error_set(error, ESRCH, "no such process: pid %d", id);
	else if (status->dead)
		error_set(
			error, ESRCH,
			"pid %d (%s) has already exited: it is a zombie until pid %d waits for it",
			id, status->comm, status->parent);
	else if (status->kernel_thread)
		error_set(error, ESRCH, "pid %d (%s) is a kernel thread", id, status->comm);
	else
		return 0;
	error_hint(error, "find the process with: pgrep -a NAME");
	return -ESRCH;
}

static void drop_deleted_mark(char *path)
{
	size_t length = strlen(path);

	if (length > strlen(DELETED) && streq(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
}

/* start-end rwxp offset major:minor inode path */
static bool parse_mapping(char *at, struct file_mapping *mapping)
{
	size_t length;

	mapping->start = strtoull(at, &at, 16);
	if (*at != '-')
		return false;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	mapping->writable = at[2] == 'w';
	mapping->executable = at[3] == 'x';
	mapping->offset = strtoull(at + 5, &at, 16);
	mapping->device = strtoull(at, &at, 16) << 32;
	mapping->device |= strtoull(at + (*at == ':'), &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	length = strlen(at);
	drop_deleted_mark(at);
	mapping->deleted = strlen(at) < length;
	mapping->path = at;
	return true;
}

static int read_mappings(pid_t tid, bool all, struct arena *arena, file_mapping_vec *mappings)
{
	AUTO_STRBUF text = {};
	int result = file_read(&text, MAX_PROC_FILE_SIZE, "/proc/%d/maps", tid);
	char *rest = strbuf_string(&text);

	for (char *line; !result && (line = strsep(&rest, "\n"));) {
		struct file_mapping mapping;

		if (parse_mapping(line, &mapping) &&
		    (all || (mapping.inode && mapping.path[0] == '/'))) {
			mapping.path = arena_strdup(arena, mapping.path);
			vec_push(mappings, mapping);
		}
	}
	return result;
}

int process_read_mappings(pid_t tid, struct arena *arena, file_mapping_vec *mappings)
{
	return read_mappings(tid, false, arena, mappings);
}

int process_read_all_mappings(pid_t tid, struct arena *arena, file_mapping_vec *mappings)
{
	return read_mappings(tid, true, arena, mappings);
}

static bool of_one_file(const struct file_mapping *a, const struct file_mapping *b)
{
	return a->inode && a->inode == b->inode && a->device == b->device;
}

const struct file_mapping *mapping_anchor(const file_mapping_vec *all,
					  const struct file_mapping *code)
{
	const struct file_mapping *end = all->items + all->count;

	/* Huge pages are anonymous, or in a file that is deleted at once. */
	if (!code->executable || (code->inode && !code->deleted))
		return NULL;
	for (const struct file_mapping *next = code + 1;
	     next < end && next <= code + MAX_MOVED_SEGMENTS && !of_one_file(code, next); next++) {
		/* One from the file's start is likelier to begin the next library. */
		if (next->inode &&
		    (next->offset || (code > all->items && of_one_file(code - 1, next))))
			return next;
		if (next->inode && !next->deleted)
			break;
	}
	return NULL;
}

int process_locate_mapping(pid_t tid, const struct file_mapping *mapping)
{
	AUTO_FREE char *path = must_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
					   mapping->start, mapping->end);

	return file_locate_in_root(-1, path);
}

int process_locate_mapping_or_path(pid_t tid, const struct file_mapping *mapping)
{
	AUTO_FREE char *root_path = must_printf("/proc/%d/root", tid);
	AUTO_CLOSE int fd = process_locate_mapping(tid, mapping);
	AUTO_CLOSE int root = fd < 0 ? file_locate_in_root(-1, root_path) : -1;
	struct stat status;

	if (fd >= 0)
		return take_fd(&fd);
	fd = root < 0 ? root : file_locate_in_root(root, mapping->path);
	if (fd < 0)
		return fd;
	return !fstat(fd, &status) && status.st_ino == mapping->inode ? take_fd(&fd) : -ESTALE;
}

const char *process_read_exe(pid_t tid, struct arena *arena)
{
	AUTO_STRBUF path = {};

	if (file_read_link(&path, "/proc/%d/exe", tid))
		return NULL;
	drop_deleted_mark(strbuf_string(&path));
	return arena_strdup(arena, path.data);
}

bool process_is_closed_to_us(pid_t pid)
{
	AUTO_STRBUF path = {};

	return file_read_link(&path, "/proc/%d/exe", pid) == -EACCES;
}

void argv_split(const char *text, size_t size, struct arena *arena, string_vec *argv)
{
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(text + at, size - at);
		vec_push(argv, arena_copy(arena, text + at, length));
	}
}

void argv_split_title(const char *text, size_t size, struct arena *arena, string_vec *argv)
{
	size_t end = size;

	while (end && !text[end - 1])
		end--;
	argv_split(text, size - end > 4 ? end : size, arena, argv);
}

void process_read_argv(pid_t tid, struct arena *arena, string_vec *argv)
{
	AUTO_STRBUF text = {};

	if (!file_read(&text, MAX_PROC_FILE_SIZE, "/proc/%d/cmdline", tid))
		argv_split_title(text.data, text.size, arena, argv);
}

uint64_t process_start_time(pid_t pid)
{
	struct task_stat stat = {};

	if (read_stat(pid, &stat))
		return 0;
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
	       stat.field[STAT_START_TIME] * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}
