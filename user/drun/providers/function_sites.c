#include "drun/providers/function_sites.h"

#include <dwarf.h>

#include "arch/host.h"
#include "base/text.h"
#include "d_text.h"

#define MAX_FUNCTION_SIZE (16 << 20)
#define COLD_PART "*.cold *.cold.*"

struct scan {
	struct module *module;
	const struct symbol *function;
	function_site_vec *sites;
	const struct symbol *cold; /* the part that the compiler has moved away */
};

bool function_entry_takes_probe(struct module *module, const struct symbol *function)
{
	uint8_t code[MAX_INSTRUCTION_SIZE];
	size_t size = elf_file_read(module_file(module), function->address, code, sizeof(code));
	struct instruction first;

	return host_arch->decode(code, size, function->address, &first) &&
	       instruction_takes_uprobe(code, &first);
}

/* Whether the return address is on top of the stack, by the unwind tables. */
static bool has_no_frame(struct module *module, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = module_unwind_rules(module, address);
	Dwarf_Op *ops;
	size_t count;

	return frame && !dwarf_frame_cfa(frame, &ops, &count) && count == 1 &&
	       ops->atom == DW_OP_bregx && ops->number < host_arch->dwarf_count &&
	       host_arch->registers[ops->number].reg == REGISTER_SP &&
	       ops->number2 == FUNCTION_ENTRY_FRAME_SIZE;
}

static bool is_inside(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->address < symbol->size;
}

/* A switch jumps through a table, or to the sum that the instruction before it has made. */
static bool is_switch(const struct instruction *jump, const struct instruction *before)
{
	if (jump->access_count)
		return jump->accesses[0].index != REGISTER_NONE;
	return before->kind == INSTRUCTION_OTHER && before->written >> jump->source & 1;
}

static bool leaves(struct scan *scan, const struct instruction *now,
		   const struct instruction *before)
{
	const struct symbol *target;

	if (now->kind == INSTRUCTION_RETURN)
		return true;
	if ((now->kind != INSTRUCTION_JUMP && now->kind != INSTRUCTION_BRANCH) ||
	    is_inside(scan->function, now->target))
		return false;
	target = now->target ? symtab_at(module_symbols(scan->module), now->target) : NULL;
	if (target && matches_any(target->name, COLD_PART)) {
		scan->cold = target;
		return false;
	}
	return now->kind == INSTRUCTION_JUMP && (now->target || !is_switch(now, before)) &&
	       has_no_frame(scan->module, now->address);
}

static bool scan_part(struct scan *scan, const struct symbol *part)
{
	AUTO_FREE uint8_t *code = must_calloc(MIN(part->size, MAX_FUNCTION_SIZE) + 1, 1);
	AUTO_FREE bool *starts = must_calloc(MIN(part->size, MAX_FUNCTION_SIZE) + 1, 1);
	AUTO_VEC VEC(uint64_t) targets = {};
	struct instruction now, before = { .kind = INSTRUCTION_RETURN };

	if (part->size > MAX_FUNCTION_SIZE ||
	    elf_file_read(module_file(scan->module), part->address, code, part->size) != part->size)
		return false;
	for (size_t at = 0; at < part->size; at += now.size, before = now) {
		struct function_site site = { part->address + at };

		if (!host_arch->decode(code + at, part->size - at, site.address, &now))
			return false;
		starts[at] = true;
		/* The C library jumps over a lock prefix while a process has one thread. */
		starts[at + 1] = now.skippable_prefix;
		if (now.target && is_inside(part, now.target))
			vec_push(&targets, now.target - part->address);
		site.leaves = leaves(scan, &now, &before);
		if (instruction_takes_uprobe(code + at, &now))
			vec_push(scan->sites, site);
		else if (site.leaves)
			return false;
	}
	vec_for_each(target, &targets)
		if (!starts[*target])
			return false;
	return true;
}

bool function_list_sites(struct module *module, const struct symbol *function,
			 function_site_vec *sites)
{
	struct scan scan = { module, function, sites };
	size_t count = sites->count;

	if (scan_part(&scan, function) && (!scan.cold || scan_part(&scan, scan.cold)))
		return true;
	sites->count = count;
	return false;
}
