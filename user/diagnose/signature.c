#include "diagnose/signature.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "model/signals.h"

#define METHOD "v1"
#define SIGNATURE_FRAMES 3
#define RECURSION_WINDOW 256
#define RECURSION_REPEATS 3

static uint64_t add(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text ?: "", strlen(text ?: "") + 1);
}

/* NULL for generated code, whose address means nothing in another run. */
static const char *frame_key(const struct frame *frame, struct arena *arena)
{
	AUTO_STRBUF name = {};

	if (!frame->function)
		return frame->module && !starts_with(frame->module, "/memfd:")
			       ? arena_printf(arena, "%s+%" PRIx64, base_name(frame->module),
					      frame->offset)
			       : NULL;
	/* Compilers spell template arguments differently, and name their clones foo.isra.0. */
	function_abbreviate(&name, frame->function, 0);
	for (char *dot = strbuf_string(&name); frame->module && (dot = strchr(dot, '.')); dot++)
		if (matches_any(dot, ".cold* .isra* .part* .constprop* .lto_priv* .llvm*"))
			return arena_copy(arena, name.data, dot - name.data);
	return arena_strdup(arena, name.data);
}

static void list_keys(const struct backtrace *backtrace, bool own_only, size_t limit,
		      struct arena *arena, string_vec *keys)
{
	vec_for_each(frame, &backtrace->frames) {
		const char *key;

		if (keys->count == limit)
			break;
		key = own_only && frame_is_runtime(frame) ? NULL : frame_key(frame, arena);
		if (key)
			vec_push(keys, key);
	}
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Which function of a cycle meets the end of the stack is chance, so take the cycle as a set. */
static bool add_recursion(uint64_t *hash, const struct backtrace *backtrace, struct arena *arena)
{
	AUTO_VEC string_vec keys = {};
	size_t run = 0;
	bool found = false;

	list_keys(backtrace, true, RECURSION_WINDOW, arena, &keys);
	vec_sort(&keys, by_text);
	vec_for_each(key, &keys) {
		run = key > keys.items && streq(key[-1], *key) ? run + 1 : 1;
		if (run == RECURSION_REPEATS) {
			*hash = add(*hash, *key);
			found = true;
		}
	}
	return found;
}

static uint64_t add_top_frames(uint64_t hash, const struct report *report, size_t count,
			       struct arena *arena)
{
	const struct frame *own = backtrace_own_frame(&report->backtrace);
	AUTO_VEC string_vec keys = {};

	list_keys(&report->backtrace, true, count, arena, &keys);
	/* Every program has a main(). */
	if (!keys.count || streq(keys.items[0], "main"))
		hash = add(hash, base_name(keys.count && own->file ? own->file : report->snapshot->exe ?: ""));
	vec_for_each(key, &keys)
		hash = add(hash, *key);
	return hash;
}

const char *signature_of(const struct report *report, struct arena *arena)
{
	const struct cause *cause = &report->cause;
	enum cause_kind kind = cause->kind;
	AUTO_ARENA scratch = {};
	uint64_t hash;

	/* What a dangling pointer finds in memory differs from run to run. */
	if (kind == CAUSE_TEXT_AS_POINTER || kind == CAUSE_POISONED_POINTER ||
	    kind == CAUSE_WILD_JUMP || kind == CAUSE_USE_AFTER_UNMAP)
		kind = CAUSE_WILD_POINTER;
	hash = add(add(HASH_SEED, cause_kind_name(kind)), cause->subject);
	if (kind == CAUSE_KILLED || kind == CAUSE_OOM_KILL)
		hash = add(add(hash, base_name(report->snapshot->exe ?: "")),
			   signal_name(report->fault.signal).text);
	else if (kind == CAUSE_STACK_SMASHING)
		hash = add_top_frames(hash, report, 1, &scratch);
	else if (kind != CAUSE_LIBRARY_OVERWRITTEN &&
		 (kind != CAUSE_STACK_OVERFLOW ||
		  !add_recursion(&hash, &report->backtrace, &scratch)))
		hash = add_top_frames(hash, report, SIGNATURE_FRAMES, &scratch);
	return arena_printf(arena, METHOD "-%016" PRIx64, hash);
}
