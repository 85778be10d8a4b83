/*
 * A panic, whether it aborts or unwinds the main thread to an exit with 101. Its default hook
 * prints a report, and then rust_panic() starts the unwinding. Only the report shows in a stripped
 * program, and only that call where output is not recorded.
 */
#include <signal.h>

#include "base/lines.h"
#include "base/text.h"
#include "diagnose/last_words.h"
#include "runtime/rust/panics.h"

#define PANIC_STATUS 101
#define FRAMES_AFTER_MAIN 7 /* from _start() to _exit(); glibc has 6 */
#define THREAD "thread '"
#define PANICKING                                                                    \
	"*rust_panic* std::panicking::*panic_handler* std::panicking::begin_panic* " \
	"core::panicking::*"

#define WORD sizeof(uint64_t)
#define MAX_PANIC_FRAME_WORDS 32

static bool frame_is_named(const struct scene *s, const struct stack_frame *frame,
			   const char *globs)
{
	vec_for_each(named, &s->report->backtrace.frames)
		if (named->address == frame_pc(frame) && matches_any(named->function, globs))
			return true;
	return false;
}

/*
 * The payload is a local of the closure that starts the panic: a &str, or a String that the hook
 * has filled. Rust fixes neither's layout, but in every release the length is one or two words
 * after the pointer, and is the smaller of the two where the other is a capacity.
 */
static const char *panic_payload(const struct scene *s, const struct stack_frame *frame)
{
	uint64_t end = MIN(frame->cfa - WORD, frame_sp(frame) + MAX_PANIC_FRAME_WORDS * WORD);

	for (uint64_t at = frame_sp(frame); frame->cfa && at + WORD < end; at += WORD) {
		uint64_t pointer = word_at(s, at), length = word_at(s, at + WORD);
		uint64_t next = word_at(s, at + 2 * WORD);
		const struct mapping *mapping = snapshot_mapping_at(s->snapshot, pointer);
		const char *text;

		if (!mapping ||
		    (pointer >= frame_sp(frame) && pointer < frame->cfa + s->snapshot->page_size))
			continue;
		if ((mapping->flags & FT_MAP_WRITE) && next && next < length)
			length = next;
		text = counted_text(s, pointer, length);
		if (text)
			return text;
	}
	return NULL;
}

static const char *panic_message(const struct scene *s)
{
	vec_for_each(frame, &s->stack->frames)
		if (frame_is_named(s, frame, "std::panicking::*panic*::{*closure*"))
			return panic_payload(s, frame);
	return NULL;
}

struct panic_report {
	const char *thread, *message, *file, *line;
};

/* Until 1.73 the message came first, in quotes. Since then it is on the next line. */
static bool read_report(const struct scene *s, const char *text, struct panic_report *report)
{
	const char *groups[MAX_LINE_GROUPS], *rest;
	AUTO_VEC string_vec lines = {};

	lines_split(text + (*text == '\n'), s->arena, &lines);
	if (!lines.count ||
	    !line_match(lines.items[0], "^thread '(.*)' (\\([0-9]+\\) )?panicked at (.*)", s->arena,
			groups))
		return false;
	*report = (struct panic_report){ .thread = groups[1] };
	rest = groups[3];
	if (*rest != '\'' && line_match(rest, "^(.*):([0-9?]+):[0-9?]+:$", s->arena, groups)) {
		*report = (struct panic_report){ report->thread,
						 lines.count > 1 ? lines.items[1] : NULL, groups[1],
						 groups[2] };
		return true;
	}
	report->message = rest + (*rest == '\'');
	lines.items[0] = report->message;
	vec_for_each(line, &lines) {
		if (!line_match(*line, "^(.*)', (.*):([0-9?]+):[0-9?]+$", s->arena, groups))
			continue;
		*report = (struct panic_report){ report->thread,
						 line == lines.items ? groups[1] : report->message,
						 groups[2], groups[3] };
		break;
	}
	return true;
}

static const char *last_report(const struct scene *s, const char *end)
{
	const char *plain = fatal_last_mark(s, THREAD, end);
	const char *after_blank = fatal_last_mark(s, "\n" THREAD, end);

	return MAX(plain, after_blank);
}

