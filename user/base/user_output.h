/* Writing the user's output, whose reader may be slow or may have stopped reading. */
#pragma once

#include "base/error.h"

/*
 * It waits for a slow reader for ever, unless SIGINT, SIGTERM or SIGQUIT is pending.
 * `name` is for the error.
 */
int user_output_write(int fd, const char *name, const void *bytes, size_t size,
		      struct error *error);
