/* The pid provider: the entry, the returns and each instruction of a process's functions. */
#include <stdio.h>

#include "base/text.h"
#include "d_text.h"
#include "drun/providers/file_search.h"
#include "drun/providers/function_sites.h"

static bool is_offset(const char *name)
{
	return *name && !name[strspn(name, "0123456789abcdef")];
}

/* An empty name means every instruction too, but only of a function that is named in full. */
static bool wants_offsets(const struct d_wanted *wanted)
{
	const char *const *fields = wanted->description->fields;

	return is_offset(fields[D_NAME]) || (!*fields[D_NAME] && *fields[D_FUNCTION_NAME] &&
					     !strpbrk(fields[D_FUNCTION_NAME], "*?["));
}

static bool name_matches(const struct d_wanted *wanted, const char *name)
{
	const char *glob = wanted->description->fields[D_NAME];

	if (!is_offset(name))
		return d_field_matches(glob, name);
	return is_offset(glob) ? strtoull(glob, NULL, 16) == strtoull(name, NULL, 16)
			       : wants_offsets(wanted);
}

/* The aliases of one function, with the best name last. */
struct function {
	const struct symbol *first, *last;
};

static void offer_instruction(struct d_search *s, struct function function, const char *name,
			      uint64_t address, const char *operands)
{
	struct d_probe probe = { .fields = { "pid", NULL, NULL, name } };
	struct usdt_note note = { "pid", name, operands, address };

	probe.flags = is_offset(name) ? 0 : D_SITE_AT_FUNCTION_EDGE;
	vec_for_each(wanted, &s->user->wanted) {
		if (wanted->provider || !d_search_module_matches(s, wanted) ||
		    !name_matches(wanted, name))
			continue;
		for (const struct symbol *alias = function.last; alias >= function.first; alias--) {
			if (!d_search_function_matches(s, wanted, alias->name))
				continue;
			d_search_want(s, &probe, wanted);
			if (!probe.fields[D_FUNCTION_NAME])
				probe.fields[D_FUNCTION_NAME] = arena_copy(
					&s->notes.arena, alias->name, strcspn(alias->name, "@"));
		}
	}
	if (elf_file_offset_of(s->scope.file, address, &note.offset))
		d_search_add_site(s, &probe, &note);
	else
		vec_free(&probe.bits);
}

static void offer_inside(struct d_search *s, struct function function, bool returns, bool offsets)
{
	AUTO_VEC function_site_vec sites = {};

	s->unsafe += !function_list_sites(s->module, function.last, &sites);
	vec_for_each(site, &sites) {
		uint64_t offset = site->address - function.last->address;
		char text[64];

		if (returns && site->leaves) {
			snprintf(text, sizeof(text), "-8@" CONSTANT_PREFIX "%lld %s",
				 (long long)offset, FUNCTION_RESULT_OPERAND);
			offer_instruction(s, function, "return", site->address, text);
		}
		/* A cold part can lie before its function. */
		if (offsets && site->address >= function.last->address) {
			snprintf(text, sizeof(text), "%llx", (unsigned long long)offset);
			offer_instruction(s, function, text, site->address, "");
		}
	}
}

static void offer_function(struct d_search *s, struct function function)
{
	bool enters = false, returns = false, offsets = false;
	uint64_t entry;

	vec_for_each(wanted, &s->user->wanted) {
		bool matches = false;

		if (wanted->provider || wanted->pid != s->pid ||
		    !d_search_module_matches(s, wanted))
			continue;
		for (const struct symbol *alias = function.first; alias <= function.last; alias++)
			matches = matches || d_search_function_matches(s, wanted, alias->name);
		if (!matches)
			continue;
		if (function.last->type == STT_GNU_IFUNC) {
			wanted->is_indirect = true;
			continue;
		}
		enters |= name_matches(wanted, "entry");
		returns |= name_matches(wanted, "return");
		offsets |= wants_offsets(wanted);
	}
	entry = enters || returns ? function_entry_site(s->module, function.last) : 0;
	/* A return without its entry would upset a script that pairs them. */
	s->unsafe += entry ? 0 : enters + returns;
	if ((returns && entry) || offsets)
		offer_inside(s, function, returns && entry, offsets);
	/* Of the probes on one instruction, the kernel runs the one that came last first. */
	if (enters && entry)
		offer_instruction(s, function, "entry", entry, FUNCTION_ARGUMENT_OPERANDS);
}

void d_offer_functions(struct d_search *s)
{
	const struct symtab *table = NULL;
	struct function function = {};

	vec_for_each(wanted, &s->user->wanted)
		if (!wanted->provider && wanted->pid == s->pid &&
		    d_search_module_matches(s, wanted))
			table = module_symbols(s->module);
	if (!table)
		return;
	vec_for_each(symbol, &table->symbols) {
		function = (struct function){ function.first ?: symbol, symbol };
		if (symbol < vec_last(&table->symbols) && symbol[1].address == symbol->address)
			continue;
		if ((symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) &&
		    !strstr(symbol->name, ".cold"))
			offer_function(s, function);
		function.first = NULL;
	}
}
