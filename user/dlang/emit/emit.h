/*
 * From nodes to instructions. An expression leaves its value in R0, may overwrite R1 to R5, and
 * keeps what it needs in temporaries in the frame.
 *
 * Two things make any D script acceptable to the verifier. Values live in a map, whose contents it
 * does not track, so it need not explore each path apart. And a D pointer is a plain number: reads
 * go through a helper, and a write is first checked to lie in the script's own memory.
 */
#pragma once

#include "dlang/emit/assembler.h"
#include "dlang/node.h"

#define WORD sizeof(uint64_t)
#define IN_FRAME(member) offsetof(struct d_frame, member)
#define IN_GLOBALS(member) offsetof(struct d_globals, member)

/* An access this near to the scratch memory is taken for one that has overrun it. */
#define SCRATCH_GUARD 64

struct d_routine_call {
	size_t position;
	const char *name; /* NULL for the ERROR clauses */
};

struct d_emitter {
	struct d_compiler *compiler;
	struct d_script *script;
	struct d_assembler assembler;
	VEC(struct d_routine_call) calls;
	struct d_routines *routines;

	/* Where the parts of the globals and of a frame begin. */
	uint32_t speculations, zeroes, variables;
	uint32_t work, locals, scratch, record, temporaries;
	uint32_t buffer_size, frame_size;
	struct d_slots threads;

	const struct d_hook *probe_hook, *error_hook;
	const struct d_hook *hook; /* one of those two */
	bool may_sleep;
	uint32_t epochs; /* the most that one firing can end */
	int64_t cost;	 /* of the hook's helpers so far, beyond that of their instructions */
	uint32_t next_temporary;
	uint32_t old_value; /* the temporary that has it */
	uint32_t recorded;  /* the temporary that says whether any action has run */
	d_label on_fault, on_skip;
	size_t last_relay;
	int line;
	size_t work_done; /* nodes, for this hook */
};

/* Faster code is longer, and a program's length is limited. So only its start is made fast. */
static inline bool d_favours_speed(const struct d_emitter *e)
{
	return e->assembler.code.count < 4096;
}

/* expression.c */

void d_emit(struct d_emitter *e, const struct d_node *node);
/* Goes to the label if the node's truth is `when`. */
void d_emit_branch(struct d_emitter *e, const struct d_node *node, bool when, d_label label);
/* Evaluates into a new temporary, and returns that. */
uint32_t d_emit_to_temporary(struct d_emitter *e, const struct d_node *node);
/* Extends the low `bits` of a register. */
void d_emit_extend(struct d_emitter *e, int reg, uint32_t bits, bool is_signed);
uint32_t d_temporary(struct d_emitter *e, uint32_t size);
/* Aborts the clause, unless `reg test value` holds. The fault is about what is in `about`. */
void d_emit_require(struct d_emitter *e, int reg, int test, int32_t value, enum d_fault fault,
		    int about);
/* With D_FAULT_NONE, the kind is in R0. */
void d_emit_fault(struct d_emitter *e, enum d_fault fault, int about);
void d_emit_drop(struct d_emitter *e, enum d_drop kind);

/* memory.c */

/* Sets `to` to base + offset, as a number. */
void d_emit_address(struct d_emitter *e, int to, int base, uint32_t offset);
void d_emit_zero(struct d_emitter *e, uint32_t offset, uint32_t size);
/* Copies a program's registers from the struct pt_regs that `from` points to, into the frame. */
void d_emit_registers(struct d_emitter *e, uint32_t offset, int from);
/* Copies to R1 from the address that a temporary holds. */
void d_emit_copy(struct d_emitter *e, uint32_t source, uint32_t size, bool is_string);
/* Faults if R0 is near the scratch memory but not `size` bytes that have been allocated. */
void d_emit_scratch_check(struct d_emitter *e, uint32_t size);
/* Turns the address in R0 into a pointer in R1, or faults if it is not the script's to write. */
void d_emit_writable(struct d_emitter *e, uint32_t size);
/* Evaluates each value into its place after `start`. A key has zeroes where its string ends. */
void d_emit_values(struct d_emitter *e, const struct d_values *values, uint32_t start, bool as_key);
/* Sets R1 and R2 for a helper. The key is in a temporary. */
void d_emit_map_and_key(struct d_emitter *e, uint32_t map, uint32_t key);
void d_emit_lookup(struct d_emitter *e, uint32_t map, uint32_t key);
/* The same, with an entry of zeroes made if need be; if the map is full, goes to the label. */
void d_emit_lookup_or_add(struct d_emitter *e, uint32_t map, uint32_t key, d_label full);

