#include "elf/symtab.h"

/* Any number of symbols can share one long name, or lie inside one large symbol. */
#define COMPARED_LENGTH 1024
#define MAX_INNER_SYMBOLS 4096

static void add_section(struct symtab *table, Elf *elf, Elf_Scn *section, size_t names)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;

	for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
		struct symbol symbol = {
			.address = entry.st_value,
			.size = entry.st_size,
			.name = elf_strptr(elf, names, entry.st_name),
			.type = GELF_ST_TYPE(entry.st_info),
			.binding = GELF_ST_BIND(entry.st_info),
		};

		if (symbol.name && symbol.name[0] && entry.st_shndx != SHN_UNDEF &&
		    entry.st_shndx != SHN_ABS && symbol.type != STT_SECTION)
			vec_push(&table->symbols, symbol);
	}
}

void symtab_add_file(struct symtab *table, const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			add_section(table, file->elf, section, header.sh_link);
}

/* Among names for one thing, lower is the one that a programmer would have written. */
static size_t obscurity(const struct symbol *symbol)
{
	size_t length = strnlen(symbol->name, COMPARED_LENGTH), underscores = 0;

	while (underscores < length && symbol->name[underscores] == '_')
		underscores++;
	return (symbol->binding == STB_LOCAL ? 1000 : 0) + 100 * underscores +
	       (memchr(symbol->name, '@', length) ? 50 : 0) + MIN(length, 49);
}

/* Look-ups go backwards, so the best of a place comes last. */
static int by_address(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return COMPARE(obscurity(b), obscurity(a)) ?: strncmp(b->name, a->name, COMPARED_LENGTH);
}

void symtab_finish(struct symtab *table)
{
	uint64_t reach = 0;

	vec_sort(&table->symbols, by_address);
	vec_for_each(symbol, &table->symbols) {
		if (symbol->type != STT_TLS)
			reach = MAX(reach, symbol->address + symbol->size);
		symbol->reach = reach;
	}
}

void symtab_deinit(struct symtab *table)
{
	vec_free(&table->symbols);
}

const struct symbol *symtab_at(const struct symtab *table, uint64_t address)
{
	size_t rank = vec_rank(&table->symbols, address, address);

	for (size_t i = rank; i-- && rank - i <= MAX_INNER_SYMBOLS;) {
		const struct symbol *symbol = &table->symbols.items[i];

		if (symbol->reach <= address)
			break;
		if (address - symbol->address < symbol->size && symbol->type != STT_TLS)
			return symbol;
	}
	return NULL;
}

const struct symbol *symtab_find(const struct symtab *table, const char *name)
{
	const struct symbol *found = NULL;
	size_t length = strlen(name);

	vec_for_each(symbol, &table->symbols) {
		if (strncmp(symbol->name, name, length) != 0 ||
		    (symbol->name[length] && symbol->name[length] != '@'))
			continue;
		if (found && found->address != symbol->address)
			return NULL;
		found = symbol;
	}
	return found;
}
