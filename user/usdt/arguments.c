#include "usdt/arguments.h"

#include <ctype.h>

#include "arch/host.h"
#include "arch/operand.h"

/* Each operand that names a symbol has the whole table searched. */
#define MAX_SEARCHED_SYMBOLS (1 << 28)
#define SYMBOL_PAGE_SIZE 4096

struct declared {
	unsigned long size;
	bool is_signed, is_float;
};

void argument_scope_deinit(struct argument_scope *scope)
{
	symtab_deinit(&scope->symbols);
}

const char *value_type_name(enum value_type type)
{
	static const char *const names[VALUE_TYPES] = { "int",	 "uint",  "hex",
							"float", "float", "str" };

	return names[type];
}

/* The length of the "-4@" or "8f@" that text begins with, or 0. */
static size_t parse_size(const char *text, struct declared *declared)
{
	const char *at = text + (*text == '-');
	struct declared found = { .is_signed = *text == '-' };
	char *end;

	if (!isdigit((unsigned char)*at))
		return 0;
	found.size = strtoul(at, &end, 10);
	found.is_float = *end == 'f';
	end += found.is_float;
	/* With no size, the number is the start of the operand. */
	if (*end != '@')
		return 0;
	*declared = found;
	return end + 1 - text;
}

/* An operand may have spaces in it, so an argument ends only where the next one begins. */
static char *next_argument(char **rest, bool sized)
{
	char *start = *rest + strspn(*rest, " "), *end = start;
	bool in_brackets = false;
	struct declared ignored;

	if (!*start)
		return NULL;
	for (; *end; end++) {
		if (*end == ' ' && (sized ? parse_size(end + 1, &ignored) : !in_brackets))
			break;
		in_brackets = *end == '[' || (in_brackets && *end != ']');
	}
	*rest = end + (*end != '\0');
	*end = '\0';
	return start;
}

static bool add_symbol(struct argument_scope *scope, const struct usdt_note *note,
		       const struct operand *operand, struct ft_arg *arg)
{
	const GElf_Phdr *tls = elf_file_segment(scope->file, PT_TLS);
	const struct symbol *symbol;
	uint64_t from = note->address;

	if (!scope->symbols_read) {
		symtab_add_file(&scope->symbols, scope->file);
		scope->symbols_read = true;
	}
	scope->symbols_searched += scope->symbols.symbols.count;
	if (scope->symbols_searched > MAX_SEARCHED_SYMBOLS)
		return false;
	symbol = symtab_find(&scope->symbols, operand->symbol);
	if (!symbol || (symbol->type == STT_TLS) != operand->thread_local)
		return false;
	if (operand->within_page) {
		/* A file is loaded at a multiple of the page size, so this part never changes. */
		arg->displacement = (int64_t)(((uint64_t)arg->displacement + symbol->address) %
					      SYMBOL_PAGE_SIZE);
		return true;
	}
	if (operand->thread_local) {
		/* Only a program uses this form. */
		if (!tls)
			return false;
		from = -tls_block_offset(tls->p_vaddr, tls->p_memsz, tls->p_align);
	} else {
		arg->origin = FT_PC;
	}
	arg->displacement = (int64_t)((uint64_t)arg->displacement + symbol->address - from);
	return true;
}

static void compile_operand(struct argument_scope *scope, const struct usdt_note *note,
			    const char *text, const struct declared *declared, struct ft_arg *arg)
{
	struct operand operand;

	*arg = (struct ft_arg){ .base = FT_ZERO, .origin = FT_ZERO, .index = FT_ZERO };
	if (declared->size < 1 || declared->size > sizeof(uint64_t) ||
	    !operand_parse(text, &operand))
		return;
	arg->displacement = operand.displacement;
	arg->base = operand.base;
	arg->index = operand.index;
	arg->scale = operand.scale;
	arg->origin = operand.thread_local ? FT_TLS : FT_ZERO;
	arg->size = declared->size;
	if (operand.symbol[0] && !add_symbol(scope, note, &operand, arg))
		return;
	if (operand.kind == OPERAND_REGISTER)
		arg->size = MIN(arg->size, operand.register_size);
	arg->flags = FT_ARG_AVAILABLE | (operand.kind == OPERAND_MEMORY ? FT_ARG_MEMORY : 0) |
		     (operand.high_byte ? FT_ARG_HIGH_BYTE : 0) |
		     (operand.index_width != INDEX_WHOLE ? FT_ARG_INDEX_32 : 0) |
		     (operand.index_width == INDEX_SIGNED_32 ? FT_ARG_INDEX_SIGNED : 0);
}

