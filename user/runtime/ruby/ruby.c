#include "runtime/runtime.h"

#define PLACE "file:str line"
#define METHOD "class:str method:str " PLACE

static const struct known_probe probes[] = {
	{ "ruby", "raise", "class:str " PLACE, true },
	{ "ruby", "require-entry load-entry", "feature:str " PLACE, true },
	{ "ruby", "require-* load-* find-require-*", "feature:str " PLACE },
	{ "ruby", "method-cache-clear", "class:str " PLACE },
	{ "ruby", "method-entry", METHOD, .former_names = { "function-entry" } },
	{ "ruby", "method-return", METHOD, .former_names = { "function-return" } },
	{ "ruby", "cmethod-*", METHOD,
	  .hazard = "Ruby 3.1 can crash while it looks up the class name for it" },
	{ "ruby", "object-create", "class:str " PLACE,
	  .former_names = { "object-create-start", "object-create-done" } },
	{ "ruby", "object-free", "class:str " PLACE },
	{ "ruby", "symbol-create", "symbol:str " PLACE },
	{ "ruby", "array-create hash-create string-create", "length " PLACE },
	{ "ruby", "parse-*", PLACE },
	{ "ruby", "gc-mark-*", "", true },
	{},
};

const struct runtime ruby_runtime = { .probes = probes };
