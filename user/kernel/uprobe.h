/*
 * Attaches a program to places in a file. Each function returns a descriptor or -errno. The kernel
 * removes the breakpoints and lowers the semaphores when it closes, however we end.
 */
#pragma once

#include <sys/types.h>

#include "base/base.h"

struct uprobe_point {
	uint64_t offset;
	uint64_t semaphore_offset; /* or 0 */
	uint64_t cookie;
};

/* One link for all points. pid is a process whose main thread is alive, or 0 for all. */
int uprobe_attach_multi(int program, const char *path, pid_t pid, const struct uprobe_point *points,
			size_t count);

/* One perf event, which serves tid's whole process until that thread exits. 0 means all. */
int uprobe_attach_event(int program, int event_type, const char *path, pid_t tid,
			const struct uprobe_point *point);
