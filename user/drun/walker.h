/* The code that copies an interpreter's frames for jstack(), ready to be added to a program. */
#pragma once

#include "dlang/script.h"
#include "kernel/tracer.h"

/* Empty when zeroed. */
struct d_walker {
	struct d_walker_bpf *bpf; /* which owns the maps that the code refers to */
	d_code_vec code;
	d_function_info_vec functions;
};

/* Also adds the types of its functions to `btf`, which must not be in the kernel yet. */
int d_walker_init(struct d_walker *walker, struct tracer *tracer, struct btf *btf,
		  struct error *error);
void d_walker_deinit(struct d_walker *walker);

/* Appends it to a program, if that calls it. */
void d_walker_link(const struct d_walker *walker, d_code_vec *code, d_function_info_vec *functions);
