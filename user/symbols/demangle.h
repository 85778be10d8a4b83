/* libiberty's demanglers, held to a size and a time: a short name can ask for any amount of both.
 */
#pragma once

#include "base/arena.h"

/* These give NULL for what is not mangled, and for what is past the limits. */

/* From C++ or either of Rust's schemes, with no parameters. */
const char *demangle_symbol(const char *mangled, struct arena *arena);
/* As a C++ type_info has it. */
const char *demangle_type(const char *mangled, struct arena *arena);
