/* Says why the kernel would not take a BPF program or one of its maps, and what to do about it. */
#pragma once

#include "base/error.h"

/* Whether the user has asked for the kernel's and libbpf's own accounts. */
bool refusal_is_debugging(void);
/* Silences libbpf unless so. */
void refusal_route_libbpf(void);

/* Sets the error for "cannot WHAT", and returns -code. */
int refusal_explain(struct error *error, int code, const char *what);
