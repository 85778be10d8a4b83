/*
 * The providers whose probes are rows of a table. A row is a tracepoint, and some D over its
 * arguments. One probe can have several rows, and those on one tracepoint fire in the tables'
 * order.
 */
#pragma once

#include "drun/probes.h"
#include "drun/providers/syscall_text.h"

enum d_probe_row_use {
	D_ROW_ALWAYS,
	D_ROW_IF_PRESENT, /* not every kernel has its tracepoint */
	D_ROW_OTHERWISE,  /* only if the kernel lacks the tracepoint of the row before */
	D_ROW_WITH_CGROUP,
	D_ROW_WITHOUT_CGROUP,
	D_ROW_UNSEEN, /* it happens, but the kernel does not tell of it */
};

/* In place of a tracepoint. NULL is for a probe that is accepted, and never fires. */
#define D_ON_TIMER "timer"
#define D_ON_DELIVERY "delivery"
#define D_ON_PAGE_FAULT "page-faults"

struct d_probe_row {
	const char *name; /* PROVIDER:NAME */
	const char *tracepoint;
	struct d_hook hook;
	enum d_probe_row_use use;
	uint32_t id; /* that -i has known it by; or 0 */
};

/* Each ends with a row of zeroes. */
extern const struct d_probe_row d_process_rows[], d_io_rows[], d_network_rows[],
	d_statistics_rows[], d_lock_rows[];

#define TASK(index) "((struct task_struct *)$context(" #index "))"
#define IS_CALL(number, name) number " == $SYS_" #name
#define RETURNS_FROM(name) IS_CALL(SYSCALL_NUMBER, name)
/* sched_switch's are: whether it was preempted, the last task, the next, and the last's state. */
#define IS_ASLEEP "(!(char)$context(0) && (int)$context(3))"

/* Offers the rows of the plockstat provider, for one process or with 0 for any. */
void d_match_lock_waits(struct d_probes *probes, struct d_description *description, pid_t pid);
/* Has the page of a call's string brought in before its probes fire, if the kernel allows that. */
void d_touch_syscall_strings(struct d_probes *probes);
