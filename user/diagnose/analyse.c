#include "diagnose/analyse.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/text.h"
#include "diagnose/fatal_error.h"
#include "diagnose/origin.h"
#include "diagnose/rules/rules.h"
#include "diagnose/signature/signature.h"
#include "diagnose/timeline.h"
#include "diagnose/variables.h"
#include "diagnose/waits.h"
#include "stack/naming.h"

#define MAX_FRAMES 4096
#define MAX_SIBLING_FRAMES 512
#define FRAMES_WITH_VARIABLES 3
#define MAX_VARIABLE_DEPTH 24
#define MAX_FRAMES_SIZE (128 << 20)

struct analysis {
	const struct snapshot *snapshot;
	struct report *report;
	struct layout layout;
	struct address_space space;
	struct memory with_secrets;
	struct symbolizer symbolizer;
	struct backtrace native; /* the crashed thread's, while it is diagnosed */
	bool has_replaced;	 /* a script's frames stand for some of its native ones */
	size_t frames_size;	 /* of all that are named so far, with their text */
};

/* Chooses the moment whose memory is read. */
static void use_memory(struct analysis *a, const struct memory *memory,
		       const struct memory *dontdump_stacks)
{
	const struct memory *parts[] = { memory, dontdump_stacks };

	a->space = (struct address_space){ &a->layout, memory, a->snapshot->arch };
	memory_deinit(&a->with_secrets);
	if (!dontdump_stacks->regions.count)
		return;
	array_for_each(part, parts)
		vec_for_each(region, &(*part)->regions)
			memory_add(&a->with_secrets, region->address, region->bytes.data,
				   region->bytes.size);
	memory_finish(&a->with_secrets);
	a->space.with_secrets = &a->with_secrets;
}

static void analysis_init(struct analysis *a, const struct snapshot *snapshot,
			  const mapping_vec *mappings, const struct crash_files *files,
			  struct report *report)
{
	*a = (struct analysis){ .snapshot = snapshot, .report = report };
	a->symbolizer = (struct symbolizer){ .arena = &report->arena,
					     .perf_map = files->perf_map,
					     .libc_by_symbols = files->libc_by_symbols };
	vec_for_each(mapping, mappings) {
		const struct snapshot_file *file = snapshot_file_of(snapshot, mapping);
		struct code_range range = { mapping->start, mapping->end, mapping->bias,
					    .generated = !file || file->not_elf };

		if (!(mapping->flags & FT_MAP_EXEC))
			continue;
		if (file) {
			range.path = file->path;
			range.build_id = file->build_id;
			range.module = files->modules[mapping->file - 1];
		}
		symbolizer_add_range(&a->symbolizer, &a->layout, range, mapping->offset,
				     (struct ft_file_id){ .inode = mapping->file }, NULL);
	}
	use_memory(a, &snapshot->memory, &snapshot->dontdump_stacks);
}

static void analysis_deinit(struct analysis *a)
{
	symbolizer_deinit(&a->symbolizer);
	vec_free(&a->layout.ranges);
	memory_deinit(&a->with_secrets);
}

static size_t frame_size(const struct frame *frame)
{
	return sizeof(*frame) + strlen(frame->function ?: "") + strlen(frame->file ?: "") +
	       strlen(frame->module ?: "");
}

static void note_once(struct report *report, const char *text)
{
	vec_for_each(note, &report->notes)
		if (streq(*note, text))
			return;
	vec_push(&report->notes, arena_strdup(&report->arena, text));
}

