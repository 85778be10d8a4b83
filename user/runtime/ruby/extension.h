/* Our extension, tools/ruby, which gives Ruby the probes that older D scripts expect. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define RUBY_EXTENSION "faulttrace.so"
#define RUBY_FILES "ruby* libruby*"

/* Whether a command, in our environment, will load it. */
bool ruby_loads_extension(char *const *argv);
/* Appends the places where Ruby may find it, given that command or NULL. */
void ruby_list_extensions(char *const *argv, struct arena *arena, string_vec *paths);
