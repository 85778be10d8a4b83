/*
 * The debuginfod client. The library brings libcurl with it, so it is loaded only when
 * DEBUGINFOD_URLS is set and a file is really missing.
 */
#pragma once

#include <stdbool.h>

struct debuginfod;

/* Returns a descriptor or -errno. *client starts as NULL. */
int debuginfod_fetch(struct debuginfod **client, const char *build_id, bool executable);
void debuginfod_destroy(struct debuginfod *client);
