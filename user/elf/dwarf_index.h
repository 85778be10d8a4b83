/*
 * From an address to the DWARF entries around it. libdw's own look-up needs .debug_aranges, which
 * clang does not emit, and walks a whole unit each time.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"

#define MAX_DIE_DEPTH 128

#define die_for_each_child(child, parent)                                                      \
	for (Dwarf_Die child, *child##_more = dwarf_child(parent, &(child)) ? NULL : &(child); \
	     child##_more; child##_more = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

struct dwarf_index;

/* Outermost first. */
typedef VEC(Dwarf_Die) die_vec;

struct dwarf_index *dwarf_index_create(Dwarf *dwarf);
void dwarf_index_destroy(struct dwarf_index *index);

/* The unit that has the line table for an address. */
bool dwarf_index_unit(struct dwarf_index *index, uint64_t address, Dwarf_Die *unit);

/* Appends the function around an address, then its inlined calls and blocks. */
void dwarf_index_scopes(struct dwarf_index *index, uint64_t address, die_vec *scopes);

/* Appends the entries that enclose one, from its unit down to its parent. */
void die_ancestors(Dwarf_Die *die, die_vec *ancestors);

/* These follow an entry's abstract origin and specification. Absent is NULL, 0 or false. */
const char *die_string(Dwarf_Die *die, unsigned int attribute);
uint64_t die_number(Dwarf_Die *die, unsigned int attribute);
bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target);
