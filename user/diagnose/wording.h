/* The words in which rules answer. Phrases live as long as the report. */
#pragma once

#include <inttypes.h>

#include "diagnose/scene.h"

/* These three fill in the cause. say() returns true, for a rule to end with. */
bool say(struct scene *scene, const char *format, ...) PRINTF_LIKE(2);
void cite(struct scene *scene, const char *format, ...) PRINTF_LIKE(2);
void advise(struct scene *scene, const char *format, ...) PRINTF_LIKE(2);

/* The program's own innermost frame: "parse() at parser.c:12", or "libfoo.so+0x1234". */
const char *phrase_place(const struct scene *scene);
/* "Read of 0x18 (t->state)" */
const char *phrase_bad_access(const struct scene *scene);
/* The variable or else the register that held the pointer, or `otherwise`. */
const char *phrase_holder(const struct scene *scene, const char *otherwise);
/* "the heap", "libfoo.so" */
const char *phrase_mapping(const struct scene *scene, const struct mapping *mapping);
const char *phrase_size(const struct scene *scene, uint64_t bytes);
const char *phrase_duration(const struct scene *scene, uint64_t nanoseconds);
/* A target's text between quotes. */
const char *phrase_quote(const struct scene *scene, const char *text);
