/* What the user asked to watch, and the processes that it has at the start. */
#pragma once

#include "base/strbuf.h"
#include "kernel/tracer.h"
#include "proc/cgroup.h"
#include "proc/command.h"

/* Exactly one of pids, cgroups, all and command.argv is set. */
struct target_options {
	int_vec pids;
	string_vec cgroups;
	bool all;
	struct command_options command;
};

struct target {
	enum ft_scope scope;
	int_vec pids;
	VEC(uint64_t) start_ticks; /* of each of those, if they were looked up */
	VEC(struct cgroup) cgroups;
	struct command command;
	struct strbuf description;
};

/* Checks the target, and prepares its command. Deinitialise it even on failure. */
int target_init(struct target *target, const struct target_options *options, struct error *error);
void target_deinit(struct target *target);

/* Puts the target's present processes in the kernel's table, and appends those that were new. */
int target_enrol(const struct target *target, struct tracer *tracer, int_vec *added,
		 struct error *error);

/* Whether nothing more can come of it. A command's own end is known from command_reap(). */
bool target_is_gone(const struct target *target, const struct tracer *tracer);
