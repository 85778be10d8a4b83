#include "runtime/php/php.h"

#include <stdio.h>

#define MAX_SEARCHED_FOR_MODULE (2 << 20)
#define API_8_0 20200930
#define API_8_2 20220829
#define API_8_3 20230831

/* How each module that is built into PHP begins, in every release. */
struct module_header {
	uint32_t size, api;
	uint8_t debug, thread_safe, padding[6];
};

static const struct known_probe probes[] = {
	{ "php", "request-*", "file:str uri:str method:str", true },
	{ "php", "compile-file-*", "path:str file:str", true },
	{ "php", "function-*", "function:str file:str line class:str scope:str" },
	{ "php", "execute-*", "file:str line" },
	{ "php", "error", "message:str file:str line", true },
	{ "php", "exception-*", "class:str", true },
	{},
};

static bool is_module(const struct module_header *header)
{
	return header->size >= 128 && header->size <= 256 && header->api > 20000000 &&
	       header->api < 21000000 && header->debug <= 1 && header->thread_safe <= 1 &&
	       !memcmp(header->padding, (uint8_t[sizeof(header->padding)]){},
		       sizeof(header->padding));
}

/* PHP exports no variable with its version. Its modules have it, near the end of its data. */
static struct module_header find_module(const struct exports *file)
{
	struct module_header batch[512];
	uint64_t start = 0, end = 0;

	array_for_each(segment, file->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
			end = (segment->p_vaddr + segment->p_filesz) & -sizeof(*batch);
			start = end - MIN(segment->p_filesz, MAX_SEARCHED_FOR_MODULE);
		}
	for (size_t count;
	     start < end && (count = MIN((end - start) / sizeof(*batch), ARRAY_SIZE(batch)));) {
		end -= count * sizeof(*batch);
		if (!exports_read(file, end, batch, count * sizeof(*batch)))
			break;
		while (count--)
			if (is_module(&batch[count]))
				return batch[count];
	}
	return (struct module_header){};
}

/*
 * Neither Debian nor conda-forge has 8.3 to make a row from. It differs from 8.2 only in having
 * closed two holes of four bytes in a function.
 */
static struct php_offsets offsets_of(uint32_t api, unsigned int machine)
{
	struct php_offsets at = {};

	array_for_each(row, php_offsets)
		if (row->api == (api == API_8_3 ? API_8_2 : api) &&
		    offsets_fit(row->machine, machine))
			at = *row;
	if (api == API_8_3) {
		at.function_operation_count -= 4;
		at.function_operations -= 8;
		at.function_file -= 8;
	}
	return at;
}

static void choose_offsets(struct php *php, const struct exports *file)
{
	struct module_header module = find_module(file);
	char *problem = php->interpreter.problem;
	const size_t room = sizeof(php->interpreter.problem);

	php->at = offsets_of(module.api, file->machine);
	if (module.api && module.api < API_8_0)
		snprintf(problem, room, "is a PHP older than 8.0");
	else if (!php->at.api)
		snprintf(problem, room, "is a PHP with API %u, which this faulttrace does not know",
			 module.api);
	else if (module.thread_safe || !php->globals)
		snprintf(problem, room, "is a thread-safe (ZTS) build of PHP");
	else if (module.debug)
		snprintf(problem, room, "is a debug build of PHP");
}

static struct interpreter *recognise(const struct exports *file)
{
	struct php *php;

	if (!exports_find(file, "zend_execute") || !exports_find(file, "execute_ex"))
		return NULL;
	php = must_calloc(1, sizeof(*php));
	php->globals = exports_find(file, "executor_globals");
	choose_offsets(php, file);
	return &php->interpreter;
}

extern const struct fatal_reader php_exceptions;

const struct runtime php_runtime = {
	.name = "PHP",
	.language = LANGUAGE_PHP,
	.recognise = recognise,
	.write_plan = php_write_plan,
	.read_frames = php_read_frames,
	.loops = "execute_ex execute_ex.*",
	.glue = "libffi* ffi.so opcache.so",
	.library_files = "*/vendor/* /usr/share/php/* /usr/local/lib/php/*",
	.probes = probes,
	.fatal = &php_exceptions,
};
