#include "symbols/symbolize.h"

#include <dwarf.h>
#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/snapshot.h"
#include "runtime/interpreter.h"
#include "symbols/names.h"
#include "symbols/tail_calls.h"

/*
 * Every stack passes through these, and unpacking their DWARF costs as much as a minute of
 * sampling. Their symbols are also the names that programmers know: malloc, not __GI___libc_malloc.
 */
#define NAMED_BY_SYMBOLS "libc.so.* ld-linux*"

/* A module's places are shared. Any other address means something only in one layout. */
struct place_key {
	uint64_t module, layout, address, return_address;
};

void symbolizer_deinit(struct symbolizer *s)
{
	map_deinit(&s->strings);
	map_deinit(&s->modules);
	map_deinit(&s->places);
	map_deinit(&s->tail_calls);
}

bool symbolizer_is_spent(const struct symbolizer *s)
{
	return !s->for_samples && s->spent_ns >= MAX_NAMING_SECONDS * NS_PER_SECOND;
}

const char *symbolizer_string(struct symbolizer *s, const char *text)
{
	return map_intern(&s->strings, s->arena, text);
}

const struct code_module *symbolizer_module(struct symbolizer *s, const struct code_module *module,
					    struct ft_file_id version)
{
	struct code_module *kept;
	AUTO_STRBUF key = {};

	strbuf_printf(&key, "%d%s%c", !module->problem, module->path, 0);
	strbuf_put(&key, KEY(module->offset));
	strbuf_put(&key, KEY(version));
	kept = map_get(&s->modules, key.data, key.size);
	if (!kept) {
		kept = arena_copy(s->arena, module, sizeof(*module));
		map_put(&s->modules, key.data, key.size, kept);
	}
	return kept;
}

