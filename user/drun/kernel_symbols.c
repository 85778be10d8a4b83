#include "drun/kernel_symbols.h"

#include "base/file.h"
#include "base/text.h"
#include "machine.h"

#define MAX_FILE_SIZE (256 << 20)
/* The list has no sizes. A symbol ends where the next begins, if that is this near. */
#define MAX_SYMBOL_SIZE (256 << 10)

void d_kernel_symbols_deinit(struct d_kernel_symbols *symbols)
{
	strbuf_deinit(&symbols->text);
	vec_free(&symbols->sorted);
}

static int by_address(const void *left, const void *right)
{
	const struct d_kernel_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->name, b->name);
}

/* A line is: ADDRESS TYPE NAME, and for a module's a tab and [MODULE]. */
static void read_list(struct d_kernel_symbols *symbols)
{
	char *rest;

	if (symbols->read)
		return;
	symbols->read = true;
	file_read(&symbols->text, MAX_FILE_SIZE, "/proc/kallsyms");
	rest = strbuf_string(&symbols->text);
	for (char *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		char *module = strstr(line, "\t[");

		if (!address || strlen(line) < 4)
			continue;
		if (module) {
			*module = '\0';
			*strchrnul(module + 2, ']') = '\0';
		}
		vec_push(&symbols->sorted, { address, line + 3, module ? module + 2 : "vmlinux" });
	}
	vec_sort(&symbols->sorted, by_address);
}

uint64_t d_kernel_symbols_find(struct d_kernel_symbols *symbols, const char *name)
{
	read_list(symbols);
	vec_for_each(symbol, &symbols->sorted)
		if (streq(symbol->name, name))
			return symbol->address;
	return 0;
}

const struct d_kernel_symbol *d_kernel_symbols_at(struct d_kernel_symbols *symbols,
						  uint64_t address)
{
	const struct d_kernel_symbol *after;
	size_t rank;

	if (address < FT_USER_END)
		return NULL;
	read_list(symbols);
	rank = vec_rank(&symbols->sorted, address, address);
	if (!rank || rank == symbols->sorted.count)
		return NULL;
	after = &symbols->sorted.items[rank];
	return after->address - after[-1].address <= MAX_SYMBOL_SIZE ? after - 1 : NULL;
}
