#include "drun/providers/function_sites.h"

#include <dwarf.h>

#include "arch/host.h"
#include "base/text.h"
#include "d_text.h"

#define MAX_FUNCTION_SIZE (16 << 20)
#define MAX_STEPS 32 /* of a search near an instruction */
#define COLD_PART "*.cold *.cold.*"

struct scan {
	struct module *module;
	const struct symbol *function;
	function_site_vec *sites;
	const struct symbol *cold; /* the part that the compiler has moved away */
	bool moved_stack;	   /* some instruction so far has */
};

static bool decode_at(struct module *module, uint64_t address, struct instruction *instruction,
		      bool *takes_probe)
{
	uint8_t code[MAX_INSTRUCTION_SIZE];
	size_t size = elf_file_read(module_file(module), address, code, sizeof(code));

	if (!host_arch->decode(code, size, address, instruction))
		return false;
	if (takes_probe)
		*takes_probe = instruction_takes_uprobe(code, instruction);
	return true;
}

/* The address if an instruction there takes a probe, or else 0. */
static uint64_t if_probed(struct module *module, uint64_t address)
{
	struct instruction instruction;
	bool takes_probe;

	return decode_at(module, address, &instruction, &takes_probe) && takes_probe ? address : 0;
}

/* Whether the code there makes a call and then starts the function again, as Go's does to grow a
 * stack. */
static bool restarts(struct module *module, const struct symbol *function, uint64_t address)
{
	struct instruction now;
	bool called = false;

	for (int step = 0; step < 2 * MAX_STEPS && decode_at(module, address, &now, NULL);
	     step++, address += now.size) {
		if (now.kind == INSTRUCTION_JUMP || now.kind == INSTRUCTION_BRANCH ||
		    now.kind == INSTRUCTION_RETURN)
			return called && now.kind == INSTRUCTION_JUMP &&
			       now.target == function->address;
		if (now.kind != INSTRUCTION_CALL && now.written & REGISTER_BIT(REGISTER_SP))
			return false;
		called |= now.kind == INSTRUCTION_CALL;
	}
	return false;
}

uint64_t function_entry_site(struct module *module, const struct symbol *function)
{
	uint64_t entry = function->address, address = entry;
	struct instruction now;

	/* The test of the stack comes before the function has touched it. */
	for (int step = 0; step < 8 && decode_at(module, address, &now, NULL); step++) {
		address += now.size;
		if (now.kind == INSTRUCTION_BRANCH && restarts(module, function, now.target))
			entry = address;
		else if (now.written & REGISTER_BIT(REGISTER_SP) || now.kind == INSTRUCTION_JUMP ||
			 now.kind == INSTRUCTION_BRANCH)
			break;
	}
	return if_probed(module, entry);
}

uint64_t function_site_after_call(struct module *module, uint64_t address)
{
	struct instruction now;

	for (int step = 0; step < MAX_STEPS && decode_at(module, address, &now, NULL); step++) {
		address = now.kind == INSTRUCTION_JUMP ? now.target : address + now.size;
		if (now.kind == INSTRUCTION_CALL)
			return now.target ? 0 : if_probed(module, address);
		if (now.kind == INSTRUCTION_RETURN)
			break;
	}
	return 0;
}

/* The start-up code's symbols have no size. Such a function ends where no branch leads further. */
static uint64_t measure(struct module *module, uint64_t start)
{
	uint64_t address = start, furthest = start;
	struct instruction now;

	for (int step = 0; step < MAX_STEPS && decode_at(module, address, &now, NULL); step++) {
		address += now.size;
		if (now.kind == INSTRUCTION_BRANCH)
			furthest = MAX(furthest, now.target);
		if ((now.kind == INSTRUCTION_JUMP || now.kind == INSTRUCTION_RETURN) &&
		    address > furthest)
			return address - start;
	}
	return 0;
}

/* Whether the return address is on top of the stack, by the unwind tables if there are any. */
static bool has_no_frame(const struct scan *scan, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = module_unwind_rules(scan->module, address);
	Dwarf_Op *ops;
	size_t count;

	if (!frame)
		return !scan->moved_stack;
	return !dwarf_frame_cfa(frame, &ops, &count) && count == 1 && ops->atom == DW_OP_bregx &&
	       ops->number < host_arch->dwarf_count &&
	       host_arch->registers[ops->number].reg == REGISTER_SP &&
	       ops->number2 == FUNCTION_ENTRY_FRAME_SIZE;
}

static bool is_inside(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->address < symbol->size;
}

/* What is known of each byte of a part. */
enum mark {
	STARTS_INSTRUCTION = 1,
	IS_TARGET = 2,
	IS_CONSTANT = 4,
	IS_RESERVED = 8, /* a trap here makes a later store fail */
};

struct part {
	const struct symbol *symbol;
	const uint8_t *code;
	uint8_t *marks;
};

static bool decode_in(const struct part *part, size_t at, struct instruction *instruction)
{
	return host_arch->decode(part->code + at, part->symbol->size - at,
				 part->symbol->address + at, instruction);
}

