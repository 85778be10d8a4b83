/* The types of source variables, from DWARF. */
#pragma once

#include "base/strbuf.h"
#include "elf/dwarf_index.h"

/* An entry's type without typedefs and qualifiers. False for void. */
bool type_of(Dwarf_Die *die, Dwarf_Die *type);
bool type_is_pointer(Dwarf_Die *type);
uint64_t type_size(Dwarf_Die *type);

/* Appends the way to the scalar at an offset in *type, such as ".link.next", and moves *type to it.
 */
bool type_descend(Dwarf_Die *type, uint64_t offset, struct strbuf *path);
