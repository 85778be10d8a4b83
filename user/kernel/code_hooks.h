/* Adds to a tracer's lifecycle stream the FT_CODE_ records, which say where processes have code. */
#pragma once

#include "kernel/tracer.h"
#include "stacks.h"

struct code_hooks;

int code_hooks_attach(struct tracer *tracer, struct code_hooks **hooks, struct error *error);
void code_hooks_destroy(struct code_hooks *hooks);

/* How many of those records did not fit, since the start. */
uint64_t code_hooks_lost(const struct code_hooks *hooks);
