/* Where a process has its code: which module is at an address. The modules are the caller's. */
#pragma once

#include "elf/module.h"

struct code_range {
	uint64_t start, end;
	uint64_t bias;	       /* an address here, less this, is an address in the module */
	const char *path;      /* NULL if it is in no file */
	const char *build_id;  /* or NULL */
	struct module *module; /* NULL if there is no file, or none that matches */
	bool generated;	       /* at run time, though a JIT may keep it in a file */
	const struct code_module *shared; /* what its places are kept under: see symbolize.h */
};

/* Add the ranges in order of address. */
struct layout {
	VEC(struct code_range) ranges;
	uint64_t serial; /* tells apart the processes that one symbolizer serves */
};

/*
 * The bias of a module whose file is mapped as code at `start`, from `offset` on. `earlier` is the
 * bias of the code just below, if that is the same module's; or NULL.
 */
uint64_t layout_bias(const struct module *module, uint64_t start, uint64_t offset,
		     const uint64_t *earlier);

/* A mapping of a file, next to code that may have been moved out of that file. */
struct layout_anchor {
	uint64_t start, offset;
	bool executable;
};

/*
 * The bias of code that was copied to other memory in the same place, as loaders of huge pages do,
 * given a mapping that is still the file's. False if the module has no code between the two.
 */
bool layout_bias_of_moved(const struct module *module, uint64_t start, uint64_t end,
			  const struct layout_anchor *anchor, uint64_t *bias);

/* NULL if the address is not executable. */
const struct code_range *layout_find(const struct layout *layout, uint64_t address);

/* Some linkers put constants in the segment of the code. This leaves them out. */
bool layout_has_instructions(const struct layout *layout, uint64_t address);

/* The range of the module that has an address in any of its segments, code or data. */
const struct code_range *layout_owner(const struct layout *layout, uint64_t address);

/* Reads code or constants from the modules' files. Returns how many bytes. */
size_t layout_read(const struct layout *layout, uint64_t address, void *buffer, size_t size);
