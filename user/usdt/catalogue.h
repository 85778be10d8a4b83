/* What we know about the probes of the runtimes, and of other well-known programs. */
#pragma once

#include "base/arena.h"
#include "runtime/runtime.h"

/* NULL if the probe is not in the catalogue. With no name, any probe of the provider. */
const struct known_probe *catalogue_find(const char *provider, const char *name);

/* The NAME[:TYPE] of each argument, for the version of the probe that has `count`; or "". */
const char *catalogue_arguments(const char *provider, const char *name, size_t count,
				struct arena *arena);

/* Gives a notice, once in a run, if the probe has a hazard. */
void catalogue_warn(const char *provider, const char *name);
