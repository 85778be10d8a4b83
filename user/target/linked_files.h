/* The files that a command will have mapped before its first instruction. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/*
 * Appends the program, or a script's interpreter, and the libraries that it is linked with. Its own
 * loader is asked for those, as `user` if that is not NULL, so every search rule is the real one.
 * That runs nothing that the command itself would not, and as no other user.
 */
void linked_files_list(const char *program, const char *user, struct arena *arena,
		       string_vec *paths);
