/* The words in which rules answer. Phrases live as long as the report. */
#pragma once

#include <inttypes.h>

#include "diagnose/scene.h"

/* These three fill in the cause. say() returns true, for a rule to end with. */
bool say(struct scene *scene, const char *format, ...) PRINTF_LIKE(2);
void cite(struct scene *scene, const char *format, ...) PRINTF_LIKE(2);
void advise(struct scene *scene, const char *format, ...) PRINTF_LIKE(2);

/* The usual first evidence for a bad pointer: the access, and the variables behind it. */
void cite_access(struct scene *scene);

/* "parse()", "libfoo.so+0x1234" or "generated code" */
const char *phrase_function(const struct scene *scene, const struct frame *frame);
/* The same with its line, or else its module. */
const char *phrase_frame(const struct scene *scene, const struct frame *frame);
/* The program's own innermost frame: "parse() at parser.c:12", or "libfoo.so+0x1234". */
const char *phrase_place(const struct scene *scene);
/* "Read of 0x18 (t->state)" */
const char *phrase_bad_access(const struct scene *scene);
/* The variable or else the register that held the pointer, or `otherwise`. */
const char *phrase_holder(const struct scene *scene, const char *otherwise);
/* "the heap", "libfoo.so" */
const char *phrase_mapping(const struct scene *scene, const struct mapping *mapping);
/* "the main thread", "thread worker[412]" */
const char *phrase_thread(const struct scene *scene, uint32_t tid);
/* "4 MiB of anonymous memory"; "by this thread, 2 ms before"; and both, with the system call. */
const char *phrase_unmapped(const struct scene *scene, const struct unmapping *gone);
const char *phrase_unmapper(const struct scene *scene, const struct unmapping *gone);
const char *phrase_unmapping(const struct scene *scene, const struct unmapping *gone);
/* When a file last changed, to go before "the crash". */
const char *phrase_changed(const struct scene *scene, const struct snapshot_file *file);
const char *phrase_size(const struct scene *scene, uint64_t bytes);
const char *phrase_duration(const struct scene *scene, uint64_t nanoseconds);
/* A target's text between quotes. */
const char *phrase_quote(const struct scene *scene, const char *text);
