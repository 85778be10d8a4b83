/*
 * What the rules have to go on: the snapshot, the stack at the fault, and what the faulting
 * instruction was doing.
 */
#pragma once

#include "diagnose/pointer_trace.h"
#include "model/report.h"

enum bad_access {
	BAD_ACCESS_NONE,
	BAD_ACCESS_READ,
	BAD_ACCESS_WRITE,
	BAD_ACCESS_JUMP, /* by a call, a jump or a return */
};

struct scene {
	struct report *report;
	const struct snapshot *snapshot;
	const struct fault *fault;
	const struct address_space *space;
	const struct stack *stack;
	struct module *const *modules; /* by file */
	struct arena *arena;
	const struct arch *arch;
	enum fault_class fault_class;

	struct function_code code;
	const struct instruction *instruction; /* NULL if it cannot be read */

	/* For a fault on an address. */
	enum bad_access bad_access;
	uint64_t address;
	bool address_recovered; /* from the instruction, since it was no page fault */
	uint8_t tag;		/* that was in the address's top byte, and that the CPU ignored */
	bool by_return;
	const struct memory_access *access; /* or NULL */
	const struct mapping *mapping;	    /* at the address, or NULL */
	/* One that the kernel did not find: it has a guard region there, or came after the fault.
	 */
	const struct mapping *hidden_mapping;
	uint64_t pointer;	   /* the address, less the offset that the code added */
	enum reg pointer_register; /* that holds exactly that, or REGISTER_NONE */
	struct pointer_trace trace;
	const char *member; /* what was accessed, such as "t->state"; or NULL */
};

void scene_init(struct scene *scene, struct report *report, const struct address_space *space,
		const struct stack *stack, struct module *const *modules);
void scene_deinit(struct scene *scene);

/* The innermost of the top frames whose function matches one of the globs, or NULL. */
const struct frame *scene_frame_named(const struct scene *scene, const char *globs);
/* The same, if the fault is in that function or in its own library's code that it called. */
const struct frame *scene_inside(const struct scene *scene, const char *globs);
/* NULL if it was not captured. */
const struct snapshot_thread *scene_thread(const struct scene *scene, uint32_t tid);
bool scene_is_in_loader(const struct scene *scene);
/* Whether a frame's code was made at run time. */
bool scene_is_generated(const struct scene *scene, const struct frame *frame);
