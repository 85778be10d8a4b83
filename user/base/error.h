/*
 * An error on its way to the user: what failed and why, then lines that say what to do.
 * The function that knows the cause sets it; the top of the program prints it once.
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
/* The same, for one that stops nothing. */
void warning_print(const struct error *error);

/* Through a link of that name, which messages then begin with. */
bool is_run_as_dtrace(void);

/* Prints one line to stderr, for something that the user should know but that stops nothing. */
void notice(const char *format, ...) PRINTF_LIKE(1);
/* Said once, for all the files that go unread because of it. */
void notice_lack_of_descriptors(void);
