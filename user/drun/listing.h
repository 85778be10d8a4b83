/* For -l, the probes that descriptions match; for -S, their programs. */
#pragma once

#include "drun/probes.h"

/* `verbose` adds the types of args[]. */
void d_list_probes(struct strbuf *out, struct d_probes *probes, bool verbose);
void d_list_instructions(struct strbuf *out, const struct d_probes *probes);
