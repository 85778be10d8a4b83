/*
 * Loads a shared library when it is first needed, so that commands without use for it start fast.
 * List the functions in a macro, declare a structure of pointers from it, and fill that in:
 *
 *	#define ZLIB(X) X(crc32) X(compress)
 *	struct zlib { ZLIB(LIBRARY_POINTER) } zlib;
 *	library_load("libz.so.1", "zlib1g", ZLIB(LIBRARY_NAME), &zlib, error);
 */
#pragma once

#include "base/error.h"

#define LIBRARY_POINTER(function) typeof(function) *function;
#define LIBRARY_NAME(function) #function "\0"

/* package is the one to suggest if the library is missing. It is never unloaded. */
int library_load(const char *file, const char *package, const char *names, void *pointers,
		 struct error *error);

/* Whether this is `make static`'s file, which has deploy/static/library.c in place of ours. */
bool library_is_static(void);