static enum value_type apply_type(enum arg_type type, const struct declared *declared,
				  struct ft_arg *arg)
{
	if (type == ARG_DEFAULT)
		type = declared->is_float ? ARG_FLOAT : declared->is_signed ? ARG_INT : ARG_UINT;
	switch (type) {
	case ARG_INT:
		arg->flags |= FT_ARG_SIGNED;
		return VALUE_INT;
	case ARG_HEX:
		return VALUE_HEX;
	case ARG_FLOAT:
		if (arg->size != sizeof(float) && arg->size != sizeof(double))
			arg->flags &= ~FT_ARG_AVAILABLE;
		return arg->size == sizeof(float) ? VALUE_FLOAT : VALUE_DOUBLE;
	case ARG_STR:
	case ARG_COUNTED_STR:
		arg->flags |= FT_ARG_STRING | (type == ARG_COUNTED_STR ? FT_ARG_COUNTED : 0);
		return VALUE_STRING;
	default:
		return VALUE_UINT;
	}
}

/* Takes the next NAME[:TYPE] of a catalogue entry. */
static enum arg_type next_catalogued(const char **at, struct arena *arena, const char **name)
{
	size_t length = strcspn(*at, " "), name_length = strcspn(*at, ": ");
	enum arg_type type = ARG_DEFAULT;

	*name = length ? arena_copy(arena, *at, name_length) : NULL;
	if (name_length < length)
		type = arg_type_parse(*at + name_length + 1, length - name_length - 1);
	*at += length + ((*at)[length] == ' ');
	return type;
}

void arguments_compile(struct argument_scope *scope, const struct usdt_note *note,
		       const struct probe_spec *spec, struct arena *arena,
		       struct site_arguments *compiled)
{
	AUTO_FREE char *list = must_strdup(note->arguments);
	struct ft_site *site = &compiled->kernel;
	char *rest = list, *operands[FT_MAX_ARGS] = {};
	bool sized = strchr(list, '@');
	const char *catalogued;
	AUTO_ARENA scratch = {};

	*compiled = (struct site_arguments){};
	while (site->arg_count < FT_MAX_ARGS &&
	       (operands[site->arg_count] = next_argument(&rest, sized)))
		site->arg_count++;
	catalogued = catalogue_arguments(note->provider, note->name, site->arg_count, &scratch);
	for (size_t index = 0; index < FT_MAX_ARGS && operands[index]; index++) {
		const char *text = operands[index];
		struct declared declared = { sizeof(uint64_t) };
		struct ft_arg *arg = &site->args[index];
		enum arg_type type = next_catalogued(&catalogued, arena, &compiled->names[index]);

		compile_operand(scope, note, text + parse_size(text, &declared), &declared, arg);
		/* Another version of the program may pass something that cannot be a pointer. */
		if (type >= ARG_STR && declared.size != sizeof(uint64_t)) {
			type = ARG_DEFAULT;
			compiled->names[index] = NULL;
		}
		if (spec && spec->types[index])
			type = spec->types[index];
		compiled->types[index] = apply_type(type, &declared, arg);
		site->string_count += compiled->types[index] == VALUE_STRING;
	}
	for (size_t i = 0; i < site->arg_count; i++)
		if ((site->args[i].flags & FT_ARG_COUNTED) &&
		    !(i + 1 < site->arg_count && (site->args[i + 1].flags & FT_ARG_AVAILABLE)))
			site->args[i].flags &= ~FT_ARG_AVAILABLE;
}
