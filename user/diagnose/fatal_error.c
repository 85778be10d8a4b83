#include "diagnose/fatal_error.h"

#include <sys/wait.h>

#include "base/text.h"
#include "diagnose/last_words.h"

#define MAX_FRAMES 4096

const char *fatal_last_mark(const struct scene *s, const char *prefix, const char *end)
{
	const struct fatal_calls *calls = &s->snapshot->calls;

	for (size_t i = calls->marks.count; i--;) {
		const char *mark = calls->text + calls->marks.items[i];

		if ((!end || mark < end) && starts_with(mark, prefix))
			return mark;
	}
	return NULL;
}

const struct frame *fatal_script_frame(const struct scene *s)
{
	vec_for_each(frame, &s->report->backtrace.frames)
		if (frame_is_script(frame))
			return frame;
	return NULL;
}

void fatal_stack_at_exit(const struct scene *s, uint32_t tid, struct stack *stack)
{
	const struct snapshot_thread *thread = scene_thread(s, tid);
	struct address_space space = { s->space->layout, &s->snapshot->memory, s->arch };

	if (thread)
		unwind(&space, &thread->regs, MAX_FRAMES, stack);
}

void fatal_stack_at_call(const struct scene *s, struct stack *stack)
{
	const struct fatal_calls *calls = &s->snapshot->calls;
	struct address_space space = { s->space->layout, &calls->memory, s->arch };

	if (calls->regs.known)
		unwind(&space, &calls->regs, MAX_FRAMES, stack);
}

void fatal_add_frame(struct fatal_error *error, enum language language, const char *function,
		     const char *file, const char *line)
{
	if (error->frames.frames.count == MAX_FRAMES)
		error->frames.incomplete = "it has more frames than are reported";
	else
		vec_push(&error->frames.frames, { .function = function,
						  .file = file,
						  .line = strtoul(line ?: "", NULL, 10),
						  .language = language });
}

const struct interpreter *fatal_open_heap(const struct scene *s, enum language language,
					  struct script_thread *thread)
{
	vec_for_each(range, &s->space->layout->ranges) {
		const struct interpreter *found =
			range->module ? interpreter_of(range->module) : NULL;

		if (!found || found->runtime->language != language || found->problem[0])
			continue;
		*thread = (struct script_thread){
			.reader = reader_of_copy(s->space->memory, s->space->layout),
			.bias = range->bias,
			.regs = &s->fault->regs,
			.arena = s->arena,
			.max_frames = MAX_FRAMES,
		};
		return found;
	}
	return NULL;
}

static bool has_file(const struct snapshot *snapshot, const char *globs)
{
	vec_for_each(file, &snapshot->files)
		if (matches_any(base_name(file->path), globs))
			return true;
	return !globs;
}

static void say_error(struct scene *s, const char *runtime, const struct fatal_error *error)
{
	bool has_message = error->message && error->message[0];
	const char *whole = error->type && has_message
				    ? arena_printf(s->arena, "%s: %s", error->type, error->message)
			    : has_message ? error->message
					  : error->type;
	const char *quoted = whole ? quote_message(s, whole) : NULL;

	s->report->cause.kind = error->kind;
	s->report->cause.subject = error->subject ?: error->type;
	if (error->kind == CAUSE_OUT_OF_MEMORY) {
		advise(s, "Find what grew, or raise the limit on its memory; the frames show only "
			  "the last allocation");
		say(s, "Out of memory: %s", quoted ?: runtime);
	} else if (error->kind == CAUSE_PANIC) {
		advise(s, "Start from its message, and handle the error where it arose");
		say(s, "%s %s%s%s", runtime, streq(runtime, "Rust") ? "panic" : "fatal error",
		    quoted ? ": " : "", quoted ?: "");
	} else {
		advise(s, "Fix what raises it, or catch it in one of the frames below");
		say(s, "Uncaught %s exception %s", runtime, quoted ?: "of unknown type");
	}
}

static bool ask_runtime(struct scene *s, const struct fatal_reader *reader)
{
	struct fatal_error error = {};
	struct report *report = s->report;

	if (!reader || !has_file(s->snapshot, reader->files) ||
	    !reader->read(s, WEXITSTATUS(s->snapshot->wait_status), &error)) {
		vec_free(&error.frames.frames);
		report->cause.evidence.count = 0;
		return false;
	}
	say_error(s, reader->name, &error);
	report->fault.regs = (struct registers){};
	report->listing.count = 0;
	if (error.first)
		vec_erase(&report->backtrace.frames, 0,
			  error.first - report->backtrace.frames.items);
	if (error.at_call)
		return true;
	if (!error.frames.frames.count)
		error.frames.incomplete = "the runtime gave no frames for it";
	/* The notes so far are on the frames that these replace. */
	report->notes.count = 0;
	vec_free(&report->backtrace.frames);
	report->backtrace = error.frames;
	return true;
}

bool fatal_error_explain(struct report *report, const struct address_space *space,
			 const struct stack *stack, struct module *const *modules)
{
	CLEANUP(scene_deinit) struct scene scene;

	scene_init(&scene, report, space, stack, modules);
	for_each_runtime(runtime)
		if (ask_runtime(&scene, runtime->fatal))
			return true;
	return false;
}
