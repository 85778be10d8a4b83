/*
 * Which frames a signature counts, and by what names. Debug info adds inlined calls, tail calls and
 * other spellings, and may be on one host and not another. So a native frame goes by the symbols in
 * the file that was mapped, and nothing else. Go's table and a script's frames are always there.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "diagnose/signature/parts.h"
#include "runtime/runtime.h"
#include "symbols/names.h"

#define CLONES ".cold* .isra* .part* .constprop* .lto_priv* .llvm* .localalias*"
#define FFI_MODULES "libffi*"
#define MAX_REPORTER_DEPTH 24

const char *plain_function_name(const char *function, struct arena *arena)
{
	AUTO_STRBUF name = {};

	function_abbreviate(&name, function, 0);
	for (char *dot = strbuf_string(&name); (dot = strchr(dot, '.')); dot++)
		if (matches_any(dot, CLONES))
			return arena_copy(arena, name.data, dot - name.data);
	return arena_strdup(arena, name.data);
}

/* Such as libz.so.1.2, _json.cpython-311.so, python3.11, shop-v1.4.0 and tests-5f3a... */
const char *plain_file_name(const char *path, struct arena *arena)
{
	const char *name = base_name(path ?: "");
	size_t end = 0;

	for (; name[end]; end++) {
		const char *rest = name + end;

		if (end &&
		    (matches_any(rest, ".so .so.* .cpython-* .abi3.*") ||
		     matches_any(rest, "[-_][0-9]*.[0-9]* [-_]v[0-9]*.[0-9]* [0-9].[0-9]*") ||
		     (*rest == '-' && strlen(rest + 1) == 16 &&
		      strspn(rest + 1, "0123456789abcdef") == 16)))
			break;
	}
	return arena_copy(arena, name, end);
}

/* A frame on the native stack, as it would be with no debug info. */
struct bare_frame {
	struct frame frame;
	uint64_t lookup;
};

typedef VEC(struct bare_frame) bare_frame_vec;

static void list_bare_frames(const struct backtrace *backtrace, const struct address_space *space,
			     struct arena *arena, bare_frame_vec *bare)
{
	bool exact = true;

	vec_for_each(frame, &backtrace->frames) {
		struct bare_frame next = { *frame, frame->address - !exact };
		const struct code_range *range = layout_find(space->layout, next.lookup);
		const struct symbol *symbol;

		if (bare->count == 4 * (size_t)RECURSION_WINDOW)
			break;
		if (!frame->language && (frame->inlined || frame->tail_call))
			continue;
		if (!frame->language && range && range->module) {
			symbol = symtab_at(module_own_symbols(range->module),
					   next.lookup - range->bias);
			next.frame.function = symbol ? name_of_symbol(symbol->name, arena) : NULL;
		}
		if (!frame_is_script(frame))
			exact = frame->signal_frame;
		vec_push(bare, next);
	}
}

static const char *script_text(const struct frame *frame, struct arena *arena)
{
	return arena_printf(arena, "%s %s", frame->function ?: "", base_name(frame->file ?: ""));
}

/* The text is NULL for generated code with no name, whose address means nothing in another run. */
static struct frame_key native_key(const struct bare_frame *bare, const struct address_space *space,
				   struct arena *arena)
{
	const struct frame *frame = &bare->frame;
	bool in_file = frame->module && !starts_with(frame->module, "/memfd:");
	struct frame_key key = { .module = in_file ? plain_file_name(frame->module, arena) : NULL };

	if (frame->function) {
		key.text = frame->language || !frame->module
				   ? frame->function
				   : plain_function_name(frame->function, arena);
	} else if (in_file) {
		key.kind = KEY_NAMELESS;
		key.text = arena_printf(arena, "%s+%" PRIx64, key.module,
					code_shape(space, bare->lookup) ?: frame->offset);
	}
	return key;
}

static bool is_ffi(const struct frame *frame)
{
	return frame->module && matches_any(base_name(frame->module), FFI_MODULES);
}

/* Whatever a logger calls on its way to the end is its own business. */
static size_t skip_reporters(const bare_frame_vec *bare)
{
	size_t start = 0;

	for (size_t i = 0; i < MIN(bare->count, MAX_REPORTER_DEPTH); i++) {
		const struct frame *frame = &bare->items[i].frame;

		if (frame_is_script(frame))
			break;
		if (frame_is_reporter(frame))
			start = i + 1;
	}
	return start;
}

static bool is_last_own(const bare_frame_vec *bare, size_t index)
{
	while (++index < bare->count)
		if (!frame_is_runtime(&bare->items[index].frame))
			return false;
	return true;
}

/* With everything inlined into a library's template, that is all there is to go by. */
static void add_template_shape(const bare_frame_vec *bare, const struct address_space *space,
			       struct arena *arena, frame_key_vec *keys)
{
	vec_for_each(each, bare) {
		struct bare_frame nameless = *each;

		nameless.frame.function = NULL;
		if (keys->count == SIGNATURE_FRAMES)
			break;
		if (!each->frame.language && matches_any(each->frame.function, "std::*") &&
		    each->frame.module && !frame_is_runtime(&nameless.frame))
			vec_push(keys, native_key(&nameless, space, arena));
	}
}

void frame_keys_list(const struct backtrace *backtrace, const struct address_space *space,
		     size_t limit, struct arena *arena, frame_key_vec *keys)
{
	const struct frame *script = backtrace_script_frame(backtrace);
	AUTO_VEC bare_frame_vec bare = {};
	bool in_script = false;

	list_bare_frames(backtrace, space, arena, &bare);
	for (size_t i = skip_reporters(&bare); i < bare.count && keys->count < limit; i++) {
		const struct frame *frame = &bare.items[i].frame;
		/* That it is the C library's does not matter, if a script chose to call it. */
		bool called_by_ffi = frame->function && i + 1 < bare.count &&
				     is_ffi(&bare.items[i + 1].frame) && !is_ffi(frame);
		struct frame_key key = {};

		in_script |= frame_is_script(frame);
		if (frame_is_script(frame))
			key = (struct frame_key){ script_text(frame, arena),
						  .kind = frame_is_library_script(frame)
								  ? KEY_LIBRARY_SCRIPT
								  : KEY_SCRIPT };
		else if (!in_script && !is_ffi(frame) && !frame_is_interpreter(frame, script) &&
			 (called_by_ffi || !frame_is_runtime(frame)))
			key = native_key(&bare.items[i], space, arena);
		/* A nameless main() changes with most builds, and adds little. */
		if (key.kind == KEY_NAMELESS && keys->count && is_last_own(&bare, i))
			key.text = "main";
		if (key.text)
			vec_push(keys, key);
	}
	if (!keys->count)
		add_template_shape(&bare, space, arena, keys);
}
