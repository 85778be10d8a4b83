/*
 * From a pid, a time, registers and a copy of a stack to named frames, for any process that a
 * tracer watches, whatever it has done since: exited, exec'ed, or loaded another library there.
 *
 * It becomes the reader of the tracer's lifecycle stream. Times are those of bpf_ktime_get_ns(),
 * and may be asked about in any order. It belongs to the thread that may call file_cache_module(),
 * and the places that it gives live as long as it does.
 */
#pragma once

#include "arch/host.h"
#include "model/memory.h"
#include "symbols/places.h"
#include "target/file_cache.h"

struct stack_copy {
	pid_t pid;
	uint64_t time;
	struct registers regs;
	struct memory memory;
	uint64_t first_sp; /* mm->start_stack, where a stack is known to end; or 0 */
};

struct user_stacks;

/* Call it before target_enrol(), and then user_stacks_add_process() for each that that adds. */
int user_stacks_create(struct tracer *tracer, struct file_cache *cache, struct user_stacks **stacks,
		       struct error *error);
void user_stacks_destroy(struct user_stacks *stacks);
void user_stacks_add_process(struct user_stacks *stacks, pid_t pid);

/* Call it whenever the lifecycle stream has records, so that it does not overflow. */
void user_stacks_follow(struct user_stacks *stacks);
/* How many of that stream's records have been lost, each of which may have cost frames a name. */
uint64_t user_stacks_lost(const struct user_stacks *stacks);

/* Appends the frames, at most max_frames of them. */
void user_stacks_unwind(struct user_stacks *stacks, const struct stack_copy *copy,
			size_t max_frames, struct named_stack *named);
/* The same for one address. */
const struct place *user_stacks_place(struct user_stacks *stacks, pid_t pid, uint64_t time,
				      uint64_t address);

/* A time at which the latest process with that pid was still alive. */
uint64_t user_stacks_last_moment(struct user_stacks *stacks, pid_t pid);

/* A JIT may list its code long after it ran. Call this before showing places, to name that code. */
void user_stacks_name_generated(struct user_stacks *stacks);

/* Frees what only an earlier time could need. Until then, every process is remembered. */
void user_stacks_forget(struct user_stacks *stacks, uint64_t before);

/* The table that its places are in, for those that the caller names itself, with owner 0. */
struct places *user_stacks_places(struct user_stacks *stacks);
