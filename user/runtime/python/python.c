#include "runtime/runtime.h"

static const struct known_probe probes[] = {
	/* Unless line's semaphore is up, Python 3.11 makes most calls by a path with no probes. */
	{ "python", "function-*", "file:str function:str line", false, "line" },
	{ "python", "line", "file:str function:str line" },
	{ "python", "gc-start", "generation", true },
	{ "python", "gc-done", "collected", true },
	{ "python", "import-find-load-*", "module:str found", true },
	{ "python", "audit", "event:str arguments:hex", true },
	{},
};

const struct runtime python_runtime = { .probes = probes };