/* slots.c */

/* Adds them to the globals. */
void d_lay_out_slots(struct d_emitter *e);
/* Sets R_SITE, or goes to the label if the script has no such site. */
void d_emit_find_site(struct d_emitter *e, d_label none);
/* Goes to the label, with a pointer to the value in R0, if the key in that temporary has a slot. */
void d_emit_aggregation_slot(struct d_emitter *e, const struct d_aggregation *aggregation,
			     uint32_t key, d_label found);
/* Points R0 that far into the slot of the thread whose key is in a temporary, if it has one. */
void d_emit_thread_slot(struct d_emitter *e, uint32_t thread, uint32_t offset, d_label elsewhere);

/* scratch.c */
int32_t d_scratch_size(const struct d_emitter *e);
/* For the start of each clause. */
void d_emit_scratch_reset(struct d_emitter *e);

/* place.c */

void d_emit_read(struct d_emitter *e, const struct d_node *place);
void d_emit_address_of(struct d_emitter *e, const struct d_node *node);
void d_emit_assign(struct d_emitter *e, const struct d_node *node);

/* aggregation.c */

void d_emit_aggregate(struct d_emitter *e, const struct d_node *node);

/* epoch.c */

uint32_t d_count_epochs(const struct d_emitter *e);
/* Leaves that of an update in the low half of R0. */
void d_emit_current_epoch(struct d_emitter *e);

/* budget.c */

/* Code pays before it runs, so its cost is patched into its first instructions afterwards. */
struct d_charge {
	size_t position; /* of the instruction that subtracts it, or 0 */
	int64_t cost_before;
};

void d_emit_budget(struct d_emitter *e);
struct d_charge d_begin_charge(struct d_emitter *e);
void d_end_charge(struct d_emitter *e, struct d_charge charge);
/* Takes the cost of a fault from the budget, and ends the firing if the budget caused it. */
void d_emit_charge_for_fault(struct d_emitter *e);

/* program.c */

void d_emit_leave(struct d_emitter *e);

/* clause.c */

void d_emit_action(struct d_emitter *e, const struct d_node *node);
void d_emit_clauses(struct d_emitter *e, const struct d_hook *hook);

/* call.c */

void d_emit_call(struct d_emitter *e, const struct d_node *call);
/* Its arguments are in R2 to R5. */
void d_emit_routine(struct d_emitter *e, const char *name, const struct d_type *result);
/* Copies a stack's addresses, innermost first, and leaves their size in R0. */
void d_emit_stack(struct d_emitter *e, uint32_t offset, uint32_t size, bool user);

/* What the table in functions.c refers to: each is in the file for its subject. */

typedef void d_emit_fn(struct d_emitter *e, const struct d_node *call);

d_emit_fn d_emit_not_a_value, d_emit_byte_swap, d_emit_raise, d_emit_comm, d_emit_user_regs;
d_emit_fn d_emit_stack_depth, d_emit_caller, d_emit_context, d_emit_error_argument, d_emit_cookie;
d_emit_fn d_emit_probe_id, d_emit_site_flags, d_emit_site_name, d_emit_site_argument;
d_emit_fn d_emit_alloca, d_emit_bcopy, d_emit_copyin, d_emit_copyinto;
d_emit_fn d_emit_speculation, d_emit_speculate, d_emit_end_speculation, d_emit_exit;
d_emit_fn d_emit_is_nested, d_emit_context_address, d_emit_system, d_emit_moment, d_emit_end_epoch;
/* Leaves the current task's name at that place in the frame. */
void d_emit_comm_at(struct d_emitter *e, uint32_t offset);
void d_use_site_name(struct d_compiler *c, struct d_node *call);
void d_use_site_arguments(struct d_compiler *c, struct d_node *call);

/* routines.c */

uint32_t d_constant(struct d_emitter *e, enum d_constant constant);
/* Appends the routines that a hook's code calls, and describes its functions for the verifier. */
void d_link_routines(struct d_emitter *e, struct d_hook *hook, size_t error_start);
void d_routines_destroy(struct d_routines *routines);
