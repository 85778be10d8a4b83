#include "net/json_answer.h"

#include <string.h>

#include "base/json_parser.h"

int json_answer_check_parser(struct error *error)
{
	struct jansson api;

	return jansson_load(&api, error);
}

char *json_answer_find(const char *text, const char *path)
{
	AUTO_FREE char *names = must_strdup(path);
	struct jansson api;
	struct error ignored;
	json_t *root, *value;
	char *found = NULL;

	if (!text || jansson_load(&api, &ignored))
		return NULL;
	root = value = api.json_loadb(text, strlen(text), 0, NULL);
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
