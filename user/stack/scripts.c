#include "stack/scripts.h"

#include "base/text.h"

#define NOWHERE SIZE_MAX

void scripts_deinit(struct scripts *scripts)
{
	vec_free(&scripts->frames);
	vec_free(&scripts->replaced);
	vec_free(&scripts->unknown);
	vec_free(&scripts->damaged);
}

void scripts_forget_sources(struct map *sources)
{
	map_for_each(entry, sources)
		free(entry->value);
	map_deinit(sources);
}

/* The first native frame from `start` on that is in a module, and in one of `functions` if given.
 */
static size_t find_in_module(const struct stack *native, size_t start, const struct layout *layout,
			     const struct module *module, const char *functions)
{
	for (size_t i = start; i < native->frames.count; i++) {
		uint64_t pc = frame_lookup_pc(&native->frames.items[i]);
		const struct code_range *range = layout_find(layout, pc);

		if (range && range->module == module &&
		    (!functions ||
		     matches_any(module_symbol_name(range->module, pc - range->bias), functions)))
			return i;
	}
	return NOWHERE;
}

/* An address in no frame is of a signal handler that ran later, or of the part that was cut off. */
static size_t find_by_address(const struct stack *native, size_t start, uint64_t address)
{
	const struct stack_frame *frames = native->frames.items;
	size_t count = native->frames.count;

	for (size_t i = start; i + 1 < count; i++)
		if (!frames[i].signal_frame && address >= frame_sp(&frames[i]) &&
		    address < frame_sp(&frames[i + 1]))
			return i;
	if (native->end == STACK_COMPLETE || address < frame_sp(&frames[count - 1]))
		return NOWHERE;
	return address < frames[count - 1].cfa ? count - 1 : count;
}

static void place_runs(struct scripts *scripts, const struct script_thread *thread,
		       const struct stack *native, struct module *module)
{
	const struct runtime *runtime = interpreter_of(module)->runtime;
	const struct layout *layout = thread->reader.layout;
	const struct script_frame *run = thread->frames.items;
	size_t last = 0, unused = 0;

	vec_for_each(end, &thread->frames) {
		size_t at;

		if (!end->ends_run && end < vec_last(&thread->frames))
			continue;
		at = end->stack_address
			     ? find_by_address(native, last, end->stack_address)
			     : find_in_module(native, unused, layout, module, runtime->loops ?: "");
		/* The loop has no symbol, or is in the part that was cut off. */
		if (at == NOWHERE && !end->stack_address)
			at = native->end == STACK_COMPLETE
				     ? MIN(find_in_module(native, last, layout, module, NULL),
					   native->frames.count)
				     : native->frames.count;
		for (; at != NOWHERE && run <= end; run++) {
			vec_push(&scripts->frames, *run);
			vec_last(&scripts->frames)->language = runtime->language;
			vec_last(&scripts->frames)->native = last = at;
			unused = at + 1;
		}
		run = end + 1;
	}
}

/* An insertion sort, which is stable, and has nothing to move unless there are two interpreters. */
static void put_in_order(script_frame_vec *frames)
{
	vec_for_each(frame, frames) {
		struct script_frame moved = *frame, *to = frame;

		for (; to > frames->items && to[-1].native > moved.native; to--)
			*to = to[-1];
		*to = moved;
	}
}

static void read_interpreter(struct scripts *scripts, struct script_thread *thread,
			     const struct stack *native, const struct code_range *range)
{
	const struct interpreter *interpreter = interpreter_of(range->module);
	const struct runtime *runtime = interpreter->runtime;
	const char *problem = interpreter->problem;
	string_vec *notes = *problem ? &scripts->unknown : &scripts->damaged;

	if (!*problem && runtime->read_frames && !runtime->read_frames(interpreter, thread))
		problem = thread->frames.count == thread->max_frames
				  ? "has more frames than are reported"
				  : "keeps its frames in memory that is damaged, or was not all "
				    "copied";
	if (!*problem && !thread->frames.count && !thread->is_sample && runtime->loops &&
	    find_in_module(native, 0, thread->reader.layout, range->module, runtime->loops) !=
		    NOWHERE)
		problem = "runs a thread whose state was not found";
	place_runs(scripts, thread, native, range->module);
	/* A thread that is not in the interpreter has lost nothing. */
	if (*problem && (thread->frames.count || find_in_module(native, 0, thread->reader.layout,
								range->module, NULL) != NOWHERE))
		vec_push(notes, arena_printf(thread->arena, "%s %s, so %s%s frames are missing",
					     range->path, problem,
					     thread->frames.count ? "some " : "", runtime->name));
	vec_free(&thread->frames);
}

void scripts_read(struct scripts *scripts, struct reader reader, const struct stack *native,
		  size_t max_frames, struct arena *arena)
{
	CLEANUP(scripts_forget_sources) struct map own_sources = {};
	const struct code_range *previous = NULL;

	vec_for_each(range, &reader.layout->ranges) {
		/* A file's code may be mapped in several pieces. */
		if (!native->frames.count || !range->module || !interpreter_of(range->module) ||
		    (previous && previous->module == range->module))
			continue;
		previous = range;
		read_interpreter(
			scripts,
			&(struct script_thread){ .reader = reader,
						 .bias = range->bias,
						 .regs = &native->frames.items->regs,
						 .arena = arena,
						 .max_frames = max_frames,
						 .sources = scripts->sources ?: &own_sources,
						 .native = native,
						 .is_sample = scripts->is_sample,
						 .memo = scripts->memo,
						 .replaced = &scripts->replaced },
			native, range);
	}
	put_in_order(&scripts->frames);
}
