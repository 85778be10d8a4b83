/* Says why the kernel would not take a BPF program or one of its maps, and what to do about it. */
#pragma once

#include <bpf/bpf.h>

#include "base/error.h"

/* Whether the user has asked for the kernel's and libbpf's own accounts. */
bool refusal_is_debugging(void);
/* Silences libbpf unless so. */
void refusal_route_libbpf(void);

/* Sets the error for "cannot WHAT", and returns -code. */
int refusal_explain(struct error *error, int code, const char *what);
/* If this kernel can run no such program at all, adds why to the error. */
bool refusal_blame_kernel(struct error *error);

/* bpf_prog_load(), with the verifier's account for a user who has asked for it. */
int refusal_load_program(enum bpf_prog_type type, const char *name, const struct bpf_insn *code,
			 size_t length, struct bpf_prog_load_opts options);
