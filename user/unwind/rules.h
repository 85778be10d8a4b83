/*
 * What a module's tables say of one address. Working that out costs far more than applying it, and
 * a profile comes to the same calls again and again, so the module remembers it for those.
 */
#pragma once

#include "unwind/address_space.h"

/* Where the caller's value of a register is. The one for REGISTER_NONE gives the CFA. */
struct frame_rule {
	enum reg reg;
	uint16_t first_op, op_count;
};

/* One allocation. */
struct frame_rules {
	/* These three are known only for a return address. */
	bool follows_call;
	bool keeps_frame_pointer; /* by its language's conventions */
	bool outermost;		  /* though the tables do not say so */

	/* Even at an interruption, since its runtime finds a caller that the chain skips. */
	bool chain_suffices;

	bool signal_frame;
	bool link_unsaved; /* the return address is still in the link register */
	size_t count;	   /* 0 if the tables say nothing; the CFA's rule comes first */
	struct frame_rule rules[MAX_REGISTERS + 1];
	Dwarf_Op ops[];
};

/* For an address in the module's own terms. The caller frees them. */
struct frame_rules *frame_rules_read(const struct arch *arch, struct module *module,
				     uint64_t address);

/* Adds what the runtimes say of such an address. */
void frame_rules_add_conventions(struct module *module, uint64_t address,
				 struct frame_rules *rules);

/* For a return address in a range that has a module, which owns them. */
const struct frame_rules *frame_rules_of_call(const struct address_space *space,
					      const struct code_range *range,
					      uint64_t return_address);