void symbolizer_add_range(struct symbolizer *s, struct layout *layout, struct code_range range,
			  uint64_t offset, struct ft_file_id version, const char *problem)
{
	struct code_module module = { .path = range.path,
				      .build_id = range.build_id,
				      .problem = problem,
				      .start = range.start,
				      .end = range.end,
				      .offset = offset,
				      .bias = range.bias };

	range.shared = range.generated ? NULL : symbolizer_module(s, &module, version);
	vec_push(&layout->ranges, range);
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

/* Its functions also have the C library's names, which would not tell the two apart. */
static const char *vdso_name(struct module *vdso, const char *name, struct arena *arena)
{
	const struct symbol *own =
		symtab_find(module_symbols(vdso), arena_printf(arena, "__vdso_%s", name));

	return own ? own->name : name;
}

static bool is_named_by_symbols(const struct symbolizer *s, const struct code_range *range)
{
	return (s->for_samples || s->libc_by_symbols) && range && range->module &&
	       matches_any(base_name(range->path), NAMED_BY_SYMBOLS);
}

/* Appends the frames at an address. Samples are named so as to be quick, and to merge well. */
static void describe(struct symbolizer *s, const struct code_range *range, uint64_t lookup,
		     struct frame frame, struct arena *arena, struct backtrace *out)
{
	struct module *module = range && !symbolizer_is_spent(s) ? range->module : NULL;
	const struct symbol *symbol;

	if (module && !is_named_by_symbols(s, range))
		describe_from_dwarf(module_dwarf(module), lookup - range->bias, &frame, arena, out);
	if (module && !frame.function) {
		symbol = symtab_at(module_symbols(module), lookup - range->bias);
		frame.function = symbol ? name_of_symbol(symbol->name, arena) : NULL;
	}
	if (module && frame.function && s->for_samples && streq(range->path, VDSO_NAME))
		frame.function = vdso_name(module, frame.function, arena);
	if (range && !range->module && s->perf_map)
		frame.function = perf_map_find(s->perf_map, lookup);
	vec_push(&out->frames, frame);
}

static enum described describe_by_runtime(struct symbolizer *s, const struct code_range *range,
					  uint64_t address, bool return_address, struct frame frame,
					  struct arena *arena, struct backtrace *out)
{
	const struct interpreter *owner =
		symbolizer_is_spent(s) ? NULL : interpreter_with_tables(range);

	return owner ? owner->runtime->describe(owner, address - return_address - range->bias,
						return_address, frame, arena, out)
		     : DESCRIBED_NOTHING;
}

static uint64_t function_start(struct module *module, uint64_t address)
{
	const struct symbol *symbol = symtab_at(module_symbols(module), address);

	return symbol ? symbol->address : module_function_start(module, address);
}

static struct place *add_place(struct symbolizer *s, const struct place_key *key,
			       const struct code_range *range, uint64_t address)
{
	struct backtrace named = {};
	uint64_t start = cpu_ns();
	struct frame frame = {};
	enum described described;
	AUTO_ARENA arena = {};
	struct place *place;

	if (range && range->path)
		frame = (struct frame){ .module = range->path,
					.build_id = range->build_id,
					.offset = address - range->bias };
	described =
		describe_by_runtime(s, range, address, key->return_address, frame, &arena, &named);
	if (described == DESCRIBED_NOTHING)
		describe(s, range, address - key->return_address, frame, &arena, &named);
	place = arena_alloc(s->arena, sizeof(*place) + named.frames.count * sizeof(frame));
	*place = (struct place){ .module = range ? range->shared : NULL,
				 .address = key->address,
				 .function_address = key->address,
				 .return_address = key->return_address,
				 .wrapper = described == DESCRIBED_WRAPPER,
				 .generated = range && range->generated };
	vec_for_each(found, &named.frames) {
		found->function = symbolizer_string(s, found->function);
		found->file = symbolizer_string(s, found->file);
		place->frames[place->count++] = *found;
	}
	if (s->for_samples && place->module && range->module) {
		place->function_address =
			function_start(range->module, key->address - key->return_address);
		/* It is our own copy, and the files are read only as places need them. */
		((struct code_module *)place->module)->flaw = module_problem(range->module);
	}
	vec_free(&named.frames);
	map_put(&s->places, key, sizeof(*key), place);
	s->spent_ns += cpu_ns() - start;
	return place;
}

struct place *symbolize(struct symbolizer *s, const struct layout *layout, uint64_t address,
			bool return_address)
{
	const struct code_range *range = layout_find(layout, address - return_address);
	struct place_key key = { 0, 2 * layout->serial + !range, address, return_address };

	if (range && range->shared)
		key = (struct place_key){ (uintptr_t)range->shared, 0, address - range->bias,
					  return_address };
	return map_get(&s->places, KEY(key)) ?: add_place(s, &key, range, address);
}

/* Recursion, and threads that wait in one place, ask about the same calls many times. */
void symbolize_tail_calls(struct symbolizer *s, const struct layout *layout, uint64_t callee,
			  uint64_t return_address, struct named_stack *named)
{
	const uint64_t key[] = { layout->serial, callee, return_address };
	struct tail_calls *chain = map_get(&s->tail_calls, KEY(key));

	if (is_named_by_symbols(s, layout_find(layout, callee)) ||
	    is_named_by_symbols(s, layout_find(layout, return_address - 1)))
		return;
	if (!chain && !symbolizer_is_spent(s)) {
		uint64_t start = cpu_ns();

		chain = arena_alloc(s->arena, sizeof(*chain));
		tail_calls_find(layout, callee, return_address, chain);
		map_put(&s->tail_calls, KEY(key), chain);
		s->spent_ns += cpu_ns() - start;
	}
	for (size_t i = chain ? chain->count : 0; i--;) {
		uint64_t address = chain->calls[i].address;

		vec_push(&named->frames,
			 { symbolize(s, layout, address, chain->calls[i].lookup != address),
			   address, .tail_call = true });
	}
}

struct place *symbolize_script(struct symbolizer *s, struct frame frame)
{
	const char *function = symbolizer_string(s, frame.function),
		   *file = symbolizer_string(s, frame.file);
	/* It is shorter than a struct place_key, and so never equal to one. */
	uint64_t key[] = { (uintptr_t)function, (uintptr_t)file,
			   (uint64_t)frame.line << 32 | frame.language << 1 | frame.inlined };
	struct place *place = map_get(&s->places, KEY(key));

	if (!place) {
		place = arena_alloc(s->arena, sizeof(*place) + sizeof(frame));
		place->count = 1;
		frame.function = function;
		frame.file = file;
		place->frames[0] = frame;
		map_put(&s->places, KEY(key), place);
	}
	return place;
}
