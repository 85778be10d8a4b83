#include "elf/module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>

#include "base/strbuf.h"
#include "elf/frame_index.h"
#include "elf/inflated.h"

struct module {
	struct file_origin origin;
	struct debug_search *search;
	struct elf_file *file, *debug_file, *shared_file, *mini_file;
	Dwarf_CFI *eh_frame;
	struct inflated inflated;
	Dwarf *dwarf, *shared_dwarf;
	struct dwarf_index *index;
	struct symtab symbols;
	struct map call_sites;
	bool go, searched, dwarf_loaded, symbols_loaded;
};

struct module *module_create(struct elf_file *file, struct file_origin origin,
			     struct debug_search *search)
{
	struct module *module = must_calloc(1, sizeof(*module));
	GElf_Shdr header;

	module->file = file;
	module->search = search;
	module->origin.path = must_strdup(origin.path);
	module->origin.root_fd = fcntl(origin.root_fd, F_DUPFD_CLOEXEC, 0);
	module->eh_frame = dwarf_getcfi_elf(file->elf);
	module->go = elf_file_section(file, ".go.buildinfo", &header);
	return module;
}

void module_destroy(struct module *module)
{
	if (!module)
		return;
	map_for_each(entry, &module->call_sites)
		free(entry->value);
	map_deinit(&module->call_sites);
	symtab_deinit(&module->symbols);
	dwarf_index_destroy(module->index);
	dwarf_end(module->dwarf);
	dwarf_end(module->shared_dwarf);
	inflated_deinit(&module->inflated);
	dwarf_cfi_end(module->eh_frame);
	elf_file_close(module->mini_file);
	elf_file_close(module->shared_file);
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

bool module_is_go(const struct module *module)
{
	return module->go;
}

/* The file that has the DWARF, if any has. */
static const struct elf_file *debug_file(struct module *module)
{
	GElf_Shdr header;

	if (!module->searched && module->search &&
	    !elf_file_section(module->file, ".debug_info", &header) &&
	    !elf_file_section(module->file, ".zdebug_info", &header))
		module->debug_file =
			debug_search_debug_file(module->search, module->file, module->origin);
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
		module->mini_file = debug_search_mini_debug_info(module->file);
	symtab_add_file(&module->symbols, module->debug_file ?: module->mini_file);
	symtab_finish(&module->symbols);
	return &module->symbols;
}

/* False if the DWARF depends on a dwz file that is not to be found. */
static bool attach_shared_dwarf(struct module *module)
{
	AUTO_STRBUF build_id = {};
	const char *name;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(module->dwarf, &name, &id);

	if (size <= 0 || !module->search)
		return size <= 0;
	strbuf_put_hex(&build_id, id, MIN(size, MAX_BUILD_ID_SIZE));
	module->shared_file = debug_search_shared_file(module->search, strbuf_string(&build_id),
						       name, debug_file(module), module->origin);
	if (module->shared_file)
		module->shared_dwarf =
			dwarf_begin_elf(module->shared_file->elf, DWARF_C_READ, NULL);
	dwarf_setalt(module->dwarf, module->shared_dwarf);
	return module->shared_dwarf;
}

static Dwarf *load_dwarf(struct module *module)
{
	if (module->dwarf_loaded)
		return module->dwarf;
	module->dwarf_loaded = true;
	module->dwarf = dwarf_begin_elf(inflated_init(&module->inflated, debug_file(module)),
					DWARF_C_READ, NULL);
	/* Left to itself, libdw would take any file of that name, and give its names as ours. */
	if (module->dwarf && !attach_shared_dwarf(module)) {
		dwarf_end(module->dwarf);
		module->dwarf = NULL;
	}
	return module->dwarf;
}

struct dwarf_index *module_dwarf(struct module *module)
{
	if (!module->index && load_dwarf(module))
		module->index = dwarf_index_create(module->dwarf);
	return module->index;
}

static bool has_debug_frame(struct module *module)
{
	GElf_Shdr header;

	return elf_file_section(debug_file(module), ".debug_frame", &header) ||
	       elf_file_section(debug_file(module), ".zdebug_frame", &header);
}

Dwarf_Frame *module_unwind_rules(struct module *module, uint64_t address)
{
	Dwarf_Frame *rules;

	if (!dwarf_cfi_addrframe(module->eh_frame, address, &rules))
		return rules;
	/* Loading DWARF unpacks all of it, and most has no rules. */
	if ((module->dwarf_loaded || has_debug_frame(module)) &&
	    !dwarf_cfi_addrframe(dwarf_getcfi(load_dwarf(module)), address, &rules))
		return rules;
	return NULL;
}

struct map *module_call_sites(struct module *module)
{
	return &module->call_sites;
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
