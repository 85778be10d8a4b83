/* The text of a source between its tokens: line ends, comments, and lines that begin with #. */
#pragma once

#include "dlang/compiler.h"

struct d_position d_source_start(struct d_source *source);
void d_move_to(struct d_position *position, const char *to);
/* The length of a backslash and the line end after it, or 0. */
size_t d_continuation(const char *at);

/* Moves past white space and comments. True if it stopped at the # of a directive. */
bool d_skip_space(struct d_compiler *c, struct d_position *position);
/* What follows the character, comment or continuation that a directive has there. */
const char *d_directive_step(struct d_compiler *c, const struct d_position *position);
/* Moves to the end of a directive's line, and follows it if it is a line marker. */
void d_skip_directive(struct d_compiler *c, struct d_position *position);

/* Fails, and names the character there, unless it is ASCII. */
void d_require_ascii(struct d_compiler *c, const struct d_position *position);
