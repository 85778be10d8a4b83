#include "elf/module.h"

#include <fcntl.h>

#include "base/cursor.h"
#include "base/strbuf.h"
#include "elf/frame_index.h"
#include "elf/split_unit.h"

struct module {
	struct file_origin origin;
	struct debug_search *search;
	struct elf_file *file, *debug_file, *mini_file;
	Elf *whole; /* for eh_frame, if no section has it */
	Dwarf_CFI *eh_frame;
	struct dwarf_image image, shared_image;
	struct split_units split_units;
	const char *problem;
	struct dwarf_index *index;
	struct symtab symbols, own_symbols;
	struct map call_sites;
	struct interpreter *interpreter;
	bool searched, dwarf_loaded, symbols_loaded, own_symbols_loaded;
};

/*
 * With no section to give the size of the tables, libdw reads the whole file. libelf then never
 * frees the sections that it had read before, so that takes a handle of its own.
 */
static void read_frame_tables(struct module *module)
{
	if (elf_file_has(module->file, ".eh_frame")) {
		module->eh_frame = dwarf_getcfi_elf(module->file->elf);
	} else if (elf_file_is_small(module->file)) {
		module->whole = elf_begin(module->file->fd, ELF_C_READ, NULL);
		if (elf_rawfile(module->whole, NULL))
			module->eh_frame = dwarf_getcfi_elf(module->whole);
	}
}

struct module *module_create(struct elf_file *file, struct file_origin origin,
			     struct debug_search *search)
{
	struct module *module = must_calloc(1, sizeof(*module));

	module->file = file;
	module->search = search;
	module->origin.path = must_strdup(origin.path);
	module->origin.root_fd = fcntl(origin.root_fd, F_DUPFD_CLOEXEC, 0);
	read_frame_tables(module);
	return module;
}

void module_destroy(struct module *module)
{
	if (!module)
		return;
	map_for_each(entry, &module->call_sites)
		free(entry->value);
	map_deinit(&module->call_sites);
	free(module->interpreter);
	symtab_deinit(&module->symbols);
	symtab_deinit(&module->own_symbols);
	dwarf_index_destroy(module->index);
	dwarf_image_deinit(&module->image);
	dwarf_image_deinit(&module->shared_image);
	split_units_deinit(&module->split_units);
	dwarf_cfi_end(module->eh_frame);
	elf_end(module->whole);
	elf_file_close(module->mini_file);
	elf_file_close(module->debug_file);
	elf_file_close(module->file);
	close_fd(&module->origin.root_fd);
	free((char *)module->origin.path);
	free(module);
}

const struct elf_file *module_file(const struct module *module)
{
	return module->file;
}

/* The file that has the DWARF, if any has. */
static const struct elf_file *debug_file(struct module *module)
{
	if (!module->searched && module->search &&
	    !elf_file_has(module->file, ".debug_info .zdebug_info")) {
		module->debug_file =
			debug_search_debug_file(module->search, module->file, module->origin);
		module->problem = module->problem ?: module->search->problem;
	}
	module->searched = true;
	return module->debug_file ?: module->file;
}

const struct symtab *module_symbols(struct module *module)
{
	if (module->symbols_loaded)
		return &module->symbols;
	module->symbols_loaded = true;
	symtab_add_file(&module->symbols, module->file);
	if (debug_file(module) == module->file)
		module->mini_file = debug_search_mini_debug_info(module->file, &module->problem);
	symtab_add_file(&module->symbols, module->debug_file ?: module->mini_file);
	symtab_finish(&module->symbols);
	return &module->symbols;
}

const struct symtab *module_own_symbols(struct module *module)
{
	const char *ignored = NULL;

	if (debug_file(module) == module->file)
		return module_symbols(module);
	if (module->own_symbols_loaded)
		return &module->own_symbols;
	module->own_symbols_loaded = true;
	module->mini_file = debug_search_mini_debug_info(module->file, &ignored);
	symtab_add_file(&module->own_symbols, module->file);
	symtab_add_file(&module->own_symbols, module->mini_file);
	symtab_finish(&module->own_symbols);
	return &module->own_symbols;
}

