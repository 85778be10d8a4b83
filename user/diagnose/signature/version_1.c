/* The first method. Stores hold what it gave, so nothing here may change its result. */
#include <inttypes.h>
#include <sys/wait.h>

#include "base/text.h"
#include "diagnose/signature/parts.h"
#include "model/signals.h"

#define RUNTIME_MODULES                                                                           \
	"libc.so* libc-2.* libpthread* ld-linux* ld-musl* libstdc++* libc++* libgcc_s* libstd-* " \
	"libunwind* \\[vdso\\]"

#define RUNTIME_FUNCTIONS                                                                        \
	"__* _start _IO_* _int_* _Unwind_* _dl_* abort raise gsignal pthread_kill start_thread " \
	"clone clone3 malloc_printerr malloc_consolidate munmap_chunk unlink_chunk* sysmalloc "  \
	"malloc free cfree realloc calloc std::* core::* alloc::* <std::* <core::* <alloc::* "   \
	"<&*core::* <fn(*core::* panic_abort::* panic_unwind::* rust_panic* rust_begin_unwind"

#define RUNTIME_HEADERS "*/include/c++/* */include/*intrin.h /usr/include/*/bits/* /rustc/*"

static bool is_own(const struct frame *frame)
{
	return !frame_is_script(frame) && !frame->signal_frame &&
	       !matches_any(frame->function, RUNTIME_FUNCTIONS) &&
	       !(frame->module && matches_any(base_name(frame->module), RUNTIME_MODULES)) &&
	       !(frame->inlined && matches_any(frame->file, RUNTIME_HEADERS));
}

static const char *frame_text(const struct frame *frame, struct arena *arena)
{
	AUTO_STRBUF name = {};

	if (!frame->function)
		return frame->module && !starts_with(frame->module, "/memfd:")
			       ? arena_printf(arena, "%s+%" PRIx64, base_name(frame->module),
					      frame->offset)
			       : NULL;
	function_abbreviate(&name, frame->function, 0);
	for (char *dot = strbuf_string(&name); frame->module && (dot = strchr(dot, '.')); dot++)
		if (matches_any(dot, ".cold* .isra* .part* .constprop* .lto_priv* .llvm*"))
			return arena_copy(arena, name.data, dot - name.data);
	return arena_strdup(arena, name.data);
}

/* Returns the frame of the first. */
static const struct frame *list_texts(const struct backtrace *backtrace, size_t limit,
				      struct arena *arena, string_vec *texts)
{
	const struct frame *first = NULL;

	vec_for_each(frame, &backtrace->frames) {
		const char *text =
			texts->count < limit && is_own(frame) ? frame_text(frame, arena) : NULL;

		if (text) {
			vec_push(texts, text);
			first = first ?: frame;
		}
	}
	return first;
}

static bool add_recursion(uint64_t *hash, const struct report *report, struct arena *arena)
{
	AUTO_VEC string_vec texts = {};

	list_texts(&report->backtrace, RECURSION_WINDOW, arena, &texts);
	return signature_add_recurring(hash, &texts);
}

static uint64_t add_top_frames(uint64_t hash, const struct report *report, size_t count,
			       struct arena *arena)
{
	AUTO_VEC string_vec texts = {};
	const struct frame *own = list_texts(&report->backtrace, count, arena, &texts);

	if (!own || streq(texts.items[0], "main"))
		hash = signature_add(
			hash, base_name(own && own->file ? own->file : report->snapshot->exe ?: ""));
	vec_for_each(text, &texts)
		hash = signature_add(hash, *text);
	return hash;
}

/* It knew only deaths by a signal. And in Go it saw other frames, which all panics shared. */
static bool was_reported(const struct report *report)
{
	const struct frame *top = report->backtrace.frames.items;

	if (report->backtrace.frames.count && top->language == LANGUAGE_GO &&
	    report->cause.kind != CAUSE_KILLED && report->cause.kind != CAUSE_OOM_KILL)
		return false;
	return report->handled ||
	       ft_signal_in(WTERMSIG(report->snapshot->wait_status), FT_CRASH_SIGNALS);
}

const char *signature_version_1(const struct report *report, struct arena *arena)
{
	enum cause_kind kind = report->cause.former_kind;
	const char *subject = report->cause.former_subject;
	AUTO_ARENA scratch = {};
	uint64_t hash;

	if (!was_reported(report))
		return NULL;
	if (kind == CAUSE_TEXT_AS_POINTER || kind == CAUSE_POISONED_POINTER ||
	    kind == CAUSE_WILD_JUMP)
		kind = CAUSE_WILD_POINTER;
	/* A panic has a subject only in a stripped program, where it was taken for an abort. */
	if (kind == CAUSE_PANIC && subject) {
		kind = CAUSE_ABORT;
		subject = NULL;
	}
	hash = signature_add(signature_add(HASH_SEED, cause_kind_name(kind)), subject);
	if (kind == CAUSE_KILLED || kind == CAUSE_OOM_KILL)
		hash = signature_add(signature_add(hash, base_name(report->snapshot->exe ?: "")),
				     signal_name(report->fault.signal).text);
	else if (kind == CAUSE_STACK_SMASHING)
		hash = add_top_frames(hash, report, 1, &scratch);
	else if (kind != CAUSE_LIBRARY_OVERWRITTEN &&
		 (kind != CAUSE_STACK_OVERFLOW || !add_recursion(&hash, report, &scratch)))
		hash = add_top_frames(hash, report, SIGNATURE_FRAMES, &scratch);
	return arena_printf(arena, "v1-%016" PRIx64, hash);
}
