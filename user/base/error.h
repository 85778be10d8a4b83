/*
 * An error on its way to the user: what failed and why, then lines that say what to do.
 * The function that knows the cause sets it; the top of the program prints it once.
 *
 * This is also the one sink for warnings: code below cli/ and daemon/ that cannot pass one up calls
 * warning_print() or notice(), and never writes to stderr itself.
 */
#pragma once

#include "base/base.h"

struct error {
	char message[1024];
	char hints[2048]; /* lines, each ending in a newline */
};

/* Replaces the error, and returns -code for the caller to return. EMFILE brings its own hint. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);

/* As error_set(), with ": " and the text of code appended. */
int error_set_errno(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);

void error_hint(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_print(const struct error *error);
/* The same, marked as a warning, for an error that we carry on after. */
void warning_print(const struct error *error);

/* Whether we were started through a link named dtrace. Messages then begin with that name. */
bool is_run_as_dtrace(void);

/* Prints one line about something that the user should know, but that is not a failure. */
void notice(const char *format, ...) PRINTF_LIKE(1);
/* With no prefix, newline or escaping, so only for our own text: progress, or a debug log. */
void notice_raw(const char *format, ...) PRINTF_LIKE(1);
/* Says that we are out of file descriptors, the first time that it is called. */
void notice_lack_of_descriptors(void);
