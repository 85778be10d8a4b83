/*
 * A program or library with all that we know about it: unwind tables, symbols and DWARF, each
 * found and parsed on first use. It knows nothing of where it is loaded, so one module serves
 * every process that maps the file. It belongs to one thread.
 */
#pragma once

#include "base/map.h"
#include "elf/debug_search.h"
#include "elf/dwarf_index.h"
#include "elf/symtab.h"

struct module;

/* Takes over file. The origin is copied, and search, if any, must outlive it. */
struct module *module_create(struct elf_file *file, struct file_origin origin,
			     struct debug_search *search);
void module_destroy(struct module *module);

const struct elf_file *module_file(const struct module *module);
const struct symtab *module_symbols(struct module *module);
/* Without those of a separate debug file. */
const struct symtab *module_own_symbols(struct module *module);
/* The name of the symbol that contains an address, or NULL. */
const char *module_symbol_name(struct module *module, uint64_t address);
/* NULL if the module has no DWARF. */
struct dwarf_index *module_dwarf(struct module *module);

/* What has kept any of it from use so far, as words that follow its path; or NULL. */
const char *module_problem(const struct module *module);

/* The unwind rules at an address, for the caller to free(); or NULL. */
Dwarf_Frame *module_unwind_rules(struct module *module, uint64_t address);
/* Where the unwinder keeps what it has worked out. The values are freed with the module. */
struct map *module_call_sites(struct module *module);
/* Where runtime/interpreter.h keeps what the file is, which is freed likewise. */
struct interpreter **module_interpreter(struct module *module);

/* The start of the function that has an address, by the unwind tables; else the address. */
uint64_t module_function_start(struct module *module, uint64_t address);
