/* The folder that --save wrote, as a source of crashes. */
#pragma once

#include "model/crash_query.h"

/* Whether a folder holds saved crashes, and no store. */
bool folder_has_saved_crashes(const char *directory);

/* A file that cannot be read gets a warning, and is counted in *unreadable. */
int folder_source_open(const char *directory, struct crash_source **source, size_t *unreadable,
		       struct error *error);
