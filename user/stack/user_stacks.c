#include "stack/user_stacks.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/snapshot.h"
#include "proc/process.h"
#include "symbols/perf_map.h"
#include "target/code_history.h"
#include "unwind/unwind.h"

#define MAX_GUESSES 6

/* What goes with the range of a layout that has the same index. */
struct range_source {
	const struct cached_file *pin;
	const struct code_module *module; /* NULL for generated code */
};

/* What we add to an image once it is asked about. */
struct view {
	uint64_t serial;

	/* Its code, as it was between two times. */
	uint64_t changes, from, until;
	struct layout layout;
	VEC(struct range_source) sources;

	/* Its generated code that has no name yet, and the perf map that may give them. */
	VEC(struct place *) unnamed;
	pid_t ns_pid;
	uint32_t uid;
	uint64_t start_time;
	off_t map_size; /* when it had none of those names */
};

struct user_stacks {
	struct code_history history;
	struct places places;
	struct module *vdso;
	uint64_t serials;
};

static void name_generated(struct user_stacks *stacks, struct image *image)
{
	struct view *view = image->user;
	CLEANUP(perf_map_deinit) struct perf_map map = {};
	AUTO_CLOSE int fd = view && view->unnamed.count && view->ns_pid && image->root
				    ? perf_map_open(image->root->tmp_fd, view->ns_pid, view->uid,
						    view->start_time)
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

		place->functions[0].name = places_string(&stacks->places, name);
		if (!name)
			view->unnamed.items[left++] = place;
	}
	view->unnamed.count = left;
}

static void on_forget(void *stacks, struct image *image)
{
	struct view *view = image->user;

	if (!view)
		return;
	name_generated(stacks, image);
	vec_free(&view->layout.ranges);
	vec_free(&view->sources);
	vec_free(&view->unnamed);
	free(view);
}

/* A target's vDSO is the same as ours. */
static struct module *own_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct elf_file *file =
		image ? elf_file_from_bytes(image, image->e_shoff + (size_t)image->e_shnum *
									    image->e_shentsize)
		      : NULL;

	return file ? module_create(file, (struct file_origin){ VDSO_NAME, -1 }, NULL) : NULL;
}

int user_stacks_create(struct tracer *tracer, struct file_cache *cache,
		       struct user_stacks **created, struct error *error)
{
	struct code_hooks *hooks;
	struct user_stacks *stacks;
	int result = code_hooks_attach(tracer, &hooks, error);

	if (result)
		return result;
	stacks = *created = must_calloc(1, sizeof(*stacks));
	stacks->history = (struct code_history){ tracer, hooks, cache, on_forget, stacks };
	stacks->vdso = own_vdso();
	return 0;
}

void user_stacks_destroy(struct user_stacks *stacks)
{
	if (!stacks)
		return;
	code_history_deinit(&stacks->history);
	code_hooks_destroy(stacks->history.hooks);
	places_deinit(&stacks->places);
	module_destroy(stacks->vdso);
	free(stacks);
}

void user_stacks_add_process(struct user_stacks *stacks, pid_t pid)
{
	code_history_add_process(&stacks->history, pid);
}

void user_stacks_follow(struct user_stacks *stacks)
{
	code_history_follow(&stacks->history);
}

uint64_t user_stacks_lost(const struct user_stacks *stacks)
{
	return stacks->history.lost;
}

void user_stacks_forget(struct user_stacks *stacks, uint64_t before)
{
	code_history_forget(&stacks->history, before);
}

struct places *user_stacks_places(struct user_stacks *stacks)
{
	return &stacks->places;
}

void user_stacks_name_generated(struct user_stacks *stacks)
{
	map_for_each(entry, &stacks->history.by_pid)
		for (struct image *image = entry->value; image; image = image->earlier)
			name_generated(stacks, image);
}

/* -ENOEXEC if it is generated code, which a JIT may well keep in a file, and keep changing. */
static int find_module(struct user_stacks *stacks, const struct image *image,
		       const struct code_mapping *mapping, struct module **module,
		       struct error *error)
{
	struct cached_file *pin = mapping->pin;
	int result;

