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

/* The aliases of one function, with the best name last. */
struct function {
	const struct symbol *first, *last;
};

static void offer_instruction(struct d_search *s, struct function function, const char *name,
			      uint64_t address, const char *operands)
{
	struct d_probe probe = { .fields = { "pid", NULL, NULL, name } };
	struct usdt_note note = { "pid", name, operands, address };

	probe.at_function_edge = !is_offset(name);
	vec_for_each(wanted, &s->user->wanted) {
		const char *glob = wanted->description->fields[D_NAME];

		if (wanted->provider || !d_search_module_matches(s, wanted) ||
		    !(probe.at_function_edge ? d_field_matches(glob, name) : streq(glob, name)))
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

static void offer_inside(struct d_search *s, struct function function,
			 const struct d_wanted *wanted, bool *returns_offered)
{
	const char *name = wanted->description->fields[D_NAME];
	AUTO_VEC function_site_vec sites = {};

	if (!is_offset(name) && (!d_field_matches(name, "return") || *returns_offered))
		return;
	*returns_offered |= !is_offset(name);
	/* A return without its entry would upset a script that pairs them. */
	s->unsafe += (!is_offset(name) && !function_entry_takes_probe(s->module, function.last)) ||
		     !function_list_sites(s->module, function.last, &sites);
	vec_for_each(site, &sites) {
		uint64_t offset = site->address - function.last->address;
		char operands[64];

		snprintf(operands, sizeof(operands), "-8@$%lld %s", (long long)offset,
			 FUNCTION_RESULT_OPERAND);
		if (is_offset(name) ? offset == strtoull(name, NULL, 16) : site->leaves)
			offer_instruction(s, function, is_offset(name) ? name : "return",
					  site->address, is_offset(name) ? "" : operands);
	}
}

static void offer_function(struct d_search *s, struct function function)
{
	bool entry_wanted = false, returns_offered = false;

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
		entry_wanted |= d_field_matches(wanted->description->fields[D_NAME], "entry");
		offer_inside(s, function, wanted, &returns_offered);
	}
	/* Where a function is one instruction, the kernel runs the probe that came last first. */
	if (entry_wanted && function_entry_takes_probe(s->module, function.last))
		offer_instruction(s, function, "entry", function.last->address,
				  FUNCTION_ARGUMENT_OPERANDS);
	else
		s->unsafe += entry_wanted;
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
