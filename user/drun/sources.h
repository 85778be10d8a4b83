/* A script's text: read from its file, and passed through the C preprocessor for -C. */
#pragma once

#include "dlang/script.h"

typedef VEC(struct d_source) d_source_vec;

/* Reads a folder's .d files and appends them, each after the libraries that it depends on. */
int d_sources_add_libraries(d_source_vec *sources, const char *folder, struct arena *arena,
			    struct error *error);
/* Reads the source's file into the arena. "-" is standard input. */
int d_source_read(struct d_source *source, struct arena *arena, struct error *error);

/* `arguments` are the preprocessor's: its name, and then -D, -U and -I. */
int d_source_preprocess(struct d_source *source, const string_vec *arguments,
			const struct d_options *options, struct arena *arena, struct error *error);
