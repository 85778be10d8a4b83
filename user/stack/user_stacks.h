/*
 * The stack pipeline for samples and D: from a pid, a time and a copy of a stack to named frames,
 * for any watched process, whatever it has done since. Times are those of the kernel's records, and
 * may be asked about in any order. It belongs to the main thread.
 */
#pragma once

#include "stack/routes.h"
#include "stacks.h"
#include "symbols/symbolize.h"
#include "target/processes.h"

/* The places that it gives live as long as it does. It must not move. */
struct user_stacks {
	struct processes *processes;
	struct arena arena;
	struct symbolizer symbolizer;
	struct module *vdso;
	struct map notes; /* its values say which interpreters gave no frames, and why */
	uint64_t serials;
	uint64_t *known_places; /* a profile sets it: see runtime/memo.h */
	bool keeps_routes;	/* D sets it, since a probe's stacks repeat exactly */
	struct routes routes;
	uint64_t layouts; /* made so far */
};

/* The table has to be one that keeps the past: see target/process_history.h. */
void user_stacks_init(struct user_stacks *stacks, struct processes *processes);
/* Also empties that table. It may be given a zeroed structure. */
void user_stacks_deinit(struct user_stacks *stacks);

/* Appends at most max_frames frames. size is that of the copy with its pieces. */
void user_stacks_unwind(struct user_stacks *stacks, pid_t pid, uint64_t time,
			const struct ft_stack *copy, size_t size, size_t max_frames,
			bool with_scripts, struct named_stack *named);
/* The same for one address. A time of 0 is the last moment that the process was alive. */
const struct place *user_stacks_place(struct user_stacks *stacks, pid_t pid, uint64_t time,
				      uint64_t address);

/* A JIT may list its code long after it ran. Call this before showing places, to name that code. */
void user_stacks_name_generated(struct user_stacks *stacks);
