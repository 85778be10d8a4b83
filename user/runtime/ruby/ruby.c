#include "runtime/ruby/ruby.h"

#include <stdio.h>

#define SYMBOLS_SIZE(major) ((major) < 4 ? 32 : 24)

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

/* The row for the CPU, or else another's. */
static struct ruby_offsets row_of(uint64_t version, unsigned int machine)
{
	struct ruby_offsets at = {};

	array_for_each(row, ruby_offsets)
		if ((uint64_t)row->version == version &&
		    (!at.version || offsets_fit(row->machine, machine)))
			at = *row;
	return at;
}

/*
 * Debian has no source of 4.0 to make a row from. It has the structures of 3.4, but for one more
 * operator, and a ractor's, which change even between its patch releases.
 *
 * 3.2 has a row for only one CPU. What differs is where a mutex comes before, and is as in 3.1.
 */
static struct ruby_offsets offsets_of(uint64_t version, unsigned int machine)
{
	struct ruby_offsets at = row_of(version == 400 ? 304 : version, machine);

	if (version == 302) {
		struct ruby_offsets before = row_of(301, machine);

		at.ractor_node = before.ractor_node;
		at.ractor_threads = before.ractor_threads;
		at.ractor_running = before.ractor_running;
		at.vm_kept_objects = before.vm_kept_objects;
	}
	if (version == 400) {
		at.last_operator_id++;
		at.ractor_node = at.ractor_threads = at.ractor_running = 0;
	}
	return at;
}

static void choose_offsets(struct ruby *ruby, const struct exports *file)
{
	char *problem = ruby->interpreter.problem;
	const size_t room = sizeof(ruby->interpreter.problem);
	uint32_t version[2] = {};
	int32_t patch_level = 0;

	exports_read(file, exports_find(file, "ruby_api_version"), version, sizeof(version));
	exports_read(file, exports_find(file, "ruby_patchlevel"), &patch_level,
		     sizeof(patch_level));
	ruby->at = offsets_of(version[0] * 100ULL + version[1], file->machine);
	if (!ruby->at.version) {
		snprintf(problem, room, "is Ruby %u.%u, which this faulttrace does not know",
			 version[0], version[1]);
		return;
	}
	ruby->symbols = exports_find_private(file, "ruby_global_symbols", SYMBOLS_SIZE(version[0]));
	ruby->vm = exports_find(file, "ruby_current_vm_ptr")
			   ?: exports_find_private(file, "ruby_current_vm_ptr", sizeof(uint64_t));
	if (patch_level < 0)
		snprintf(problem, room, "is a pre-release build of Ruby %u.%u", version[0],
			 version[1]);
	else if (!ruby->vm || !(ruby->symbols || ruby->at.vm_kept_objects))
		snprintf(
			problem, room,
			"is a Ruby %u.%u that was stripped of the symbols that lead to its threads",
			version[0], version[1]);
}

static struct interpreter *recognise(const struct exports *file)
{
	struct ruby *ruby;

	if (!exports_find(file, "ruby_api_version") || !exports_find(file, "ruby_run_node"))
		return NULL;
	ruby = must_calloc(1, sizeof(*ruby));
	choose_offsets(ruby, file);
	return &ruby->interpreter;
}

extern const struct fatal_reader ruby_exceptions;

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.language = LANGUAGE_RUBY,
	.recognise = recognise,
	.write_plan = ruby_write_plan,
	.read_frames = ruby_read_frames,
	.loops = "rb_vm_exec rb_vm_exec.*",
	.glue = "libffi* fiddle.so ffi_c.so",
	.library_files = "*/lib/ruby/* */lib64/ruby/* */share/ruby/* */gems/* <internal:*",
	.remark = ruby_remark,
	.probes = probes,
	.fatal = &ruby_exceptions,
};
