/*
 * The instructions of a function that can take a probe. A return probe is a breakpoint on each
 * instruction that leaves the function. The kernel's own return probes rewrite the return address
 * instead, which kills a Go program and breaks a C++ exception.
 */
#pragma once

#include "elf/module.h"

struct function_site {
	uint64_t address;
	bool leaves; /* by a return or a tail call */
};

typedef VEC(struct function_site) function_site_vec;

bool function_entry_takes_probe(struct module *module, const struct symbol *function);

/*
 * Appends them all. False, with none appended, unless all of the function is plainly code and every
 * way out of it takes a probe: a breakpoint inside an instruction would corrupt it.
 */
bool function_list_sites(struct module *module, const struct symbol *function,
			 function_site_vec *sites);
