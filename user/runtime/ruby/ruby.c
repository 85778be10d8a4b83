#include "runtime/runtime.h"

#define PLACE "file:str line"
#define METHOD "class:str method:str " PLACE
#define METHOD_SETUP "rb_dtrace_setup"

static const struct known_probe probes[] = {
	{ "ruby", "raise", "class:str " PLACE, true },
	{ "ruby", "require-entry load-entry", "feature:str " PLACE, true },
	{ "ruby", "require-* load-* find-require-*", "feature:str " PLACE },
	{ "ruby", "method-cache-clear", "class:str " PLACE },
	{ "ruby", "method-entry", METHOD, .former_name = "function-entry",
	  .prepared_by = METHOD_SETUP },
	{ "ruby", "method-return", METHOD, .former_name = "function-return",
	  .prepared_by = METHOD_SETUP },
	{ "ruby", "cmethod-*", METHOD,
	  .hazard = "Ruby 3.1 can crash while it looks up the class name for it",
	  .prepared_by = METHOD_SETUP },
	{ "ruby", "object-create", "class:str " PLACE, .former_name = "object-create-start",
	  .name_after_call = "object-create-done" },
	{ "ruby", "object-free", "class:str " PLACE },
	{ "ruby", "symbol-create", "symbol:str " PLACE },
	{ "ruby", "array-create hash-create string-create", "length " PLACE },
	{ "ruby", "parse-* line rescue", PLACE },
	{ "ruby", "gc-mark-*", "", true },
	{},
};

const struct runtime ruby_runtime = { .probes = probes };
