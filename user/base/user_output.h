/* Writing the user's output, whose reader may be slow or may have stopped reading. */
#pragma once

#include "base/error.h"

/*
 * It waits for a reader without limit, unless a signal to stop is blocked and waiting for us.
 * `name` is for the error.
 */
int user_output_write(int fd, const char *name, const void *bytes, size_t size,
		      struct error *error);
