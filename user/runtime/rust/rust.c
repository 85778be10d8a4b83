#include <signal.h>

#include "base/text.h"
#include "diagnose/last_words.h"
#include "runtime/runtime.h"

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

static bool explain(struct scene *s, enum cause_kind kind)
{
	bool trapped = s->fault->signal == SIGILL && s->instruction &&
		       s->instruction->kind == INSTRUCTION_TRAP;
	const char *message;

	if (kind != CAUSE_PANIC || (!aborted(s) && !trapped) ||
	    !scene_frame_named(s, "*rust_panic* std::panicking::*panic_handler* "
				  "std::panicking::begin_panic* core::panicking::*"))
		return false;
	message = panic_message(s);
	cite(s, "It panicked in %s, and did not unwind", phrase_place(s));
	advise(s, "Handle the error there; the panic's own report is on the process's stderr");
	return message ? say(s, "Rust panic: %s", quote_message(s, message)) : say(s, "Rust panic");
}

const struct runtime rust_runtime = {
	.modules = "libstd-*",
	.functions = "std::* core::* alloc::* <std::* <core::* <alloc::* <&*core::* <fn(*core::* "
		     "panic_abort::* panic_unwind::* rust_panic* rust_begin_unwind",
	.inlined_files = "/rustc/*",
	.library_functions = "std::* core::* <*",
	.explain = explain,
};