/* Names the first `count` frames of a stack. The top few that are the program's get variables. */
static void name_frames(struct analysis *a, const struct stack *stack, size_t count,
			int variable_frames, struct backtrace *out)
{
	CLEANUP(scripts_deinit) struct scripts scripts = {};
	struct named_stack named = {};
	AUTO_ARENA scratch = {};

	out->incomplete = count == stack->frames.count ? stack_problem(stack) : NULL;
	/* A handler's frames end where those of the fault begin. */
	if (out != &a->report->handler && out != &a->native && a->frames_size <= MAX_FRAMES_SIZE)
		scripts_read(&scripts, reader_of_copy(a->space.memory, &a->layout), stack,
			     MAX_FRAMES, &scratch);
	a->has_replaced |= out == &a->report->backtrace && scripts.replaced.count;
	vec_for_each(note, &scripts.unknown)
		note_once(a->report, *note);
	vec_for_each(note, &scripts.damaged)
		note_once(a->report, *note);
	stack_name(&a->symbolizer, &a->layout, stack,
		   a->frames_size > MAX_FRAMES_SIZE ? MIN(count, 2) : count, &scripts, &named);
	vec_for_each(frame, &named.frames) {
		size_t first = out->frames.count;
		bool own = false;

		if (first && a->frames_size > MAX_FRAMES_SIZE) {
			out->incomplete = "the report has reached its limit of 128 MiB of frames";
			break;
		}
		backtrace_append(out, frame);
		for (size_t i = first; i < out->frames.count; i++) {
			const struct frame *added = &out->frames.items[i];

			a->frames_size += frame_size(added);
			own |= variable_frames && added->file && !frame_is_runtime(added) &&
			       !frame_is_script(added);
		}
		if (own && !frame->tail_call && frame->depth < MAX_VARIABLE_DEPTH) {
			variables_describe(&a->space, &stack->frames.items[frame->depth],
					   out->frames.items + first, out->frames.count - first,
					   &a->report->arena);
			variable_frames--;
		}
	}
	vec_free(&named.frames);
}

static void add_other_threads(struct analysis *a)
{
	vec_for_each(thread, &a->snapshot->threads) {
		CLEANUP(stack_deinit) struct stack stack = {};
		struct report_thread *other;

		if (thread->tid == a->report->tid)
			continue;
		other = vec_add(&a->report->threads);
		other->tid = thread->tid;
		other->name = thread->name;
		unwind(&a->space, &thread->regs, MAX_SIBLING_FRAMES, &stack);
		name_frames(a, &stack, stack.frames.count, 0, &other->backtrace);
	}
}

/* It has an address space of its own, and the victim's perf map is not for it. */
static void add_oom_trigger(struct report *report, const struct crash_files *files)
{
	const struct oom_kill *oom = &report->snapshot->oom;
	CLEANUP(stack_deinit) struct stack stack = {};
	CLEANUP(analysis_deinit) struct analysis a;

	analysis_init(&a, report->snapshot, &oom->trigger_code,
		      &(struct crash_files){ .modules = files->modules }, report);
	a.space.memory = &oom->trigger_memory;
	a.space.with_secrets = NULL;
	unwind(&a.space, &oom->trigger_regs, MAX_SIBLING_FRAMES, &stack);
	name_frames(&a, &stack, stack.frames.count, 0, &report->oom_trigger);
}

static void list_modules(const struct backtrace *backtrace, struct map *paths)
{
	vec_for_each(frame, &backtrace->frames)
		if (frame->module)
			map_put(paths, KEY(frame->module), paths);
}

/* Of those that any frame is in. */
static void note_files(struct report *report, const struct crash_files *files)
{
	const struct snapshot *snapshot = report->snapshot;
	AUTO_MAP shown = {};

	list_modules(&report->backtrace, &shown);
	vec_for_each(thread, &report->threads)
		list_modules(&thread->backtrace, &shown);
	vec_for_each(file, &snapshot->files) {
		const struct module *module = files->modules[file - snapshot->files.items];
		const char *problem = module ? module_problem(module) : NULL;

		if (!map_get(&shown, KEY(file->path)))
			continue;
		if (file->problem)
			vec_push(&report->notes, file->problem);
		else if (problem)
			vec_push(&report->notes,
				 arena_printf(&report->arena,
					      "%s %s, so names or lines may be missing", file->path,
					      problem));
	}
}

static void add_notes(struct analysis *a, const struct crash_files *files)
{
	const struct snapshot *snapshot = a->snapshot;
	struct report *report = a->report;
	struct arena *arena = &report->arena;

	note_files(report, files);
	if (files->perf_map && files->perf_map->problem)
		vec_push(&report->notes,
			 arena_printf(arena, "its perf map %s, so generated code may have no names",
				      files->perf_map->problem));
	if (symbolizer_is_spent(&a->symbolizer))
		vec_push(&report->notes,
			 arena_printf(arena,
				      "naming its frames took %d s, so the rest have no names",
				      MAX_NAMING_SECONDS));
	if (snapshot->lost_records)
		vec_push(&report->notes,
			 arena_printf(arena,
				      "%" PRIu32 " parts of this capture did not fit in the buffer",
				      snapshot->lost_records));
	if (snapshot->dontdump_stacks.regions.count || snapshot->calls.dontdump_stack.regions.count)
		vec_push(&report->notes, "a stack is marked MADV_DONTDUMP: it was unwound, but "
					 "none of its bytes or variables were kept");
	if (snapshot->mappings_partial)
		vec_push(&report->notes, "it had so many mappings that not all were listed");
}

