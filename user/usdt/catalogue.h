/*
 * What we know about the probes of well-known programs. A note gives only the size of an argument,
 * so without this a string would print as its address.
 */
#pragma once

#include <stdbool.h>

struct catalogue_entry {
	const char *provider;
	const char *names;     /* globs, separated by spaces */
	const char *arguments; /* NAME or NAME:TYPE for each, separated by spaces */
	bool preferred;	       /* worth a place where only a few sites can be armed */
	const char *companion; /* a probe whose semaphore must be raised for this one to be exact */
	const char
		*hazard; /* why arming it may harm the program; such a probe is never a default */
};

/* NULL if the probe is not in the catalogue. */
const struct catalogue_entry *catalogue_find(const char *provider, const char *name);
bool catalogue_has_provider(const char *provider);

/* Gives a notice, once in a run, if the probe has a hazard. */
void catalogue_warn(const char *provider, const char *name);