/* A thread that joins one that panicked usually panics in turn, with nothing to say. */
static bool describe(struct scene *s, struct fatal_error *error)
{
	const char *text = last_report(s, NULL), *before = text ? last_report(s, text) : NULL;
	struct panic_report report, earlier;
	bool reported = text && read_report(s, text, &report);

	error->kind = CAUSE_PANIC;
	error->at_call = true;
	error->message = reported ? report.message : panic_message(s);
	if (reported && report.file) {
		cite(s, "Thread '%s' panicked at %s:%s", report.thread, report.file, report.line);
		error->subject = scene_frame_named(s, PANICKING) ? NULL : report.file;
	} else {
		cite(s, "It panicked in %s", phrase_place(s));
	}
	if (before && read_report(s, before, &earlier) && earlier.file && earlier.message)
		cite(s, "Before that, thread '%s' panicked at %s:%s: %s", earlier.thread,
		     earlier.file, earlier.line, earlier.message);
	return reported;
}

/* The outermost of the frames that begin the panic, none of which ever returns. */
static const struct frame *panic_entry(const struct scene *s)
{
	const struct frame *entry = NULL;

	vec_for_each(frame, &s->report->backtrace.frames) {
		if (matches_any(frame->function, PANICKING))
			entry = frame;
		else if (entry && !frame_is_runtime(frame))
			break;
	}
	return entry;
}

/* A server's panic hook often prints the report and exits, so that no thread outlives another. */
static bool exited_while_panicking(const struct scene *s, const struct frame *entry)
{
	CLEANUP(stack_deinit) struct stack stack = {};

	fatal_stack_at_exit(s, s->report->tid, &stack);
	vec_for_each(frame, &stack.frames)
		if (entry && frame_pc(frame) == entry->address)
			return true;
	return false;
}

/* Otherwise it called process::exit(), and had got over the panic. Stripped programs have no names.
 */
static bool returned_from_main(const struct scene *s)
{
	CLEANUP(stack_deinit) struct stack stack = {};

	fatal_stack_at_exit(s, s->snapshot->pid, &stack);
	return stack.frames.count <= FRAMES_AFTER_MAIN;
}

static bool read_panic(struct scene *s, int status, struct fatal_error *error)
{
	error->first = panic_entry(s);
	return (exited_while_panicking(s, error->first) ||
		(status == PANIC_STATUS && returned_from_main(s))) &&
	       (describe(s, error) || error->first);
}

/* A call that cannot return is its function's last instruction, or has a trap after it. */
static bool is_in_final_call(const struct scene *s, const struct stack_frame *frame)
{
	const struct code_range *range = layout_find(s->space->layout, frame_lookup_pc(frame));
	struct instruction next;
	uint64_t after;

	if (frame->interrupted || !range || !range->module)
		return false;
	after = frame_pc(frame) - range->bias;
	return module_function_start(range->module, after) == after ||
	       (space_decode(s->space, frame_pc(frame), &next) && next.kind == INSTRUCTION_TRAP);
}

/*
 * For a stripped program. A panic's report is printed inside a call that cannot return, so if that
 * call has left the stack, the panic has unwound and something else aborted.
 */
static bool has_unwound(const struct scene *s)
{
	CLEANUP(stack_deinit) struct stack at_report = {};

	fatal_stack_at_call(s, &at_report);
	vec_for_each(then, &at_report.frames) {
		if (!is_in_final_call(s, then))
			continue;
		vec_for_each(now, &s->stack->frames)
			if (frame_pc(now) == frame_pc(then) && frame_sp(now) == frame_sp(then))
				return false;
		return true;
	}
	return false;
}

static bool aborted_after_report(const struct scene *s)
{
	const char *output = recent_output(s);

	return output && strstr(output, " panicked at ") &&
	       !strstr(output, "memory allocation of") && last_report(s, NULL) && !has_unwound(s);
}

bool rust_explain(struct scene *s, enum cause_kind kind)
{
	bool trapped = s->fault->signal == SIGILL && s->instruction &&
		       s->instruction->kind == INSTRUCTION_TRAP;
	struct fatal_error error = {};

	if (kind != CAUSE_PANIC || (!aborted(s) && !trapped))
		return false;
	if (!scene_frame_named(s, PANICKING) && !aborted_after_report(s))
		return false;
	describe(s, &error);
	s->report->cause.subject = error.subject;
	advise(s, "Handle the error there; it did not unwind");
	return error.message ? say(s, "Rust panic: %s", quote_message(s, error.message))
			     : say(s, "Rust panic");
}

static const struct fatal_marker markers[] = {
	{ THREAD, FT_MARKER_STACK },
	{ "\n" THREAD, FT_MARKER_STACK },
	{},
};

const struct fatal_reader rust_panics = {
	.name = "Rust",
	.hook = { .symbol = "rust_panic", .flags = FT_HOOK_FOLLOWS, .is_rust = true },
	.markers = markers,
	.read = read_panic,
};