/* The rules go by the names of native functions, so they see only those. */
static void diagnose(struct analysis *a, const struct stack *stack, const struct crash_files *files)
{
	struct report *report = a->report;
	struct backtrace whole = report->backtrace;

	a->native.incomplete = whole.incomplete;
	if (a->has_replaced)
		name_frames(a, stack, stack->frames.count, FRAMES_WITH_VARIABLES, &a->native);
	vec_for_each(frame, &whole.frames)
		if (!a->has_replaced && !frame_is_script(frame))
			vec_push(&a->native.frames, *frame);
	report->backtrace = a->native;
	rules_apply(report, &a->space, stack, files->modules);
	waits_explain_death(report, &a->space);
	signature_set_former(report);
	vec_free(&report->backtrace.frames);
	report->backtrace = whole;
	signature_set(report, &a->space);
}

static void report_origin(struct analysis *a, const struct origin *origin,
			  const struct crash_files *files)
{
	CLEANUP(stack_deinit) struct stack stack = {};
	struct report *report = a->report;

	report->fault = origin->fault;
	report->sender = origin->sender;
	report->handled = origin->handled;
	report->unrecovered_faults = origin->unrecovered_faults;
	report->tid = a->snapshot->pid;
	report->thread_name = a->snapshot->comm;
	report->backtrace.incomplete = "no thread of the process was captured";
	if (origin->thread) {
		report->tid = origin->thread->tid;
		report->thread_name = origin->thread->name;
		unwind(&a->space, &report->fault.regs, MAX_FRAMES, &stack);
		if (origin->reporting_frames) {
			vec_erase(&stack.frames, 0,
				  MIN(origin->reporting_frames, stack.frames.count));
			report->fault.regs = (struct registers){};
		}
		name_frames(a, &stack, stack.frames.count, FRAMES_WITH_VARIABLES,
			    &report->backtrace);
		name_frames(a, &origin->last_stack, origin->handler_frames, 0, &report->handler);
	}
	if (origin->inferred)
		vec_push(&report->notes, "this fault likely began the death: its handler was still "
					 "waiting when the process was ended from elsewhere");
	add_other_threads(a);
	if (a->snapshot->oom.trigger_regs.known)
		add_oom_trigger(report, files);
	timeline_build(report);
	diagnose(a, &stack, files);
}

/* Whether a runtime reported an error that it then exited for. If not, the report stays empty. */
static bool report_fatal_error(struct analysis *a, const struct crash_files *files)
{
	const struct snapshot *snapshot = a->snapshot;
	const struct fatal_calls *calls = &snapshot->calls;
	CLEANUP(stack_deinit) struct stack stack = {};
	struct report *report = a->report;
	bool explained;

	if (!calls->text || !WEXITSTATUS(snapshot->wait_status))
		return false;
	report->fault =
		(struct fault){ .time = calls->time ?: snapshot->time, .regs = calls->regs };
	report->tid = calls->tid ?: snapshot->pid;
	report->thread_name = snapshot->comm;
	vec_for_each(thread, &snapshot->threads)
		if (thread->tid == report->tid)
			report->thread_name = thread->name;
	report->backtrace.incomplete = "its stack did not fit in the buffer";
	use_memory(a, &calls->memory, &calls->dontdump_stack);
	if (calls->regs.known) {
		unwind(&a->space, &calls->regs, MAX_FRAMES, &stack);
		name_frames(a, &stack, stack.frames.count, FRAMES_WITH_VARIABLES,
			    &report->backtrace);
	}
	explained = fatal_error_explain(report, &a->space, &stack, files->modules);
	use_memory(a, &snapshot->memory, &snapshot->dontdump_stacks);
	if (!explained) {
		report->backtrace.frames.count = report->notes.count = report->listing.count = 0;
		return false;
	}
	add_other_threads(a);
	timeline_build(report);
	signature_set_former(report);
	signature_set(report, &a->space);
	return true;
}

