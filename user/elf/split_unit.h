/* Split DWARF: joins a skeleton unit to the rest of itself, which is in a .dwo or a .dwp file. */
#pragma once

#include "elf/debug_search.h"
#include "elf/dwarf_image.h"

/* A module's split units. */
struct split_units {
	struct file_origin origin;
	const struct elf_file *skeletons; /* the file that has them */
	uint64_t room;			  /* for dwarf_image_init() */
	bool missing;			  /* one was asked for in vain */
	bool package_sought;
	struct dwarf_image package;
};

/* Replaces *unit, if it is a skeleton, with its split unit. The skeleton must be in an image. */
void split_unit_follow(struct split_units *units, Dwarf_Die *unit);
void split_units_deinit(struct split_units *units);
