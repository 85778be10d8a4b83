#include "usdt/spec.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#include "usdt/notes.h"

enum arg_type arg_type_parse(const char *name, size_t length)
{
	static const char *const names[] = {
		[ARG_INT] = "int",     [ARG_UINT] = "uint", [ARG_HEX] = "hex",
		[ARG_FLOAT] = "float", [ARG_STR] = "str",   [ARG_COUNTED_STR] = "strn",
	};

	for (size_t type = ARG_INT; type < ARRAY_SIZE(names); type++)
		if (strlen(names[type]) == length && !strncmp(names[type], name, length))
			return type;
	return ARG_DEFAULT;
}

static int malformed(struct error *error, const char *text, const char *why)
{
	error_set(error, EINVAL, "bad probe '%s': %s", text, why);
	error_hint(error, "write PROVIDER:NAME or PROVIDER:NAME(TYPE,...), such as 'ruby:gc-*'");
	error_hint(error, "the types are: int uint hex float str strn");
	return -EINVAL;
}

static int parse_types(const char *at, struct probe_spec *spec, struct error *error)
{
	for (size_t count = 0; count || at[strspn(at, " ")] != ')'; count++) {
		size_t length;

		at += strspn(at, " ");
		length = strcspn(at, ",) ");
		if (count == FT_MAX_ARGS)
			return malformed(error, spec->text, "a probe has at most 12 arguments");
		spec->types[count] = arg_type_parse(at, length);
		if (!spec->types[count])
			return malformed(error, spec->text,
					 length ? "unknown type" : "a type is missing");
		at += length + strspn(at + length, " ");
		if (*at != ',')
			break;
		at++;
	}
	if (strcmp(at + strspn(at, " "), ")") != 0)
		return malformed(error, spec->text, "the types must end with ')'");
	return 0;
}

int probe_spec_parse(const char *text, struct probe_spec *spec, struct error *error)
{
	size_t provider = strcspn(text, ":("), name;

	*spec = (struct probe_spec){ .text = text };
	if (text[provider] != ':' || !provider)
		return malformed(error, text, "it has no provider ('*' matches any)");
	text += provider + 1;
	name = strcspn(text, ":( ");
	if (text[name] == ':')
		return malformed(error, spec->text, "it has more than one ':'");
	if (!name)
		return malformed(error, spec->text, "it has no name ('*' matches any)");
	if (provider >= sizeof(spec->provider) || name >= sizeof(spec->name))
		return malformed(error, spec->text, "it is too long");
	memcpy(spec->provider, spec->text, provider);
	memcpy(spec->name, text, name);
	usdt_normalize_name(spec->provider);
	usdt_normalize_name(spec->name);
	text += name + strspn(text + name, " ");
	if (*text && *text != '(')
		return malformed(error, spec->text, "give each probe its own --probe");
	return *text ? parse_types(text + 1, spec, error) : 0;
}

bool probe_spec_matches_provider(const struct probe_spec *spec, const char *provider)
{
	char normal[2 * sizeof(spec->provider)];

	snprintf(normal, sizeof(normal), "%s", provider);
	usdt_normalize_name(normal);
	return !fnmatch(spec->provider, normal, 0);
}

bool probe_spec_matches(const struct probe_spec *spec, const char *provider, const char *name)
{
	return !fnmatch(spec->name, name, 0) && probe_spec_matches_provider(spec, provider);
}
