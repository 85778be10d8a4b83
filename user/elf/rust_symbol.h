/*
 * Finds one of the Rust runtime's own functions, which are not exported. Like elf/exports.h it
 * reads pieces of a fixed size and does without libelf, and so may run on any file in any process.
 */
#pragma once

#include <stdint.h>

/* Its address in the file, or 0. The name may be mangled, as newer compilers have it. */
uint64_t rust_symbol_find(int fd, const char *name);
