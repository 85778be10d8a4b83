/* Names as a programmer wrote them. The results live in the arena. */
#pragma once

#include <elfutils/libdw.h>

#include "base/arena.h"

/* A copy of a name or path. Past 4 KiB it loses its template arguments, and then its end. */
const char *name_shorten(const char *name, struct arena *arena);

/* A symbol's name demangled, from C++ or Rust, with neither parameters nor version. */
const char *name_of_symbol(const char *symbol, struct arena *arena);
/* A type's name, from its mangled form in a C++ type_info. NULL if it is not one. */
const char *name_of_mangled_type(const char *mangled, struct arena *arena);

/* A function's name with its namespaces and classes, or NULL. */
const char *name_of_function(Dwarf_Die *function, struct arena *arena);
/* The name that the linker knows a function by, or NULL. */
const char *linkage_name(Dwarf_Die *function);
