#include "model/report.h"

#include "base/text.h"
#include "runtime/runtime.h"

#define MAX_BLAMED_DEPTH 24
#define LONGEST_OPERATOR 8 /* with the brackets of its template */

void report_deinit(struct report *report)
{
	vec_for_each(thread, &report->threads)
		vec_free(&thread->backtrace.frames);
	vec_free(&report->threads);
	vec_free(&report->listing);
	vec_free(&report->backtrace.frames);
	vec_free(&report->handler.frames);
	vec_free(&report->oom_trigger.frames);
	vec_free(&report->timeline);
	vec_free(&report->cause.evidence);
	vec_free(&report->cause.related);
	vec_free(&report->findings);
	vec_free(&report->notes);
	vec_free(&report->former_signatures);
	arena_deinit(&report->arena);
}

const char *report_instruction(const struct report *report)
{
	vec_for_each(line, &report->listing)
		if (line->faulting)
			return line->text;
	return NULL;
}

const char *cause_kind_name(enum cause_kind kind)
{
	static const char *const names[CAUSE_KINDS] = {
		[CAUSE_UNKNOWN] = "unknown",
		[CAUSE_NULL_DEREFERENCE] = "null-dereference",
		[CAUSE_NULL_CALL] = "null-call",
		[CAUSE_TEXT_AS_POINTER] = "text-as-pointer",
		[CAUSE_POISONED_POINTER] = "poisoned-pointer",
		[CAUSE_WILD_POINTER] = "wild-pointer",
		[CAUSE_WILD_JUMP] = "wild-jump",
		[CAUSE_WRITE_TO_READ_ONLY] = "write-to-read-only",
		[CAUSE_EXECUTE_NON_EXECUTABLE] = "execute-non-executable",
		[CAUSE_MISALIGNED_ACCESS] = "misaligned-access",
		[CAUSE_STACK_OVERFLOW] = "stack-overflow",
		[CAUSE_STACK_SMASHING] = "stack-smashing",
		[CAUSE_HEAP_CORRUPTION] = "heap-corruption",
		[CAUSE_ASSERTION] = "assertion",
		[CAUSE_UNCAUGHT_EXCEPTION] = "uncaught-exception",
		[CAUSE_PANIC] = "panic",
		[CAUSE_ABORT] = "abort",
		[CAUSE_DIVIDE_ERROR] = "divide-error",
		[CAUSE_ILLEGAL_INSTRUCTION] = "illegal-instruction",
		[CAUSE_TRAP] = "trap",
		[CAUSE_MAPPED_FILE_TRUNCATED] = "mapped-file-truncated",
		[CAUSE_LIBRARY_OVERWRITTEN] = "library-overwritten",
		[CAUSE_LIBRARY_UNLOADED] = "library-unloaded",
		[CAUSE_SECCOMP] = "seccomp",
		[CAUSE_OOM_KILL] = "oom-kill",
		[CAUSE_KILLED] = "killed",
		[CAUSE_STORAGE_FULL] = "storage-full",
		[CAUSE_USE_AFTER_UNMAP] = "use-after-unmap",
		[CAUSE_OUT_OF_MEMORY] = "out-of-memory",
		[CAUSE_DEADLOCK] = "deadlock",
		[CAUSE_FAILED_EXIT] = "failed-exit",
	};

	return names[kind];
}

enum cause_kind cause_kind_parse(const char *name)
{
	enum cause_kind kind = 0;

	while (kind < CAUSE_KINDS && !streq(name, cause_kind_name(kind)))
		kind++;
	return kind;
}

bool frame_is_runtime(const struct frame *frame)
{
	if (frame_is_script(frame))
		return false;
	for_each_runtime(runtime)
		if (matches_any(frame->function, runtime->functions) ||
		    (frame->module && matches_any(base_name(frame->module), runtime->modules)) ||
		    (frame->inlined && matches_any(frame->file, runtime->inlined_files)))
			return true;
	return frame->signal_frame;
}

bool frame_is_reporter(const struct frame *frame)
{
	for_each_runtime(runtime)
		if (!frame_is_script(frame) && matches_any(frame->function, runtime->reporters))
			return true;
	return false;
}

bool frame_is_interpreter(const struct frame *frame, const struct frame *script)
{
	if (!script || frame_is_script(frame) || !frame->module)
		return false;
	for_each_runtime(runtime)
		if (runtime->language == script->language &&
		    matches_any(base_name(frame->module), runtime->glue))
			return true;
	return streq(frame->module, script->module);
}

bool frame_is_library_script(const struct frame *frame)
{
	for_each_runtime(runtime)
		if (frame_is_script(frame) && runtime->language == frame->language &&
		    (matches_any(frame->function, runtime->library_names) ||
		     matches_any(frame->file, runtime->library_files)))
			return true;
	return false;
}

const struct frame *backtrace_users_script_frame(const struct backtrace *backtrace)
{
	vec_for_each(frame, &backtrace->frames)
		if (frame_is_script(frame) && frame->file && frame->line &&
		    !frame_is_library_script(frame))
			return frame;
	return backtrace_script_frame(backtrace);
}

const struct frame *backtrace_blamed_frame(const struct backtrace *backtrace)
{
	const struct frame *script = backtrace_script_frame(backtrace), *blamed = NULL;

	vec_for_each(frame, &backtrace->frames) {
		if (frame == script || frame - backtrace->frames.items == MAX_BLAMED_DEPTH)
			break;
		if (frame_is_reporter(frame))
			blamed = NULL;
		else if (!blamed && !frame_is_runtime(frame) &&
			 !frame_is_interpreter(frame, script) && (frame->module || frame->function))
			blamed = frame;
	}
	return blamed ?: backtrace_users_script_frame(backtrace) ?: backtrace_own_frame(backtrace);
}

const struct frame *backtrace_own_frame(const struct backtrace *backtrace)
{
	vec_for_each(frame, &backtrace->frames)
		if (!frame_is_runtime(frame) && (frame->module || frame->function))
			return frame;
	return backtrace->frames.count ? backtrace->frames.items : NULL;
}

const struct frame *backtrace_script_frame(const struct backtrace *backtrace)
{
	vec_for_each(frame, &backtrace->frames)
		if (frame_is_script(frame))
			return frame;
	return NULL;
}

/* Whether the bracket at `at` is part of operator<, operator>>, operator-> or the like. */
static bool is_operator(const char *function, const char *at)
{
	for (int i = 0; i < LONGEST_OPERATOR && at > function && strchr("<>-=", at[-1]); i++)
		at--;
	return (size_t)(at - function) >= strlen("operator") &&
	       starts_with(at - strlen("operator"), "operator");
}

void function_abbreviate(struct strbuf *out, const char *function, size_t width)
{
	int depth = 0;

	if (strlen(function) <= width) {
		strbuf_puts(out, function);
		return;
	}
	/* Rust begins a trait method's name with a bracket that holds the type. */
	for (const char *at = function; *at; at++) {
		bool bracket = (*at == '<' || *at == '>') && at != function && at[-1] != '-' &&
			       !is_operator(function, at);

		if (bracket && *at == '>' && depth && !--depth)
			strbuf_puts(out, "...");
		if (!depth)
			strbuf_putc(out, *at);
		depth += bracket && *at == '<';
	}
}
