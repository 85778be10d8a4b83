/* Takes apart text that a program printed for people. All strings live in the arena. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define MAX_LINE_GROUPS 8

/* Appends each line with no line end and no colours. A very long one is cut. */
void lines_split(const char *text, struct arena *arena, string_vec *lines);

/* Matches an extended regular expression. groups[N] is group N, or NULL if it took no part. */
bool line_match(const char *line, const char *pattern, struct arena *arena,
		const char *groups[MAX_LINE_GROUPS]);
