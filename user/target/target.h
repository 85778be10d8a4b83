/* What the user asked to watch, and the processes that it has at the start. */
#pragma once

#include "base/strbuf.h"
#include "kernel/tracer.h"
#include "proc/cgroup.h"
#include "proc/command.h"
#include "proc/process.h"

/* Exactly one of pids, cgroups, all and command.argv is set. */
struct target_options {
	int_vec pids;
	string_vec cgroups;
	bool all;
	struct command_options command;
};

struct target_process {
	pid_t pid;
	uint64_t start_ticks; /* 0 stands for whichever process has the pid */
};

struct target {
	enum ft_scope scope;
	VEC(struct target_process) processes;
	VEC(struct cgroup) cgroups;
	struct command command;
	struct strbuf description;
};

/* Checks the target, and prepares its command. Deinitialise it even on failure. */
int target_init(struct target *target, const struct target_options *options, struct error *error);
void target_deinit(struct target *target);

/* As process_read_status(), but a process whose pid has passed to another is -ESRCH too. */
int target_process_read_status(struct target_process process, struct process_status *status);
/* The process as the user gave it, or else whichever has the pid. */
struct target_process target_process_of(const struct target *target, pid_t pid);

/* Puts the target's present processes in the kernel's table, and appends those that were new. */
int target_enrol(const struct target *target, struct tracer *tracer, int_vec *added,
		 struct error *error);

/* Whether nothing more can come of it. A command's own end is known from command_reap(). */
bool target_is_gone(const struct target *target, const struct tracer *tracer);
