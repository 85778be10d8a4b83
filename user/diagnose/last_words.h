/* What a process said, or had in hand, as it gave up. All strings live as long as the report. */
#pragma once

#include "diagnose/scene.h"

/* glibc's message for a failed assertion or a failed check of its own, or NULL. */
const char *last_words_of_libc(const struct snapshot *snapshot, const struct address_space *space,
			       struct arena *arena);

struct exception {
	const char *type;    /* or NULL */
	const char *message; /* what(), or what else it holds; or NULL */
};

/* The C++ exception that the thread was handling. `thrown` if the stack shows that there is one. */
bool last_words_of_exception(const struct scene *scene, bool thrown, struct exception *exception);

/* The message of a Rust panic, or NULL. */
const char *last_words_of_panic(const struct scene *scene);
