/* What a process said, or had in hand, as it gave up. All strings live as long as the report. */
#pragma once

#include "diagnose/wording.h"

#define MAX_MESSAGE 1000

/* glibc's message for a failed assertion or a failed check of its own, or NULL. */
const char *last_words_of_libc(const struct snapshot *snapshot, const struct address_space *space,
			       struct arena *arena);

/* 0 if it was not copied. */
uint64_t word_at(const struct scene *scene, uint64_t address);
/* Exactly `length` bytes of text, or NULL. */
const char *counted_text(const struct scene *scene, uint64_t address, uint64_t length);

/* These are in rules/abort.c. */
bool aborted(const struct scene *scene);
/* glibc's message, if this is an abort() that came with one. */
const char *libc_message(const struct scene *scene);
/* Records the message, and returns as much of it as suits a summary. */
const char *quote_message(struct scene *scene, const char *message);
/* Ends a rule for an abort() that the program called for reasons of its own. */
bool say_aborted(struct scene *scene);

/* rules/output.c: what the crashed thread wrote in its last moments, or NULL. */
const char *recent_output(const struct scene *scene);
/* The line of its last output that best explains a failing exit, or NULL. */
const char *output_error_line(const struct scene *scene);
