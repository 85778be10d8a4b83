#include "stack/user_stacks.h"

#include <errno.h>
#include <sys/stat.h>

#include "arch/host.h"
#include "base/text.h"
#include "elf/vdso.h"
#include "proc/process.h"
#include "runtime/memo.h"
#include "stack/naming.h"
#include "target/decode.h"
#include "target/process_history.h"

#define MAX_GUESSES 6

/* What we add to a process once it is asked about. */
struct view {
	/* Its code, as it was between two times, and the file of each range. */
	uint64_t changes, from, until;
	uint64_t layout_number;
	struct layout layout;
	VEC(const struct cached_file *) files;

	/* Its generated code that has no name yet, and the perf map that may give them. */
	VEC(struct place *) unnamed;
	pid_t ns_pid;
	uint32_t uid;
	off_t map_size; /* when it had none of those names */

	struct map sources;
	struct memo memo;
};

static void name_generated(struct user_stacks *stacks, struct watched *process)
{
	struct view *view = process->user;
	CLEANUP(perf_map_deinit) struct perf_map map = {};
	AUTO_CLOSE int fd = view && view->unnamed.count && view->ns_pid && process->root
				    ? perf_map_open(process->root->tmp_fd, view->ns_pid, view->uid,
						    process->start_time)
				    : -1;
	struct stat status;
	size_t left = 0;

	if (fd < 0 || fstat(fd, &status) || status.st_size == view->map_size)
		return;
	view->map_size = status.st_size;
	perf_map_read(&map, fd);
	vec_for_each(unnamed, &view->unnamed) {
		struct place *place = *unnamed;
		const char *name = perf_map_find(&map, place->address - place->return_address);

		place->frames[0].function = symbolizer_string(&stacks->symbolizer, name);
		if (!name)
			view->unnamed.items[left++] = place;
	}
	view->unnamed.count = left;
}

static void on_forget(void *stacks, struct watched *process)
{
	struct view *view = process->user;

	name_generated(stacks, process);
	vec_free(&view->layout.ranges);
	vec_free(&view->files);
	vec_free(&view->unnamed);
	memo_deinit(&view->memo);
	scripts_forget_sources(&view->sources);
	free(view);
}

void user_stacks_init(struct user_stacks *stacks, struct processes *processes)
{
	*stacks = (struct user_stacks){
		.processes = processes,
		.symbolizer = { .arena = &stacks->arena, .for_samples = true },
	};
	processes->on_forget = on_forget;
	processes->context = stacks;
}

void user_stacks_deinit(struct user_stacks *stacks)
{
	if (stacks->processes)
		processes_deinit(stacks->processes);
	symbolizer_deinit(&stacks->symbolizer);
	module_destroy(stacks->vdso);
	map_deinit(&stacks->notes);
	routes_deinit(&stacks->routes);
	arena_deinit(&stacks->arena);
}

void user_stacks_name_generated(struct user_stacks *stacks)
{
	map_for_each(entry, &stacks->processes->by_pid)
		for (struct watched *process = entry->value; process; process = process->earlier)
			name_generated(stacks, process);
}

/* As file_cache_module(). */
static int find_module(struct user_stacks *stacks, const struct watched *process,
		       const struct cached_mapping *code, struct module **module,
		       struct error *error)
{
	const void *image;
	size_t size;

	if (!code->path)
		return -ENOEXEC;
	if (!streq(code->path, VDSO_NAME))
		return file_cache_module(stacks->processes->cache, code->cached, code->path,
					 process->root, module, error);
	image = vdso_image(code->start, &size);
	if (image && !stacks->vdso)
		stacks->vdso = module_from_bytes(image, size, VDSO_NAME);
	*module = image ? stacks->vdso : NULL;
	return *module ? 0 : error_set(error, ENOTSUP, "a vDSO is not the same as ours");
}

/* False if the code is not the module's after all. */
static bool find_bias(const struct layout *layout, const struct cached_mapping *code,
		      struct code_range *range)
{
	const struct code_range *below = layout->ranges.count ? vec_last(&layout->ranges) : NULL;

	if (code->anchor.start)
		return range->module && layout_bias_of_moved(range->module, code->start, code->end,
							     &code->anchor, &range->bias);
	if (range->module)
		range->bias =
			layout_bias(range->module, code->start, code->offset,
				    below && below->module == range->module ? &below->bias : NULL);
	return true;
}

