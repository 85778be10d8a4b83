/* The frames at an address, as Go's own traceback has them. */
#include "runtime/go/go.h"

#define MAX_INLINED_CALLS 128

/* The type arguments of a generic function are those of one shape, and run to hundreds of bytes. */
static const char *function_name(struct go_table *table, uint32_t number, struct arena *arena)
{
	char name[GO_NAME_SIZE];
	const char *open, *close;

	if (!go_name(table, number, name))
		return NULL;
	open = strchr(name, '[');
	if (!open)
		return arena_strdup(arena, name);
	close = strrchr(open, ']');
	/* The end of a name that was cut may be in the middle of them. */
	return arena_printf(arena, "%.*s[...]%s", (int)(open - name), name,
			    close && strlen(name) < GO_NAME_SIZE - 1 ? close + 1 : "");
}

/* Releases number the kinds differently, but all count deferreturn among the wrappers. */
static bool is_wrapper(const struct go *go, const struct go_call *call)
{
	return call->kind && call->kind == go->landmarks[GO_DEFERRETURN].kind;
}

enum described go_describe(const struct interpreter *interpreter, uint64_t address, bool is_call,
			   struct frame frame, struct arena *arena, struct backtrace *out)
{
	const struct go *go = (const struct go *)interpreter;
	struct go_call call = { .inlined = true, .call_site = address };
	size_t first = out->frames.count;
	struct go_function function;
	bool only_wrappers = false;

	/* The table also lists some C functions, and has nothing to say about them. */
	if (!go_function_at(go->table, address, &function) || !function.frame_sizes)
		return DESCRIBED_NOTHING;
	frame.language = LANGUAGE_GO;
	frame.inlined = true;
	for (int depth = 0; call.inlined; depth++, is_call = true) {
		uint64_t at = call.call_site;
		struct frame next = frame;
		char file[GO_NAME_SIZE];

		/* The function itself is known, though its line may be that of an inlined call. */
		if (depth == MAX_INLINED_CALLS || !go_call_at(go->table, &function, at, &call))
			call = (struct go_call){ .name = function.name };
		else if (go_source_line(go->table, &function, at, file, &next.line))
			next.file = arena_strdup(arena, file);
		if (is_call && is_wrapper(go, &call)) {
			if (call.inlined || out->frames.count > first)
				continue;
			only_wrappers = true;
		}
		next.function = function_name(go->table, call.name, arena);
		vec_push(&out->frames, next);
	}
	vec_last(&out->frames)->inlined = false;
	return only_wrappers ? DESCRIBED_WRAPPER : DESCRIBED_FRAMES;
}
