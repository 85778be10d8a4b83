/*
 * One record of the timeline. An event points to memory that it does not own; event_copy() makes
 * one that lives as long as an arena. Times are nanoseconds since 1970.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define COMM_SIZE 16

/* Saved crashes hold these numbers, and those of enum value_type: add only at the end. */
enum event_type {
	EVENT_READY,
	EVENT_PROBE,
	EVENT_ARMED,
	EVENT_DISARMED,
	EVENT_FORK,
	EVENT_EXEC,
	EVENT_SIGNAL,
	EVENT_EXIT,
	EVENT_LOST,
	EVENT_SUMMARY,
	EVENT_TYPES,
};

enum value_type {
	VALUE_INT,
	VALUE_UINT,
	VALUE_HEX,
	VALUE_FLOAT,
	VALUE_DOUBLE,
	VALUE_STRING,
	VALUE_TYPES,
};

struct probe_arg {
	enum value_type type;
	bool known, truncated;
	uint64_t bits;	  /* for a string, its address */
	const char *name; /* or NULL */
	const char *text;
	size_t size;
};

/* Unless `known`, the kernel itself sent the signal. pid is 0 outside our PID namespace. */
struct sender {
	bool known;
	uint32_t pid;
	char comm[COMM_SIZE];
	int code; /* the signal's; SI_USER, which is 0, only if `known` */
	bool has_uid, argv_truncated;
	uint32_t uid;
	const char *exe, *cgroup; /* these and argv may be NULL */
	const char **argv;
	size_t argc;
};

/* The times that a process ran a file before its probes were armed. */
struct arming_gaps {
	const char *module;
	uint64_t count, nanoseconds;
	bool cannot_prearm; /* as it is linked */
};

typedef VEC(struct arming_gaps) arming_gaps_vec;

struct totals {
	uint64_t probes, lost, crashes, recovered_faults;
	arming_gaps_vec gaps; /* for each file that had any, the most first */
};

struct event {
	enum event_type type;
	uint64_t time;
	uint32_t pid, tid; /* 0 if it is about no process */
	char comm[COMM_SIZE];

	const char *provider, *name; /* probe */
	struct probe_arg *args;
	size_t arg_count;

	const char *path;     /* armed, disarmed: the module; exec: the program */
	const char **strings; /* armed, disarmed: the probes; exec: the arguments */
	size_t string_count;
	bool truncated;
	const char *detail; /* ready: the target; armed, disarmed: the reason; lost: the stream */

	uint32_t parent;	     /* fork */
	int signal;		     /* signal, exit */
	int status;		     /* exit, if signal is 0; a SIGCHLD: the child's */
	struct sender sender;	     /* signal, exit */
	bool ignored;		     /* signal */
	uint64_t count;		     /* lost */
	const struct totals *totals; /* summary; not copied */
};

typedef VEC(struct event) event_vec;

struct event event_copy(const struct event *event, struct arena *arena);
const char *event_type_name(enum event_type type);
double probe_arg_float(const struct probe_arg *arg);
/* For vec_sort(). */
int event_compare_time(const void *a, const void *b);
/* Who last sent a signal by a given time, among events that are in order. */
struct sender events_sender(const event_vec *events, int signal, uint64_t time);

/* An event that owns its memory. */
struct kept_event {
	struct event event;
	struct arena arena;
};

typedef VEC(struct kept_event) kept_event_vec;

void kept_events_add(kept_event_vec *events, const struct event *event);
void kept_events_drop_oldest(kept_event_vec *events, size_t count);
void kept_events_deinit(kept_event_vec *events);

/* Copies a name that may fill its array, and ends it with a NUL. */
static inline void comm_copy(char to[COMM_SIZE], const char from[COMM_SIZE])
{
	memcpy(to, from, COMM_SIZE - 1);
	to[COMM_SIZE - 1] = '\0';
}
