/*
 * Follows code to its function's return, keeping track of the registers that moves, pushes and pops
 * decide. Any other register that is written becomes unknown. Memory is read but never written.
 */
#pragma once

#include "unwind/address_space.h"

enum emulation {
	EMULATE_EXACTLY,  /* give up at a call or a branch */
	EMULATE_ANY_PATH, /* pass over calls, and take no branch */
};

/* Starts at the pc in regs, and leaves them as they are just before the return. */
bool emulate_to_return(const struct address_space *space, struct registers *regs,
		       enum emulation emulation);
