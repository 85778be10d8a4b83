/* What engine.c, which follows the processes, shares with links.c, which attaches to them. */
#pragma once

#include "usdt/engine.h"

struct link {
	int fd;
	const struct usdt_probe *probe; /* NULL for a multi link, which has them all */
};

typedef VEC(struct link) link_vec;

/* A file in a process. */
struct attachment {
	struct usdt_file *file;
	link_vec links;
	bool mapped;   /* in the current image; a link outlives an exec, ready for the next time */
	bool expected; /* by the image that a launched command is about to exec */
	bool stale;    /* the links are not what is wanted */
	bool announced;
	const char *reason;
	uint64_t unarmed_since; /* when the process began to run the file unarmed, or 0 */

	/* For a file with an aliased semaphore, which cannot be armed until it is relocated. */
	int hold_link; /* makes the process wait at the file's start; or -1 */
	bool awaits_exec, relocated;
	bool without_semaphores; /* the links do not ask for them */
	bool wrong_semaphores;	 /* the links outlived an exec, and raised the wrong copy */
	uint64_t waiting_since;
};

struct process {
	pid_t pid;
	pid_t anchor; /* the thread that the links go through */
	VEC(struct attachment) attachments;
};

struct usdt_engine {
	struct usdt_selection selection;
	struct tracer *tracer;
	struct usdt_programs programs;
	bool other_programs; /* than the tracer's, which alone can tell a hit that two links report
			      */
	usdt_report_fn *report;
	void *context;
	struct closer *closer;
	struct map processes;
	int_vec dirty;
	int_vec new_children; /* since the last sync */
	link_vec ended_links; /* of processes that have exited */
	uint64_t time, fork_time;
	int event_type;
	size_t event_count;
	uint32_t generation;
};

/* links.c */

/* Replaces the links. Returns 0, -EAGAIN to be called again, or another -errno with *why set. */
int links_attach(struct usdt_engine *engine, const struct process *process,
		 struct attachment *attachment, const char **why);
/* Makes hold_link, if it can. */
void links_attach_hold(struct usdt_engine *engine, pid_t pid, struct attachment *attachment);
void links_close_one(struct usdt_engine *engine, const struct link *link);
void links_close(struct usdt_engine *engine, link_vec *links);
