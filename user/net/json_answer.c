/* Jansson's names clash with those of base/json.h, so it is never linked. */
#include "net/json_answer.h"

#include <jansson.h>
#include <string.h>

#include "base/library.h"

#define JANSSON(X) \
	X(json_loads) X(json_delete) X(json_object_get) X(json_string_value) X(json_integer_value)

char *json_answer_find(const char *text, const char *path)
{
	AUTO_FREE char *names = must_strdup(path);
	struct {
		JANSSON(LIBRARY_POINTER)
	} api;
	struct error ignored;
	json_t *root, *value;
	char *found = NULL;

	if (library_load("libjansson.so.4", "libjansson4", JANSSON(LIBRARY_NAME), &api, &ignored))
		return NULL;
	root = value = api.json_loads(text, 0, NULL);
	for (char *rest = names, *name; (name = strsep(&rest, "."));)
		value = api.json_object_get(value, name);
	if (json_is_string(value))
		found = must_strdup(api.json_string_value(value));
	else if (json_is_integer(value))
		found = must_printf("%" JSON_INTEGER_FORMAT, api.json_integer_value(value));
	if (root)
		api.json_delete(root);
	return found;
}
