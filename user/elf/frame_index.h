/* The index of a file's unwind tables, .eh_frame_hdr. Even a stripped file lists its functions. */
#pragma once

#include "elf/elf_file.h"

/* The start of the last function that begins at or before an address. False if there is none. */
bool frame_index_find(const struct elf_file *file, uint64_t address, uint64_t *start);
