/*
 * Reads a live process's memory without stopping it. As in the capture of a crash, the arguments
 * and the environment are never copied, nor is memory that is marked MADV_DONTDUMP, but for a
 * stack.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "kernel/inspector.h"
#include "model/memory.h"

struct live_file {
	const char *path;
	int fd;		   /* of a file that is mapped as code, or -1. The user may take it */
	bool tried;	   /* to open it */
	struct plan *plan; /* if it is an interpreter */
};

struct live_interpreter {
	const struct plan *plan;
	uint64_t bias;
};

/* Set fd to -1 and zero the rest. */
struct live_memory {
	int fd;
	struct ft_live_process process;
	live_mapping_vec mappings; /* in order */
	struct map files;	   /* by struct ft_file_id */
	VEC(struct live_interpreter) interpreters;
	struct map blocks; /* that have been kept, by address */
	uint64_t round;	   /* a block from an earlier one is read again when it is kept */
	struct arena arena;
};

/* Brings it up to date with the process, and begins a new round. Returns 0 or -errno. */
int live_memory_open(struct live_memory *memory, struct inspector *inspector,
		     const struct ft_live_process *process);
/* Closes its descriptors and drops its blocks, but remembers the files for the next opening. */
void live_memory_close(struct live_memory *memory);
void live_memory_deinit(struct live_memory *memory);

/* NULL for anonymous memory. */
struct live_file *live_memory_file(const struct live_memory *memory,
				   const struct ft_live_mapping *mapping);

/* Returns how many bytes it read, which are all in one mapping. */
size_t live_memory_read(const struct live_memory *memory, uint64_t address, void *buffer,
			size_t size);
/* Text that ends in a NUL, which may be one of the arguments; or NULL. */
const char *live_memory_text(const struct live_memory *memory, uint64_t address,
			     struct arena *arena);
/* Adds the part of a thread's stack that is in use. What is marked MADV_DONTDUMP goes apart. */
void live_memory_copy_stack(const struct live_memory *memory, const struct ft_regs *regs,
			    struct memory *copy, struct memory *dont_dump);

/* Keeps the blocks that have those bytes. False if any is missing. `buffer` may be NULL. */
bool live_memory_keep(struct live_memory *memory, uint64_t address, void *buffer, size_t size);
/* The same, but the blocks are only remembered for the rest of the round. */
bool live_memory_peek(struct live_memory *memory, uint64_t address, void *buffer, size_t size);
/* Keeps a block that is not the process's, and that begins with a word. */
void live_memory_keep_word(struct live_memory *memory, uint64_t address, uint64_t word);
/* Moves all that has been kept to a copy. */
void live_memory_take_blocks(struct live_memory *memory, struct memory *copy);
