/* A process's memory, as far as the copied parts and its modules' files can supply it. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "elf/layout.h"
#include "model/memory.h"

struct address_space {
	const struct layout *layout;
	const struct memory *memory;
	const struct arch *arch;
	/* If some stack must stay secret: the same memory with that stack, for unwind() alone. */
	const struct memory *with_secrets;
};

/* Reads from the files, whose code has none of our breakpoints, or else from the copied memory. */
size_t space_read(const struct address_space *space, uint64_t address, void *buffer, size_t size);
bool space_decode(const struct address_space *space, uint64_t address,
		  struct instruction *instruction);
bool space_call_before(const struct address_space *space, uint64_t return_address,
		       struct instruction *call);
/* A return address without its signature. One that then leads to no code is left as it is. */
uint64_t space_return_address(const struct address_space *space, uint64_t value);
/* Whether the code at an address only jumps on through a pointer, as a PLT entry does. */
bool space_is_stub(const struct address_space *space, uint64_t address);

/* A string at an address, or NULL if it is not text. It is cut at limit, or where memory ends. */
const char *space_text(const struct address_space *space, uint64_t address, size_t limit,
		       struct arena *arena);
