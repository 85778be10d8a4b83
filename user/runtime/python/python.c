#include "runtime/python/python.h"

#include <stdio.h>

#define FIRST_WITH_DEBUG_OFFSETS 13
#define RELEASE_CANDIDATE 0xc /* from which on a release's structures are settled */

#define REMOVED \
	"Python 3.12 and later have no function or line probes; gc-*, import-* and audit remain"

static const struct known_probe probes[] = {
	/* Unless line's semaphore is up, Python 3.11 makes most calls by a path with no probes. */
	{ "python", "function-*", "file:str function:str line", false, "line",
	  .if_missing = REMOVED },
	{ "python", "line", "file:str function:str line", .if_missing = REMOVED },
	{ "python", "gc-start", "generation", true },
	{ "python", "gc-done", "collected", true },
	{ "python", "import-find-load-*", "module:str found", true },
	{ "python", "audit", "event:str arguments:hex", true },
	{},
};

/* As sys.hexversion has it. Before 3.11, only the functions that a release added tell. */
static uint32_t read_version(const struct exports *file)
{
	uint64_t address = exports_find(file, "Py_Version");
	uint32_t version = 0;

	if (address)
		return exports_read(file, address, &version, sizeof(version)) ? version : 0;
	if (exports_find(file, "PyIter_Send"))
		return 0x030a00f0;
	return exports_find(file, "PyFrame_GetCode") ? 0x030900f0 : 0;
}

/* NULL for the usual kind. The others have other structures. */
static const char *unusual_build(const struct exports *file)
{
	if (exports_find(file, "_Py_MergeZeroLocalRefcount"))
		return "free-threaded";
	if (exports_find(file, "_Py_NegativeRefcount") ||
	    exports_find(file, "PyModule_Create2TraceRefs"))
		return "debug";
	return NULL;
}

/* _PyRuntime begins with a table of offsets for debuggers. */
static bool read_debug_offsets(struct python *python, const struct exports *file)
{
	int64_t *members[] = { &python->at.first_interpreter, &python->at.next_interpreter,
			       &python->at.first_thread };
	char cookie[8];
	bool valid = exports_read(file, python->runtime, cookie, sizeof(cookie)) &&
		     memcmp(cookie, "xdebugpy", sizeof(cookie)) == 0;

	array_for_each(member, members)
		valid = valid &&
			exports_read(file, python->runtime + **member, *member, sizeof(**member)) &&
			(uint64_t) * *member <= INT32_MAX;
	return valid;
}

static void choose_offsets(struct python *python, const struct exports *file)
{
	uint32_t version = read_version(file), minor = version >> 16 & 0xff;
	const char *build =
		(version >> 4 & 0xf) < RELEASE_CANDIDATE ? "pre-release" : unusual_build(file);
	char *problem = python->interpreter.problem;
	const size_t room = sizeof(python->interpreter.problem);

	array_for_each(row, python_offsets)
		if (version >> 24 == 3 && row->minor == minor &&
		    offsets_fit(row->machine, file->machine))
			python->at = *row;
	if (!version)
		snprintf(problem, room, "is a Python older than 3.9");
	else if (!python->at.minor)
		snprintf(problem, room, "is Python %u.%u, which this faulttrace does not know",
			 version >> 24, minor);
	else if (build)
		snprintf(problem, room, "is a %s build of Python 3.%u", build, minor);
	else if (minor >= FIRST_WITH_DEBUG_OFFSETS && !read_debug_offsets(python, file))
		snprintf(problem, room, "is an unusual build of Python 3.%u", minor);
}

static struct interpreter *recognise(const struct exports *file)
{
	struct python *python;

	if (!exports_find(file, "PyEval_EvalCode") || !exports_find(file, "PyCode_Type"))
		return NULL;
	python = must_calloc(1, sizeof(*python));
	python->runtime = exports_find(file, "_PyRuntime");
	python->code_type = exports_find(file, "PyCode_Type");
	python->text_type = exports_find(file, "PyUnicode_Type");
	python->bytes_type = exports_find(file, "PyBytes_Type");
	choose_offsets(python, file);
	return &python->interpreter;
}

extern const struct fatal_reader python_exceptions;

const struct runtime python_runtime = {
	.name = "Python",
	.language = LANGUAGE_PYTHON,
	.recognise = recognise,
	.write_plan = python_write_plan,
	.read_frames = python_read_frames,
	.loops = "_PyEval_EvalFrameDefault*",
	.glue = "libffi* _ctypes.*",
	.library_files =
		"*/lib/python3.* */lib64/python3.* */site-packages/* */dist-packages/* <frozen*",
	.global_lock = "Python's GIL",
	.global_lock_symbol = "_PyRuntime",
	.holds_global_lock = python_holds_gil,
	.remark = python_remark,
	.probes = probes,
	.fatal = &python_exceptions,
};
