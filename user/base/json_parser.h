/*
 * Jansson, which parses all JSON that we read. Its names clash with those of base/json.h, so it is
 * never linked, and no file can include both.
 */
#pragma once

#include <jansson.h>

#include "base/library.h"

/* clang-format off */
#define JANSSON(X) \
	X(json_loadb) X(json_delete) X(json_object_get) X(json_array_size) X(json_array_get) \
	X(json_string_value) X(json_string_length) X(json_integer_value) X(json_real_value) \
	X(json_object_iter) X(json_object_iter_next) X(json_object_iter_key) X(json_object_iter_value)
/* clang-format on */

struct jansson {
	JANSSON(LIBRARY_POINTER)
};

static inline int jansson_load(struct jansson *api, struct error *error)
{
	return library_load("libjansson.so.4", "libjansson4", JANSSON(LIBRARY_NAME), api, error);
}
