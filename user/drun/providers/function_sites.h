/*
 * The instructions of a function that can take a probe. A return probe is a breakpoint on each
 * instruction that leaves the function. The kernel's own return probes rewrite the return address
 * instead, which kills a Go program and breaks a C++ exception.
 */
#pragma once

#include "elf/module.h"

struct function_site {
	uint64_t address;
	bool leaves;	 /* by a return or a tail call */
	bool has_result; /* it is a return */
};

typedef VEC(struct function_site) function_site_vec;

/* These two return 0 if there is no such instruction that takes a probe. */

/* Its first instruction, or the first after a test of its stack that can make it start again. */
uint64_t function_entry_site(struct module *module, const struct symbol *function);
/* Where the next call on the straight path from an address returns to, if it is an indirect one. */
uint64_t function_site_after_call(struct module *module, uint64_t address);

/*
 * Appends them all. False, with none appended, unless all of the function is plainly code and every
 * way out of it takes a probe: a breakpoint inside an instruction would corrupt it.
 */
bool function_list_sites(struct module *module, const struct symbol *function,
			 function_site_vec *sites);