	if (mapping->kind == FT_CODE_ANONYMOUS)
		return -ENOEXEC;
	if (mapping->kind == FT_CODE_VDSO) {
		/* A 32-bit program has another. */
		*module = mapping->start > UINT32_MAX ? stacks->vdso : NULL;
		return *module ? 0 : error_set(error, ENOTSUP, "a vDSO is not the same as ours");
	}
	result = pin ? file_cache_module(stacks->history.cache, pin, mapping->path, image->root,
					 module, error)
		     : error_set(error, ENOENT, "%s could not be opened", mapping->path);
	if (result && !(pin && pin->build_id[0]) &&
	    ((pin && pin->not_elf) || matches_any(mapping->path, "/memfd:* /dev/zero /SYSV*")))
		return -ENOEXEC;
	return result;
}

static void add_range(struct user_stacks *stacks, const struct image *image,
		      const struct code_mapping *mapping)
{
	struct code_range range = { mapping->start, mapping->end,
				    mapping->start - mapping->offset };
	struct range_source source = { mapping->pin };
	const struct ft_file_id id = mapping->pin ? mapping->pin->id : (struct ft_file_id){};
	struct view *view = image->user;
	struct error error;
	int result = find_module(stacks, image, mapping, &range.module, &error);

	range.generated = result == -ENOEXEC;
	if (range.module) {
		const struct elf_file *file = module_file(range.module);

		range.build_id = file->build_id;
		if (!elf_file_bias(file, range.start, mapping->offset, true, &range.bias))
			elf_file_bias(file, range.start, mapping->offset, false, &range.bias);
	} else if (mapping->pin) {
		range.build_id = mapping->pin->build_id;
	}
	if (!range.generated) {
		struct code_module module = {
			.path = mapping->path ?: VDSO_NAME,
			.build_id = range.build_id && range.build_id[0] ? range.build_id : NULL,
			.problem = result ? error.message : NULL,
			.start = range.start,
			.end = range.end,
			.offset = mapping->offset,
			.bias = range.bias,
		};

		source.module = places_module(&stacks->places, &module, KEY(id));
		range.path = source.module->path;
		range.build_id = source.module->build_id;
	}
	vec_push(&view->layout.ranges, range);
	vec_push(&view->sources, source);
}

static int by_start(const void *a, const void *b)
{
	return COMPARE((*(const struct code_mapping *const *)a)->start,
		       (*(const struct code_mapping *const *)b)->start);
}

static void lay_out(struct user_stacks *stacks, const struct image *image, uint64_t time)
{
	AUTO_VEC VEC(const struct code_mapping *) present = {};
	struct view *view = image->user;

	view->changes = image->changes;
	view->from = 0;
	view->until = UINT64_MAX;
	vec_for_each(mapping, &image->mappings) {
		if (mapping->until <= time) {
			view->from = MAX(view->from, mapping->until);
		} else if (mapping->from > time) {
			view->until = MIN(view->until, mapping->from);
		} else {
			view->from = MAX(view->from, mapping->from);
			view->until = MIN(view->until, mapping->until);
			vec_push(&present, mapping);
		}
	}
	vec_sort(&present, by_start);
	view->layout.ranges.count = view->sources.count = 0;
	vec_for_each(mapping, &present)
		add_range(stacks, image, *mapping);
}

static bool is_current(const struct image *image, uint64_t time)
{
	const struct view *view = image->user;

	if (view->changes != image->changes || time < view->from || time >= view->until)
		return false;
	/* Whoever asks a pin for its module replaces that, if the file has been written to. */
	for (size_t i = 0; i < view->sources.count; i++) {
		const struct module *module = view->layout.ranges.items[i].module;
		const struct cached_file *pin = view->sources.items[i].pin;

		if (module && pin && pin->module != module)
			return false;
	}
	return true;
}

static const struct layout *layout_at(struct user_stacks *stacks, struct image *image,
				      uint64_t time)
{
	struct view *view = image->user;

	if (!view) {
		view = image->user = must_calloc(1, sizeof(*view));
		view->serial = ++stacks->serials;
	}
	time = MIN(time, UINT64_MAX - 1);
	while (!is_current(image, time))
		lay_out(stacks, image, time);
	return &view->layout;
}

