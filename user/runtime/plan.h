/*
 * Writes a capture plan (include/capture_plan.h), which the kernel runs on a thread as it dies or
 *is sampled. A plan has to keep all that the runtime's read_frames() will read. It need not check
 * pointers or bound its loops: a bad address reads as 0, and the walker bounds the whole.
 *
 * A runtime numbers its own registers from FT_PLAN_FREE on, and its labels from 0. A plan ends
 * after its last step. This one keeps a chain of frame pointers, with the word before each:
 *
 *	plan_label(plan, NEXT);
 *	plan_keep(plan, FT_PLAN_FP, -8, 24);
 *	plan_load(plan, FT_PLAN_FP, FT_PLAN_FP, 0);
 *	plan_if_not_zero(plan, FT_PLAN_FP, NEXT);
 */
#pragma once

#include "capture_plan.h"

#include "runtime/arch.h"

#define MAX_PLAN_LABELS 64
/* The functions here overwrite this register. */
#define PLAN_SCRATCH (FT_PLAN_REGISTERS - 1)

/* Empty when zeroed. */
struct plan {
	struct ft_plan code;
	size_t count, new_labels;
	uint16_t labels[MAX_PLAN_LABELS];
};

void plan_add_step(struct plan *plan, struct ft_plan_step step);
/* Names the next step. */
void plan_label(struct plan *plan, int label);
/* A label for a part of a plan that is written more than once. These count down from the last. */
int plan_new_label(struct plan *plan);
/* Keeps the text of (the register) `size` bytes at `base`, and marks its end. */
void plan_keep_text(struct plan *plan, int base, int size);
/* Has FT_PLAN_CHOSEN start as one of the thread's registers. */
void plan_choose_register(struct plan *plan, const struct runtime_arch *arch, enum reg reg);
/* Strips the signature from a return address, on a CPU that may have put one there. */
void plan_unsign(struct plan *plan, const struct runtime_arch *arch, int address);
/* Turns labels into steps' numbers. */
void plan_finish(struct plan *plan);

/* to = a OPERATION (b + number). Either register may be FT_PLAN_ZERO. */
static inline void plan_compute(struct plan *plan, int to, int a, enum ft_plan_operation operation,
				int b, int64_t number)
{
	plan_add_step(plan, (struct ft_plan_step){ operation, to, a, b, .number = number });
}

/* to = from + number */
static inline void plan_add(struct plan *plan, int to, int from, int64_t number)
{
	plan_compute(plan, to, from, FT_PLAN_ADD, FT_PLAN_ZERO, number);
}

static inline void plan_and(struct plan *plan, int to, int from, int64_t mask)
{
	plan_compute(plan, to, from, FT_PLAN_AND, FT_PLAN_ZERO, mask);
}

static inline void plan_multiply(struct plan *plan, int to, int from, int64_t number)
{
	plan_compute(plan, to, from, FT_PLAN_MULTIPLY, FT_PLAN_ZERO, number);
}

static inline void plan_shift_right(struct plan *plan, int to, int from, int64_t bits)
{
	plan_compute(plan, to, from, FT_PLAN_SHIFT_RIGHT, FT_PLAN_ZERO, bits);
}

/* to = array + index * size + offset, where the first three are registers. */
static inline void plan_element(struct plan *plan, int to, int array, int index, int64_t size,
				int64_t offset)
{
	plan_multiply(plan, PLAN_SCRATCH, index, size);
	plan_compute(plan, to, array, FT_PLAN_ADD, PLAN_SCRATCH, offset);
}

/* to = the unsigned number of `size` bytes at base + offset, which are kept. */
static inline void plan_load_sized(struct plan *plan, int to, int base, int64_t offset, size_t size)
{
	plan_add_step(plan,
		      (struct ft_plan_step){ FT_PLAN_LOAD, to, base, FT_PLAN_ZERO, size, offset });
}

static inline void plan_load(struct plan *plan, int to, int base, int64_t offset)
{
	plan_load_sized(plan, to, base, offset, sizeof(uint64_t));
}

