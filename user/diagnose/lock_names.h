/* The names of locks, as the source has them. Each function returns NULL if it finds none. */
#pragma once

#include "unwind/address_space.h"

/* "accounts[1].lock" or "to->lock", from the debug info of the frames of a thread that waits. */
const char *lock_name_by_variable(const struct address_space *space, const struct registers *regs,
				  uint64_t address, struct arena *arena);
/* "table_lock", or "accounts+0x30" for one that is part of something larger. */
const char *lock_name_by_symbol(const struct address_space *space, uint64_t address,
				struct arena *arena);
