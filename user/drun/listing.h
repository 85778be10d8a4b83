/* -l with descriptions: the probes that they match. */
#pragma once

#include "drun/probes.h"

/* `verbose` adds the types of args[]. */
void d_list_probes(struct strbuf *out, struct d_probes *probes, bool verbose);