/* As plan_load(), for a word that read_frames() will not need, or that is in the stack. */
static inline void plan_peek(struct plan *plan, int to, int base, int64_t offset)
{
	plan_add_step(plan, (struct ft_plan_step){ FT_PLAN_PEEK, to, base, FT_PLAN_ZERO,
						   sizeof(uint64_t), offset });
}

/* Keeps (the register `size`) + extra bytes at (the register `base`), but at most `limit`. */
static inline void plan_keep_counted(struct plan *plan, int base, int size, int64_t extra,
				     uint32_t limit)
{
	plan_add_step(plan, (struct ft_plan_step){ FT_PLAN_KEEP, 0, base, size, limit, extra });
}

/* Keeps `size` bytes at base + offset. */
static inline void plan_keep(struct plan *plan, int base, int64_t offset, uint32_t size)
{
	if (offset)
		plan_add(plan, PLAN_SCRATCH, base, offset);
	plan_keep_counted(plan, offset ? PLAN_SCRATCH : base, FT_PLAN_ZERO, size, size);
}

/*
 * The daemon takes crashes for one bug if their native stacks and their marks are equal. So mark
 * what tells frames apart and is the same in each run, such as lines and names; never an address.
 */
static inline void plan_mark(struct plan *plan, int value)
{
	plan_compute(plan, FT_PLAN_ZERO, value, FT_PLAN_MARK, FT_PLAN_ZERO, 0);
}

/* Goes to the label if a TEST (b + number), where the test is an FT_PLAN_IF_. */
static inline void plan_if(struct plan *plan, int a, enum ft_plan_operation test, int b,
			   int64_t number, int label)
{
	plan_add_step(plan, (struct ft_plan_step){ test, 0, a, b, label, number });
}

static inline void plan_if_zero(struct plan *plan, int value, int label)
{
	plan_if(plan, value, FT_PLAN_IF_EQUAL, FT_PLAN_ZERO, 0, label);
}

static inline void plan_if_not_zero(struct plan *plan, int value, int label)
{
	plan_if(plan, value, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, 0, label);
}

/* Goes to the label if the register has none of the mask's bits. */
static inline void plan_if_none_of(struct plan *plan, int value, int64_t mask, int label)
{
	plan_and(plan, PLAN_SCRATCH, value, mask);
	plan_if_zero(plan, PLAN_SCRATCH, label);
}

static inline void plan_go_to(struct plan *plan, int label)
{
	plan_if_zero(plan, FT_PLAN_ZERO, label);
}

/*
 * A pthread_t is the address of the thread's control block. The thread pointer is that address, or
 * on some CPUs the block's end.
 */
#define MAX_THREAD_BLOCK_SIZE 4096

static inline bool is_same_thread(uint64_t pthread, uint64_t thread_pointer)
{
	return thread_pointer - pthread < MAX_THREAD_BLOCK_SIZE;
}

/*
 * Search a list of threads with plan_peek(), and then tell script_thread_found() the result, which
 * may be 0. `list` has any address that the decoder knows too.
 */
static inline void plan_found(struct plan *plan, int found, int list)
{
	plan_compute(plan, FT_PLAN_ZERO, found, FT_PLAN_FOUND, list, 0);
}

/* Goes to the label if the register has the pthread_t of the thread that the plan runs on. */
static inline void plan_if_this_thread(struct plan *plan, int pthread, int label)
{
	plan_compute(plan, PLAN_SCRATCH, FT_PLAN_TLS, FT_PLAN_SUBTRACT, pthread, 0);
	plan_if(plan, PLAN_SCRATCH, FT_PLAN_IF_BELOW, FT_PLAN_ZERO, MAX_THREAD_BLOCK_SIZE, label);
}

/* Goes to the label unless script_thread_has_in_stack() would hold for the register. */
static inline void plan_unless_in_stack(struct plan *plan, int address, int label)
{
	int ours = plan_new_label(plan);

	plan_if(plan, address, FT_PLAN_IF_BELOW, FT_PLAN_SP, 0, label);
	plan_if(plan, FT_PLAN_TLS, FT_PLAN_IF_BELOW, FT_PLAN_SP, 0, ours);
	plan_if(plan, FT_PLAN_TLS, FT_PLAN_IF_BELOW, address, 0, label);
	plan_label(plan, ours);
}
