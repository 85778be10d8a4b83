#include "symbols/symbolize.h"

#include <dwarf.h>
#include <limits.h>

#include "base/clock.h"
#include "symbols/names.h"
#include "symbols/tail_calls.h"

struct cached_frames {
	size_t count;
	struct frame frames[];
};

void symbolizer_deinit(struct symbolizer *symbolizer)
{
	map_deinit(&symbolizer->frames);
	map_deinit(&symbolizer->tail_calls);
}

bool symbolizer_is_spent(const struct symbolizer *symbolizer)
{
	return symbolizer->spent_ns >= MAX_NAMING_SECONDS * NS_PER_SECOND;
}

static uint64_t cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static const char *full_path(const char *file, Dwarf_Die *unit, struct arena *arena)
{
	const char *directory = die_string(unit, DW_AT_comp_dir);

	file = name_shorten(file, arena);
	if (!file || file[0] == '/' || !directory || directory[0] != '/')
		return file;
	return arena_printf(arena, "%.*s/%s", PATH_MAX, directory,
			    file + (strncmp(file, "./", 2) ? 0 : 2));
}

/*
 * Of the rows for one address, the last that begins a statement. Rows that begin none are for
 * scraps of other lines that the optimiser moved in, and debuggers pass them over too.
 */
static Dwarf_Line *find_line(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Addr found = 0, at;
	size_t low = 0, high;
	Dwarf_Lines *lines;
	bool flag;

	if (dwarf_getsrclines(unit, &lines, &high))
		return NULL;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (!dwarf_lineaddr(dwarf_onesrcline(lines, middle), &at) && at <= address) {
			low = middle + 1;
			found = at;
		} else {
			high = middle;
		}
	}
	for (size_t i = low; i--;) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);

		if (dwarf_lineaddr(line, &at) || at != found ||
		    dwarf_lineendsequence(line, &flag) || flag)
			break;
		if (!dwarf_linebeginstatement(line, &flag) && flag)
			return line;
	}
	return dwarf_getsrc_die(unit, address);
}

static void set_call_site(struct frame *frame, Dwarf_Die *call, Dwarf_Die *unit,
			  struct arena *arena)
{
	const char *file = NULL;
	Dwarf_Files *files;

	if (!dwarf_getsrcfiles(unit, &files, NULL))
		file = dwarf_filesrc(files, die_number(call, DW_AT_call_file), NULL, NULL);
	frame->file = full_path(file, unit, arena);
	frame->line = die_number(call, DW_AT_call_line);
}

/* Appends the inlined frames, and leaves in *frame the function that they are in. */
static void describe_from_dwarf(struct dwarf_index *index, uint64_t address, struct frame *frame,
				struct arena *arena, struct backtrace *out)
{
	AUTO_VEC die_vec scopes = {};
	Dwarf_Line *line;
	Dwarf_Die unit;
	int number = 0;

	if (!index || !dwarf_index_unit(index, address, &unit))
		return;
	line = find_line(&unit, address);
	if (line && !dwarf_lineno(line, &number)) {
		frame->file = full_path(dwarf_linesrc(line, NULL, NULL), &unit, arena);
		frame->line = number;
	}
	dwarf_index_scopes(index, address, &scopes);
	for (size_t i = scopes.count; i--;) {
		Dwarf_Die *scope = &scopes.items[i];

		if (dwarf_tag(scope) == DW_TAG_lexical_block)
			continue;
		frame->function = name_of_function(scope, arena);
		frame->inlined = i > 0;
		if (frame->inlined) {
			vec_push(&out->frames, *frame);
			set_call_site(frame, scope, &unit, arena);
		}
	}
}

static void describe_in_module(struct symbolizer *s, struct module *module, uint64_t address,
			       struct frame *frame, struct backtrace *out)
{
	describe_from_dwarf(s->symbols_only ? NULL : module_dwarf(module), address, frame, s->arena,
			    out);
	if (!frame->function) {
		const struct symbol *symbol = symtab_at(module_symbols(module), address);

		frame->function = symbol ? name_of_symbol(symbol->name, s->arena) : NULL;
	}
}

static void describe(struct symbolizer *s, uint64_t address, uint64_t lookup, struct backtrace *out)
{
	const struct code_range *range = layout_find(s->layout, lookup);
	struct frame frame = { .address = address };
	uint64_t start = cpu_ns();

	if (range && range->path) {
		frame.module = range->path;
		frame.build_id = range->build_id;
		frame.offset = address - range->bias;
	}
	if (symbolizer_is_spent(s))
		range = NULL;
	if (range && range->module)
		describe_in_module(s, range->module, lookup - range->bias, &frame, out);
	else if (range && s->perf_map)
		frame.function = arena_strdup(s->arena, perf_map_find(s->perf_map, lookup));
	vec_push(&out->frames, frame);
	s->spent_ns += cpu_ns() - start;
}

/* Recursion, and threads that wait in one place, ask about the same addresses many times. */
static bool recall(const struct map *cache, const uint64_t key[2], struct backtrace *backtrace)
{
	const struct cached_frames *cached = map_get(cache, key, 2 * sizeof(*key));

	for (size_t i = 0; cached && i < cached->count; i++)
		vec_push(&backtrace->frames, cached->frames[i]);
	return cached;
}

static void remember(struct symbolizer *s, struct map *cache, const uint64_t key[2],
		     const struct backtrace *backtrace, size_t first)
{
	size_t count = backtrace->frames.count - first;
	struct cached_frames *cached =
		arena_alloc(s->arena, sizeof(*cached) + count * sizeof(struct frame));

	for (; cached->count < count; cached->count++)
		cached->frames[cached->count] = backtrace->frames.items[first + cached->count];
	map_put(cache, key, 2 * sizeof(*key), cached);
}

void symbolize(struct symbolizer *s, uint64_t address, uint64_t lookup, struct backtrace *backtrace)
{
	const uint64_t key[2] = { address, lookup };
	size_t first = backtrace->frames.count;

	if (recall(&s->frames, key, backtrace))
		return;
	describe(s, address, lookup, backtrace);
	remember(s, &s->frames, key, backtrace, first);
}

void symbolize_tail_calls(struct symbolizer *s, uint64_t callee, uint64_t return_address,
			  struct backtrace *backtrace)
{
	const uint64_t key[2] = { callee, return_address };
	size_t first = backtrace->frames.count;
	struct tail_calls chain;
	uint64_t start;

	if (recall(&s->tail_calls, key, backtrace) || symbolizer_is_spent(s))
		return;
	start = cpu_ns();
	tail_calls_find(s->layout, callee, return_address, &chain);
	s->spent_ns += cpu_ns() - start;
	while (chain.count--)
		symbolize(s, chain.calls[chain.count].address, chain.calls[chain.count].lookup,
			  backtrace);
	for (size_t i = first; i < backtrace->frames.count; i++)
		backtrace->frames.items[i].tail_call = true;
	remember(s, &s->tail_calls, key, backtrace, first);
}
