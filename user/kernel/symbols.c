#include "kernel/symbols.h"

#include <errno.h>
#include <stdio.h>

#include "kernel/refusal.h"
#include "kernel/tracer.h"
#include "symbols.skel.h"

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
	symbols_bpf__destroy(symbols->bpf);
	map_deinit(&symbols->by_address);
	arena_deinit(&symbols->arena);
}

static struct symbols_bpf *load(struct kernel_symbols *symbols)
{
	if (!symbols->tried) {
		refusal_route_libbpf();
		symbols->bpf = symbols_bpf__open_and_load();
	}
	symbols->tried = true;
	return symbols->bpf;
}

int kernel_symbols_load(struct kernel_symbols *symbols, struct error *error)
{
	return load(symbols) ? 0 : refusal_explain(error, errno ?: EINVAL, "load the BPF programs");
}

uint64_t kernel_symbols_find(struct kernel_symbols *symbols, const char *name)
{
	struct symbols_bpf *bpf = load(symbols);

	if (!bpf)
		return 0;
	snprintf(bpf->bss->text, sizeof(bpf->bss->text), "%s", name);
	return tracer_run_program(bpf_program__fd(bpf->progs.find_name), NULL, 0)
		       ? 0
		       : bpf->bss->address;
}

struct kernel_symbol kernel_symbols_at(struct kernel_symbols *symbols, uint64_t address)
{
	struct kernel_symbol *symbol = map_get(&symbols->by_address, KEY(address));
	struct symbols_bpf *bpf;
	char *rest;

	if (symbol)
		return *symbol;
	bpf = address < FT_USER_END ? NULL : load(symbols);
	if (!bpf)
		return (struct kernel_symbol){};
	bpf->bss->address = address;
	if (tracer_run_program(bpf_program__fd(bpf->progs.name_address), NULL, 0) ||
	    !strchr(bpf->bss->text, '+'))
		return (struct kernel_symbol){};
	rest = arena_strdup(&symbols->arena, bpf->bss->text);
	symbol = arena_alloc(&symbols->arena, sizeof(*symbol));
	symbol->name = strsep(&rest, "+");
	symbol->offset = strtoull(strsep(&rest, "["), NULL, 16);
	symbol->module = strsep(&rest, " ]");
	map_put(&symbols->by_address, KEY(address), symbol);
	return *symbol;
}