static void add_range(struct user_stacks *stacks, const struct watched *process,
		      const struct cached_mapping *code)
{
	struct code_range range = { code->start, code->end, code->start - code->offset };
	const char *build_id = code->cached ? code->cached->build_id : "";
	struct symbolizer *symbolizer = &stacks->symbolizer;
	struct view *view = process->user;
	struct error error;
	int result = find_module(stacks, process, code, &range.module, &error);

	if (!find_bias(&view->layout, code, &range))
		return add_range(
			stacks, process,
			&(struct cached_mapping){ .start = code->start, .end = code->end });
	if (range.module)
		build_id = module_file(range.module)->build_id;
	range.generated = result == -ENOEXEC;
	range.path = range.generated ? NULL : symbolizer_string(symbolizer, code->path);
	range.build_id = build_id[0] ? symbolizer_string(symbolizer, build_id) : NULL;
	symbolizer_add_range(
		symbolizer, &view->layout, range, code->offset,
		code->cached ? code->cached->id : (struct ft_file_id){},
		result && !range.generated ? symbolizer_string(symbolizer, error.message) : NULL);
	vec_push(&view->files, code->cached);
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct cached_mapping *)a)->start,
		       ((const struct cached_mapping *)b)->start);
}

static void lay_out(struct user_stacks *stacks, const struct watched *process, uint64_t time)
{
	AUTO_VEC cached_mapping_vec present = {};
	struct view *view = process->user;

	view->changes = process->code.changes;
	view->layout_number = ++stacks->layouts;
	view->from = 0;
	view->until = FOREVER;
	vec_for_each(mapping, &process->code.mappings) {
		if (mapping->until <= time) {
			view->from = MAX(view->from, mapping->until);
		} else if (mapping->from > time) {
			view->until = MIN(view->until, mapping->from);
		} else {
			view->from = MAX(view->from, mapping->from);
			view->until = MIN(view->until, mapping->until);
			vec_push(&present, mapping->code);
		}
	}
	vec_sort(&present, by_start);
	view->layout.ranges.count = view->files.count = 0;
	vec_for_each(code, &present)
		add_range(stacks, process, code);
}

static bool is_current(const struct watched *process, uint64_t time)
{
	const struct view *view = process->user;

	if (view->changes != process->code.changes || time < view->from || time >= view->until)
		return false;
	/* A file that has been written to gets a new module when anyone next asks for it. */
	for (size_t i = 0; i < view->files.count; i++) {
		const struct module *module = view->layout.ranges.items[i].module;

		if (module && view->files.items[i] && view->files.items[i]->module != module)
			return false;
	}
	return true;
}

static const struct layout *layout_at(struct user_stacks *stacks, struct watched *process,
				      uint64_t time)
{
	struct view *view = process->user;

	if (!view) {
		view = process->user = must_calloc(1, sizeof(*view));
		view->layout.serial = ++stacks->serials;
		view->memo = (struct memo){ .known = stacks->known_places, .pid = process->pid };
	}
	time = MIN(time, FOREVER - 1);
	while (!is_current(process, time))
		lay_out(stacks, process, time);
	return &view->layout;
}

/* A perf map is named after the pid that its process sees, which only a live one can tell us. */
static void find_perf_map(const struct watched *process)
{
	struct view *view = process->user;
	struct process_status status;

	if (process->until == FOREVER && !process_read_status(process->pid, &status)) {
		view->ns_pid = status.ns_pid;
		view->uid = status.uid;
	} else if (process->root && process->root->fd < 0) {
		view->ns_pid = process->pid;
		view->uid = UNKNOWN_UID;
	}
}

static void await_name(const struct watched *process, struct place *place)
{
	struct view *view = process->user;

	if (!place->generated || place->awaits_name)
		return;
	place->awaits_name = true;
	vec_push(&view->unnamed, place);
	view->map_size = 0;
	if (!view->ns_pid)
		find_perf_map(process);
}

