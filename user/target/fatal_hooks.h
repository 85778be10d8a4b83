/*
 * Keeps a breakpoint on the function by which a runtime reports a fatal error (runtime/fatal.h).
 * Unlike probes, these are armed by whichever thread first sees a file in a process. That is
 * usually one that runs ahead of the process, since a program may panic in its first millisecond.
 */
#pragma once

#include "kernel/tracer.h"

struct fatal_hooks;

/* With `by_file`, a file is armed once, for every process on the host. */
struct fatal_hooks *fatal_hooks_create(struct tracer *tracer, bool by_file);
void fatal_hooks_destroy(struct fatal_hooks *hooks);
bool fatal_hooks_are_by_file(const struct fatal_hooks *hooks);

/* The file's hook, whose offset is 0 if it has none. */
struct uprobe_point fatal_hook_find(int fd);

/* Any thread may call these. */

void fatal_hooks_arm(struct fatal_hooks *hooks, pid_t pid, const struct ft_file_id *id, int fd,
		     const struct uprobe_point *point);
/* Lets go of a file that no watched process has mapped. */
void fatal_hooks_forget_file(struct fatal_hooks *hooks, const struct ft_file_id *id);
/* Lets go of the processes that are no longer watched. */
void fatal_hooks_prune(struct fatal_hooks *hooks);
