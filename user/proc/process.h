/* What /proc says about a live process. The functions that return int give 0 or -errno. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct process_status {
	uint64_t start_ticks; /* tells apart processes that had the same pid */
	pid_t pid;
	pid_t parent;
	uid_t uid;
	pid_t ns_pid; /* the one that it sees as its own */
	bool kernel_thread;
	bool dead; /* no thread is left */
	char comm[16];
};

/* Fails unless /proc shows our own PID namespace, in which the user's pids are given. */
int proc_check_mounted(struct error *error);
/* Whether ours is the first PID namespace, the only one that has every process. */
bool proc_sees_whole_host(void);

/* id may be that of any thread. */
int process_read_status(pid_t id, struct process_status *status);
/* As that, for a pid that the user gave, with an error for the user. */
int process_find(pid_t id, struct process_status *status, struct error *error);

/* Whether every thread has got to the very end of its exit, or does within wait_ms. */
bool process_has_ended(pid_t pid, int wait_ms);

void process_list_all(int_vec *pids);
void process_list_threads(pid_t pid, int_vec *threads);
void process_list_children(pid_t pid, int_vec *children);
/* Oldest first. */
void thread_list_children(pid_t tid, int_vec *children);
void process_list_descriptors(pid_t pid, int_vec *fds);

/* Whether we lack the permission to look at its files and memory. */
bool process_is_closed_to_us(pid_t pid);
bool thread_is_live(pid_t tid);
/* A thread that has not exited, or 0. Once the main one has, /proc/PID shows no maps or files. */
pid_t process_live_thread(pid_t pid);

/* The mappings of files. */
struct file_mapping {
	uint64_t start, end, offset;
	uint64_t device, inode;
	bool writable, executable, deleted;
	const char *path; /* without " (deleted)" */
};

typedef VEC(struct file_mapping) file_mapping_vec;

int process_read_mappings(pid_t tid, struct arena *arena, file_mapping_vec *mappings);
/* The same with the anonymous ones, whose inode is 0. */
int process_read_all_mappings(pid_t tid, struct arena *arena, file_mapping_vec *mappings);

/*
 * If some code may have been moved out of a file's mapping, the next mapping that is still that
 * file's; or NULL. Only the file's segments can confirm it: see layout_bias_of_moved().
 */
const struct file_mapping *mapping_anchor(const file_mapping_vec *all,
					  const struct file_mapping *code);

/* Opens a mapped file with O_PATH, even one that was deleted. Returns a descriptor or -errno. */
int process_locate_mapping(pid_t tid, const struct file_mapping *mapping);
/* The same. Without the privilege for that, it opens the path, if that is still the same file. */
int process_locate_mapping_or_path(pid_t tid, const struct file_mapping *mapping);

/* NULL if unknown. */
const char *process_read_exe(pid_t tid, struct arena *arena);
void process_read_argv(pid_t tid, struct arena *arena, string_vec *argv);

/* Splits arguments that each end in a NUL. */
void argv_split(const char *text, size_t size, struct arena *arena, string_vec *argv);
/* The same for a process that may have set its title, and padded that with NULs. */
void argv_split_title(const char *text, size_t size, struct arena *arena, string_vec *argv);

/* When the process started, in nanoseconds since 1970; or 0. */
uint64_t process_start_time(pid_t pid);
