/* What the files of this folder share. */
#pragma once

#include "base/map.h"
#include "model/report.h"
#include "unwind/address_space.h"

#define SIGNATURE_FRAMES 3
#define RECURSION_WINDOW 256

static inline uint64_t signature_add(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text ?: "", strlen(text ?: "") + 1);
}

/* Adds the texts that recur, as a set: which meets the end of the stack is chance. It sorts them.
 */
bool signature_add_recurring(uint64_t *hash, string_vec *texts);

/* A frame as a signature knows it. */
struct frame_key {
	const char *text;
	const char *module; /* of a native frame, with no folder or version; or NULL */
	enum {
		KEY_NAMED,
		KEY_NAMELESS, /* its text stands for the code around it */
		KEY_SCRIPT,
		KEY_LIBRARY_SCRIPT,
	} kind;
};

typedef VEC(struct frame_key) frame_key_vec;

/* frame_keys.c: the keys of the top frames that are no runtime's, logger's or FFI's. */
void frame_keys_list(const struct backtrace *backtrace, const struct address_space *space,
		     size_t limit, struct arena *arena, frame_key_vec *keys);
/* Without its template arguments, and the suffix of a compiler's clone. */
const char *plain_function_name(const char *function, struct arena *arena);
/* The name of a program or library, with no folder or version. */
const char *plain_file_name(const char *path, struct arena *arena);

/* code_shape.c: a hash of the instructions around an address, or 0 if they cannot be read. */
uint64_t code_shape(const struct address_space *space, uint64_t address);

/* version_1.c: NULL if that method's release did not report such a death. */
const char *signature_version_1(const struct report *report, struct arena *arena);
