/* What the user writes after --probe: PROVIDER:NAME[(TYPE,...)] */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "records.h"

enum arg_type {
	ARG_DEFAULT, /* as the note declares it */
	ARG_INT,
	ARG_UINT,
	ARG_HEX,
	ARG_FLOAT,
	ARG_STR,
	ARG_COUNTED_STR,
};

struct probe_spec {
	const char *text;	       /* the caller's */
	char provider[256], name[256]; /* globs */
	enum arg_type types[FT_MAX_ARGS];
};

typedef VEC(struct probe_spec) probe_spec_vec;

int probe_spec_parse(const char *text, struct probe_spec *spec, struct error *error);
bool probe_spec_matches_provider(const struct probe_spec *spec, const char *provider);
bool probe_spec_matches(const struct probe_spec *spec, const char *provider, const char *name);

/* ARG_DEFAULT if there is no such type. */
enum arg_type arg_type_parse(const char *name, size_t length);
