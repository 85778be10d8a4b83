/*
 * Each call of Perl from C starts a native loop, and so does each block that a sort calls. But so
 * may an eval inside those, only to have a jump buffer of its own; that loop outlasts the eval, and
 * no context shows it. It is told by its caller, which holds a jump buffer and is not Perl's API.
 */
#include "base/text.h"
#include "runtime/perl/perl.h"

#define CALLS_PERL "perl_run* S_run_body* Perl_call_sv* Perl_eval_sv*"

/* False unless the frame is in Perl's own file. */
static bool find_name(const struct script_thread *thread, size_t frame, const char **name)
{
	uint64_t pc = frame_lookup_pc(&thread->native->frames.items[frame]);
	const struct code_range *range = layout_find(thread->reader.layout, pc);

	if (!range || !range->module || range->bias != thread->bias)
		return false;
	*name = module_symbol_name(range->module, pc - range->bias);
	return true;
}

static bool only_catches(struct perl_loops *loops, size_t caller)
{
	const struct stack *native = loops->thread->native;
	struct reader reader = loops->thread->reader;
	const char *name;

	if (caller + 1 >= native->frames.count || !find_name(loops->thread, caller, &name) ||
	    matches_any(name, CALLS_PERL))
		return false;
	while (loops->jump_buffer && loops->jump_buffer < frame_sp(&native->frames.items[caller])) {
		uint64_t outer = read_word(&reader, loops->jump_buffer + loops->at->jump_outer);

		loops->jump_buffer = outer > loops->jump_buffer ? outer : 0;
	}
	return loops->jump_buffer &&
	       loops->jump_buffer < frame_sp(&native->frames.items[caller + 1]);
}

uint64_t perl_next_loop(struct perl_loops *loops)
{
	const struct stack *native = loops->thread->native;
	const char *name;

	while (loops->next_frame < native->frames.count) {
		size_t frame = loops->next_frame++;

		if (find_name(loops->thread, frame, &name) &&
		    matches_any(name, perl_runtime.loops) && !only_catches(loops, frame + 1))
			return frame_sp(&native->frames.items[frame]);
	}
	return 0;
}
