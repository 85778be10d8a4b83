#include "runtime/runtime.h"

static const struct known_probe probes[] = {
	{ "php", "request-*", "file:str uri:str method:str", true },
	{ "php", "compile-file-*", "path:str file:str", true },
	{ "php", "function-*", "function:str file:str line class:str scope:str" },
	{ "php", "execute-*", "file:str line" },
	{ "php", "error", "message:str file:str line", true },
	{ "php", "exception-*", "class:str", true },
	{},
};

const struct runtime php_runtime = { .probes = probes };