static bool has_mark(const struct part *part, uint64_t address, enum mark mark)
{
	return is_inside(part->symbol, address) &&
	       part->marks[address - part->symbol->address] & mark;
}

static void set_mark(const struct part *part, uint64_t address, enum mark mark)
{
	if (is_inside(part->symbol, address))
		part->marks[address - part->symbol->address] |= mark;
}

/* Go and assembly keep constants among their code, and one can look like an instruction. */
static void mark_constant(const struct part *part, const struct instruction *load)
{
	const struct memory_access *access = load->accesses;

	if (load->access_count && access->base == REGISTER_NONE && access->index == REGISTER_NONE)
		for (unsigned int i = 0; i < access->size; i++)
			set_mark(part, access->displacement + i, IS_CONSTANT);
}

/*
 * Marks all that leads to a store from the load that makes its reservation. With a breakpoint there
 * the store would never succeed, and its loop never end. False if the search does not end either.
 */
static bool mark_reserved(const struct part *part)
{
	for (int pass = 0; pass < MAX_STEPS; pass++) {
		bool changed = false;

		for (size_t at = part->symbol->size; at--;) {
			struct instruction now;
			bool goes_on;

			if ((part->marks[at] & (STARTS_INSTRUCTION | IS_RESERVED)) !=
				    STARTS_INSTRUCTION ||
			    instruction_reservation(part->code + at) == RESERVATION_MADE ||
			    !decode_in(part, at, &now))
				continue;
			goes_on = now.kind != INSTRUCTION_JUMP && now.kind != INSTRUCTION_RETURN;
			if ((goes_on && has_mark(part, now.address + now.size, IS_RESERVED)) ||
			    has_mark(part, now.target, IS_RESERVED)) {
				part->marks[at] |= IS_RESERVED;
				changed = true;
			}
		}
		if (!changed)
			return true;
	}
	return false;
}

/* False unless it is all instructions and constants, and every branch lands on an instruction. */
static bool mark_part(const struct part *part)
{
	struct instruction now;
	bool reserves = false;

	for (size_t at = 0; at < part->symbol->size; at += now.size) {
		if (!decode_in(part, at, &now))
			return false;
		if (part->marks[at] & IS_CONSTANT)
			continue;
		part->marks[at] |= STARTS_INSTRUCTION;
		/* The C library jumps over a lock prefix while a process has one thread. */
		if (now.skippable_prefix)
			set_mark(part, now.address + 1, STARTS_INSTRUCTION);
		if (now.target)
			set_mark(part, now.target, IS_TARGET);
		mark_constant(part, &now);
		if (instruction_reservation(part->code + at) == RESERVATION_NEEDED) {
			part->marks[at] |= IS_RESERVED;
			reserves = true;
		}
	}
	for (size_t at = 0; at < part->symbol->size; at++)
		if ((part->marks[at] & (IS_TARGET | STARTS_INSTRUCTION)) == IS_TARGET)
			return false;
	return !reserves || mark_reserved(part);
}

static bool leaves(struct scan *scan, const struct part *part, const struct instruction *now,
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
	return now->kind == INSTRUCTION_JUMP &&
	       (now->target ||
		!jump_is_switch(part->code, now->address - part->symbol->address, now, before)) &&
	       has_no_frame(scan, now->address);
}

static bool scan_part(struct scan *scan, const struct symbol *symbol)
{
	AUTO_FREE uint8_t *code = must_calloc(MIN(symbol->size, MAX_FUNCTION_SIZE) + 1, 1);
	AUTO_FREE uint8_t *marks = must_calloc(MIN(symbol->size, MAX_FUNCTION_SIZE) + 1, 1);
	struct instruction now, before = { .kind = INSTRUCTION_RETURN };
	const struct part part = { .symbol = symbol, .code = code, .marks = marks };

	if (symbol->size > MAX_FUNCTION_SIZE ||
	    elf_file_read(module_file(scan->module), symbol->address, code, symbol->size) !=
		    symbol->size ||
	    !mark_part(&part))
		return false;
	for (size_t at = 0; at < symbol->size; at += now.size) {
		struct function_site site = { symbol->address + at };

		if (!decode_in(&part, at, &now))
			return false;
		if (marks[at] & IS_CONSTANT)
			continue;
		site.leaves = leaves(scan, &part, &now, &before);
		site.has_result = now.kind == INSTRUCTION_RETURN;
		scan->moved_stack |= !site.has_result && now.written & REGISTER_BIT(REGISTER_SP);
		if (instruction_takes_uprobe(code + at, &now) && !(marks[at] & IS_RESERVED))
			vec_push(scan->sites, site);
		else if (site.leaves)
			return false;
		before = now;
	}
	return true;
}

bool function_list_sites(struct module *module, const struct symbol *function,
			 function_site_vec *sites)
{
	struct symbol sized = *function;
	struct scan scan = { module, &sized, sites };
	size_t count = sites->count;

	sized.size = sized.size ?: measure(module, sized.address);
	if (scan_part(&scan, &sized) && (!scan.cold || scan_part(&scan, scan.cold)))
		return true;
	sites->count = count;
	return false;
}