const char *module_symbol_name(struct module *module, uint64_t address)
{
	const struct symbol *symbol = symtab_at(module_symbols(module), address);

	return symbol ? symbol->name : NULL;
}

/* Joins on the file that dwz made, if the DWARF depends on one. Returns NULL, or the problem. */
static const char *attach_shared_dwarf(struct module *module)
{
	const struct elf_file *user = debug_file(module);
	const char *name, *problem = NULL;
	AUTO_ELF_FILE shared = NULL;
	AUTO_STRBUF build_id = {};
	struct cursor link;
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(elf_file_section(user, ".gnu_debugaltlink", &header), NULL);

	if (!data || !data->d_buf)
		return NULL;
	link = cursor_over(data->d_buf, data->d_size);
	name = cursor_string(&link);
	strbuf_put_hex(&build_id, link.at, MIN(link.left, MAX_BUILD_ID_SIZE));
	if (module->search && !link.failed)
		shared = debug_search_shared_file(module->search, strbuf_string(&build_id), name,
						  user, module->origin);
	if (shared)
		problem =
			dwarf_image_init(&module->shared_image, shared, &module->split_units.room);
	if (!module->shared_image.dwarf)
		return problem ?: "has debug info that needs a dwz file, which was not found";
	dwarf_setalt(module->image.dwarf, module->shared_image.dwarf);
	return NULL;
}

static Dwarf *load_dwarf(struct module *module)
{
	const char *problem;

	if (module->dwarf_loaded)
		return module->image.dwarf;
	module->dwarf_loaded = true;
	module->split_units =
		(struct split_units){ module->origin, debug_file(module), MAX_DWARF_SIZE };
	problem = dwarf_image_init(&module->image, debug_file(module), &module->split_units.room);
	if (module->image.dwarf)
		problem = attach_shared_dwarf(module);
	if (problem) {
		module->problem = problem;
		dwarf_image_deinit(&module->image);
	}
	return module->image.dwarf;
}

struct dwarf_index *module_dwarf(struct module *module)
{
	if (!module->index && load_dwarf(module))
		module->index = dwarf_index_create(module->image.dwarf, &module->split_units);
	return module->index;
}

const char *module_problem(const struct module *module)
{
	if (module->file->too_large || (module->debug_file && module->debug_file->too_large))
		return "has sections that are too large to read, or are mostly holes";
	if (module->problem)
		return module->problem;
	if (module->index && dwarf_index_is_partial(module->index))
		return "has debug info with more address ranges than are read";
	if (module->split_units.missing)
		return "has debug info that needs a .dwp or .dwo file, which was not found";
	return NULL;
}

Dwarf_Frame *module_unwind_rules(struct module *module, uint64_t address)
{
	Dwarf_Frame *rules;

	if (!dwarf_cfi_addrframe(module->eh_frame, address, &rules))
		return rules;
	/* Loading DWARF unpacks all of it, and most has no rules. */
	if ((module->dwarf_loaded ||
	     elf_file_has(debug_file(module), ".debug_frame .zdebug_frame")) &&
	    !dwarf_cfi_addrframe(dwarf_getcfi(load_dwarf(module)), address, &rules))
		return rules;
	return NULL;
}

struct map *module_call_sites(struct module *module)
{
	return &module->call_sites;
}

struct interpreter **module_interpreter(struct module *module)
{
	return &module->interpreter;
}

uint64_t module_function_start(struct module *module, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *rules = NULL;
	uint64_t start;

	/* The index has no ends, so it takes rules to show that the address is inside. */
	if (dwarf_cfi_addrframe(module->eh_frame, address, &rules) ||
	    !frame_index_find(module->file, address, &start))
		return address;
	return start;
}
