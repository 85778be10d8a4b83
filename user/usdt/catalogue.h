/* What we know about the probes of the runtimes, and of other well-known programs. */
#pragma once

#include "runtime/runtime.h"

/* NULL if the probe is not in the catalogue. With no name, any probe of the provider. */
const struct known_probe *catalogue_find(const char *provider, const char *name);

/* Gives a notice, once in a run, if the probe has a hazard. */
void catalogue_warn(const char *provider, const char *name);
