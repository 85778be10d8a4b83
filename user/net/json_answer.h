/* Picks a value out of a server's answer in JSON. */
#pragma once

#include "base/error.h"

/* Fails if Jansson is not installed. */
int json_answer_check_parser(struct error *error);

/*
 * The string or whole number at a path of members, such as "status.message", as text to free.
 * NULL if there is none, or the text is not JSON, or Jansson is not installed.
 */
char *json_answer_find(const char *text, const char *path);
