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

enum die_step {
	DIE_SKIP,
	DIE_ENTER, /* go on to its children */
	DIE_STOP,
};

/*
 * Visits the entries under one, in order. It comes to none twice and goes no deeper than
 * MAX_DIE_DEPTH, wherever their links lead. True if it was stopped.
 */
bool die_walk(Dwarf_Die *parent, enum die_step visit(Dwarf_Die *die, void *context), void *context);

struct dwarf_index;
struct split_units;

/* Outermost first. */
typedef VEC(Dwarf_Die) die_vec;

struct dwarf_index *dwarf_index_create(Dwarf *dwarf, struct split_units *split_units);
void dwarf_index_destroy(struct dwarf_index *index);

/* Whether it has met more ranges than it keeps. */
bool dwarf_index_is_partial(const struct dwarf_index *index);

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
