/* A store's directory and files, and who may read them. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Changes nothing. Fails if a store could not be kept there, or not safely. */
int store_directory_check(const char *directory, struct error *error);

/* Makes the directory. The descriptor that it returns keeps other daemons out. */
int store_directory_claim(const char *directory, struct error *error);

/* Makes the files, and closes them to all but us and the group, unless that is 0. */
int store_directory_secure(const char *directory, gid_t group, struct error *error);

/* Tells readers that a daemon is running, until the descriptor that it returns is closed. */
int store_directory_mark_in_use(const char *directory);
/* True also if that cannot be known. */
bool store_directory_is_in_use(const char *directory);

/* Which files have the store's names. 0 for one that is missing. */
struct store_inodes {
	ino_t database, log, log_index;
};

struct store_inodes store_directory_inodes(const char *directory);
/* Removes the log and its index if they are still those files. */
void store_directory_remove_log(const char *directory, const struct store_inodes *inodes);

/* Whether two paths lead to one file or directory. NULL leads to none. */
bool store_is_same_file(const char *a, const char *b);
bool store_owns_file(const char *directory, const char *path);

/* The size of the database's file, with that suffix to its name; or 0. */
uint64_t store_file_size(const char *directory, const char *suffix);
