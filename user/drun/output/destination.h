/* Where a script's output goes. It is gathered, and written by d_output_flush(). */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

struct d_output {
	struct strbuf text;
	int fd, first_fd; /* they differ after a freopen() */
	const char *path; /* of the first, or NULL for standard output */
};

/* A file is appended to, as dtrace does it. */
int d_output_open(struct d_output *output, const char *path, struct error *error);
void d_output_close(struct d_output *output);
int d_output_flush(struct d_output *output, struct error *error);

/* These are actions, so on failure they warn and let the script go on. Flush before them. */

/* "" goes back to the first. */
void d_output_reopen(struct d_output *output, const char *path);
void d_output_truncate(struct d_output *output);
