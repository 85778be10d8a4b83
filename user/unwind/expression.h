/* Evaluates the DWARF expressions of unwind rules and of variables' locations. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/address_space.h"

struct expression_context {
	const struct address_space *space;
	const struct registers *regs;
	uint64_t bias;
	uint64_t cfa, frame_base;   /* 0 if unknown */
	Dwarf_Attribute *attribute; /* that the expression is from, or NULL */
};

enum location_kind {
	LOCATION_MEMORY, /* value is an address */
	LOCATION_REGISTER,
	LOCATION_VALUE,
};

struct location {
	enum location_kind kind;
	uint64_t value;
	enum reg reg;
};

/* False if it needs a register or memory that is not known, or an operation that we lack. */
bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
			 size_t count, struct location *location);

/* The first size bytes, at most 8, of what is at a location. */
bool location_read(const struct location *location, const struct memory *memory, size_t size,
		   uint64_t *value);