const struct place *user_stacks_place(struct user_stacks *stacks, pid_t pid, uint64_t time,
				      uint64_t address)
{
	uint64_t moment = time ?: tracer_now(stacks->processes->tracer);
	struct watched *process = process_history_at(stacks->processes, pid, moment);
	const struct layout *layout =
		layout_at(stacks, process, time ?: MIN(process->until - 1, moment));
	struct place *place = symbolize(&stacks->symbolizer, layout, address, false);

	await_name(process, place);
	return place;
}

/* How many of a stack's frames can be believed. *whole says whether they reach its start. */
static size_t count_sound_frames(const struct layout *layout, const struct stack *stack,
				 uint64_t first_sp, bool *whole)
{
	for (size_t i = 0; i < stack->frames.count; i++) {
		const struct stack_frame *frame = &stack->frames.items[i];

		/* The loader's entry point has no tables to say that it is the outermost frame. */
		*whole = first_sp && frame_sp(frame) == first_sp;
		/* A return address that leads to no code is whatever was in the stack. */
		if (frame_is_at_return_address(frame) &&
		    !layout_find(layout, frame_lookup_pc(frame))) {
			*whole = false;
			return i;
		}
		if (*whole)
			return i + 1;
	}
	*whole = stack->end == STACK_COMPLETE;
	return stack->frames.count;
}

static void note_unknown_interpreters(struct user_stacks *stacks, const struct scripts *scripts)
{
	vec_for_each(problem, &scripts->unknown) {
		const char *note = symbolizer_string(&stacks->symbolizer, *problem);

		map_put(&stacks->notes, KEY(note), (void *)note);
	}
}

/* Beyond main() is only the C library's start-up, for which musl has no tables. */
static bool end_at_main(const struct watched *process, struct named_stack *named, size_t first)
{
	bool past_main = false;

	for (size_t i = first; i < named->frames.count; i++) {
		struct place *place = named->frames.items[i].place;

		if (past_main && named->frames.items[i].guessed) {
			named->frames.count = i;
			break;
		}
		await_name(process, place);
		past_main |=
			place->module && streq(place->frames[place->count - 1].function, "main");
	}
	return past_main;
}

void user_stacks_unwind(struct user_stacks *stacks, pid_t pid, uint64_t time,
			const struct ft_stack *copy, size_t size, size_t max_frames,
			bool with_scripts, struct named_stack *named)
{
	struct watched *process = process_history_at(stacks->processes, pid, time);
	CLEANUP(memory_deinit) struct memory memory = {};
	struct address_space space = { layout_at(stacks, process, time), &memory, host_arch };
	CLEANUP(stack_deinit) struct stack stack = {};
	struct view *view = process->user;
	CLEANUP(scripts_deinit)
	struct scripts scripts = { .is_sample = true,
				   .memo = view->memo.known ? &view->memo : NULL,
				   .sources = &view->sources };
	size_t first = named->frames.count;
	AUTO_ARENA scratch = {};
	bool whole, past_main, by_route = stacks->keeps_routes && !with_scripts;
	struct route_start start = { .first_sp = copy->first_sp, .max_frames = max_frames };
	struct registers regs = {};

	registers_from_kernel(&regs, &copy->regs);
	memory_add_pieces(&memory, copy + 1, size - sizeof(*copy));
	memory_finish(&memory);
	/* Code can come to be where no record said, as by mremap(). */
	if (!layout_find(space.layout, regs.value[REGISTER_PC])) {
		process_history_check(stacks->processes, process, time);
		layout_at(stacks, process, time);
	}
	start.layout = view->layout_number;
	start.pc = regs.value[REGISTER_PC];
	start.sp = regs.value[REGISTER_SP];
	if (by_route && routes_recall(&stacks->routes, &start, &regs, &memory, named))
		return;
	unwind_briefly(&space, &regs, max_frames, MAX_GUESSES, &stack);
	if (with_scripts)
		scripts_read(&scripts, reader_of_copy(&memory, space.layout), &stack, max_frames,
			     &scratch);
	note_unknown_interpreters(stacks, &scripts);
	stack_name(&stacks->symbolizer, space.layout, &stack,
		   count_sound_frames(space.layout, &stack, copy->first_sp, &whole), &scripts,
		   named);
	past_main = end_at_main(process, named, first);
	named->cut_short = (!whole && !past_main) || scripts.damaged.count;
	if (by_route)
		routes_remember(&stacks->routes, &start, &space, &stack, named, first);
}
