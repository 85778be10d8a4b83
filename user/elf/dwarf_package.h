/* A .dwp file: the .dwo files of a whole program, packed into one with an index. */
#pragma once

#include "elf/dwarf_image.h"

/* Writes the image of the .dwo file that a unit came from. False if the package has no such unit.
 */
bool dwarf_package_extract(const struct dwarf_image *package, uint64_t id, struct strbuf *out);