static void add_live_thread(struct analysis *a, const struct snapshot_thread *thread)
{
	struct report_thread *added = vec_add(&a->report->threads);
	CLEANUP(stack_deinit) struct stack stack = {};

	*added = (struct report_thread){ thread->tid, thread->name, .state = thread->state,
					 .idle_time = thread->idle_time };
	if (!thread->regs.known) {
		added->backtrace.incomplete = thread->state == FT_STATE_EXITED
						      ? "the thread has exited"
						      : "it is one of the kernel's workers";
		return;
	}
	added->approximate = thread->stillness == STILL_NEVER;
	/* A guess from a stack that was changing could be any old frame. */
	if (added->approximate)
		unwind_briefly(&a->space, &thread->regs, MAX_FRAMES, 0, &stack);
	else
		unwind(&a->space, &thread->regs, MAX_FRAMES, &stack);
	name_frames(a, &stack, stack.frames.count, 0, &added->backtrace);
	if (!a->snapshot->mappings.count)
		added->backtrace.incomplete = "a thread is stuck in the kernel with the process's "
					      "memory locked, so that could not be read";
}

static void add_kernel_frames(const struct snapshot_thread *thread, struct backtrace *backtrace)
{
	struct backtrace whole = { .incomplete = backtrace->incomplete };

	for (size_t i = 0; i < thread->kernel_depth; i++)
		vec_push(&whole.frames, thread->kernel_frames[i]);
	vec_for_each(frame, &backtrace->frames)
		vec_push(&whole.frames, *frame);
	vec_free(&backtrace->frames);
	*backtrace = whole;
}

static void report_live(struct analysis *a)
{
	const struct snapshot *snapshot = a->snapshot;
	struct report *report = a->report;

	report->tid = snapshot->pid;
	report->thread_name = snapshot->comm;
	report->fault.time = snapshot->time;
	vec_for_each(thread, &snapshot->threads) {
		add_live_thread(a, thread);
		/* A core has to begin with a thread that has registers. */
		if (!report->fault.regs.known) {
			report->tid = thread->tid;
			report->fault.regs = thread->regs;
		}
	}
	waits_explain_live(report, &a->space);
	report->signature = "";
	if (report->cause.kind == CAUSE_DEADLOCK)
		signature_set(report, &a->space);
	for (size_t i = 0; i < snapshot->threads.count; i++)
		if (snapshot->threads.items[i].kernel_depth)
			add_kernel_frames(&snapshot->threads.items[i],
					  &report->threads.items[i].backtrace);
}

bool analyse_crash(const struct snapshot *snapshot, const struct crash_files *files,
		   struct report *report)
{
	CLEANUP(analysis_deinit) struct analysis a;
	CLEANUP(origin_deinit) struct origin origin = {};
	bool found;

	*report = (struct report){ .snapshot = snapshot };
	analysis_init(&a, snapshot, &snapshot->mappings, files, report);
	if (snapshot->trigger == TRIGGER_LIVE) {
		report_live(&a);
		add_notes(&a, files);
		return true;
	}
	found = origin_find(snapshot, &a.space, &origin);
	if ((found && (origin.fault.signal || origin.reporting_frames)) ||
	    !report_fatal_error(&a, files)) {
		if (!found)
			return false;
		report_origin(&a, &origin, files);
	}
	add_notes(&a, files);
	return true;
}

/* Replaces each frame that has no line with what the files now say about its address. */
static void improve_backtrace(struct analysis *a, struct backtrace *backtrace)
{
	struct backtrace better = { .incomplete = backtrace->incomplete };

	vec_for_each(frame, &backtrace->frames) {
		bool exact = frame == backtrace->frames.items || frame->signal_frame ||
			     frame[-1].signal_frame;
		struct place *place = NULL;

		if (!frame->file && !frame->inlined && !frame_is_script(frame) &&
		    (exact || !frame[-1].inlined))
			place = symbolize(&a->symbolizer, &a->layout, frame->address, !exact);
		if (place && place->frames[place->count - 1].function)
			backtrace_append(&better,
					 &(struct named_frame){ place, frame->address,
								.signal_frame = frame->signal_frame,
								.guessed = frame->guessed });
		else
			vec_push(&better.frames, *frame);
	}
	vec_free(&backtrace->frames);
	*backtrace = better;
}

void analyse_improve_names(const struct crash_files *files, struct report *report)
{
	CLEANUP(analysis_deinit) struct analysis a;

	analysis_init(&a, report->snapshot, &report->snapshot->mappings, files, report);
	improve_backtrace(&a, &report->backtrace);
	improve_backtrace(&a, &report->handler);
	vec_for_each(thread, &report->threads)
		improve_backtrace(&a, &thread->backtrace);
}
