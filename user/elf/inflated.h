/*
 * A copy of a file's compressed DWARF, inflated by libdeflate. libdw would use zlib, which takes
 * three times as long, and that is most of the wait for a first report.
 */
#pragma once

#include "elf/elf_file.h"

/* Empty when zeroed. */
struct inflated {
	Elf *elf;
	char *image;
};

/* The ELF to give libdw: the copy, or the file's own if there is no use or no way to make one. */
Elf *inflated_init(struct inflated *inflated, const struct elf_file *file);
void inflated_deinit(struct inflated *inflated);