/* A perf map is named after the pid that its process sees, which only a live one can tell us. */
static void find_perf_map(struct user_stacks *stacks, const struct image *image)
{
	uint64_t to_wall_clock = clock_ns(CLOCK_REALTIME) - tracer_now(stacks->history.tracer);
	struct view *view = image->user;
	struct process_status status;

	if (image->until == UINT64_MAX && !process_read_status(image->pid, &status)) {
		view->ns_pid = status.ns_pid;
		view->uid = status.uid;
		view->start_time = process_start_time(image->pid);
	} else if (image->root && image->root->fd < 0) {
		view->ns_pid = image->pid;
		view->uid = UNKNOWN_UID;
		view->start_time = image->since + to_wall_clock;
	}
}

/* The image's layout has to be the one for the time in question. */
static const struct place *place_of(struct user_stacks *stacks, const struct image *image,
				    uint64_t address, bool return_address)
{
	struct view *view = image->user;
	const struct code_range *range = layout_find(&view->layout, address - return_address);
	struct place *place;
	bool added;

	if (range && !range->generated)
		return places_in_module(
			&stacks->places,
			view->sources.items[range - view->layout.ranges.items].module, range,
			address, return_address);
	place = places_elsewhere(&stacks->places, view->serial * 2 + !range, address,
				 return_address, &added);
	if (added && range) {
		place->generated = true;
		vec_push(&view->unnamed, place);
		view->map_size = 0;
		if (!view->ns_pid)
			find_perf_map(stacks, image);
	}
	return place;
}

const struct place *user_stacks_place(struct user_stacks *stacks, pid_t pid, uint64_t time,
				      uint64_t address)
{
	struct image *image = code_history_image(&stacks->history, pid, time);

	layout_at(stacks, image, time);
	return place_of(stacks, image, address, false);
}

uint64_t user_stacks_last_moment(struct user_stacks *stacks, pid_t pid)
{
	uint64_t now = tracer_now(stacks->history.tracer);

	return MIN(code_history_image(&stacks->history, pid, now)->until - 1, now);
}

/* The loader's entry point has no tables to say that it is the outermost frame. */
static bool is_first_frame(const struct stack_copy *copy, const struct stack_frame *frame)
{
	return copy->first_sp && frame_sp(frame) == copy->first_sp;
}

static void name_frames(struct user_stacks *stacks, const struct image *image,
			const struct stack_copy *copy, const struct stack *stack,
			struct named_stack *named)
{
	const struct view *view = image->user;
	bool whole = stack->end == STACK_COMPLETE, past_main = false;

	vec_for_each(frame, &stack->frames) {
		/* Nothing called the code that a signal handler returns to. */
		bool return_address = !frame->interrupted && !frame->signal_frame;
		const struct place *place;

		/* A return address that leads to no code is whatever was in the stack. */
		if ((return_address && !layout_find(&view->layout, frame_lookup_pc(frame))) ||
		    (past_main && frame->guessed)) {
			whole = false;
			break;
		}
		place = place_of(stacks, image, frame_pc(frame), return_address);
		vec_push(&named->frames, { place, frame->guessed });
		past_main |=
			place->module && streq(place->functions[place->count - 1].name, "main");
		if (is_first_frame(copy, frame)) {
			whole = true;
			break;
		}
	}
	/* Beyond main() is only the C library's start-up, for which musl has no tables. */
	named->cut_short = !whole && !past_main;
}

void user_stacks_unwind(struct user_stacks *stacks, const struct stack_copy *copy,
			size_t max_frames, struct named_stack *named)
{
	struct image *image = code_history_image(&stacks->history, copy->pid, copy->time);
	struct address_space space = { layout_at(stacks, image, copy->time), &copy->memory,
				       host_arch };
	CLEANUP(stack_deinit) struct stack stack = {};

	/* Code can come to be where no record said, as by mremap(). */
	if (!layout_find(space.layout, copy->regs.value[REGISTER_PC]) &&
	    code_history_check(&stacks->history, image, copy->time))
		layout_at(stacks, image, copy->time);
	unwind_briefly(&space, &copy->regs, max_frames, MAX_GUESSES, &stack);
	name_frames(stacks, image, copy, &stack, named);
}
