/* What Go prints after "panic: " and "fatal error: ", read from the memory that it prints from. */
#include <inttypes.h>

#include "base/text.h"
#include "runtime/go/go.h"

#define MAX_THROW_FRAME_WORDS 32
#define MAX_CAPTURED_WORDS 4

/* From a panic's value to its flags `recovered` and `repanicked`. */
#define PANIC_FLAGS 88
#define RAISED_AGAIN 0x0101

/* In the description of a type. */
enum {
	TYPE_SIZE = 0,
	TYPE_FLAGS = 20,
	TYPE_KIND = 23,
	TYPE_NAME = 40,
	TYPE_HEAD_SIZE = 44,
};

#define FLAG_EXTRA_STAR 2 /* the name is shared with that of a pointer to the type */
#define KIND_MASK 31

enum {
	KIND_BOOL = 1,
	KIND_INT64 = 6,
	KIND_UINTPTR = 12,
	KIND_STRING = 24,
};

/* Go's strings may hold any bytes. The text is cut at a NUL. */
static const char *read_go_string(struct reader *reader, uint64_t header, struct arena *arena)
{
	uint64_t bytes = read_word(reader, header);
	size_t size = MIN(read_word(reader, header + sizeof(uint64_t)), GO_MAX_MESSAGE);
	char *text = arena_alloc(arena, size + 1);

	text[size] = '\0';
	return !reader->failed && (!size || read_constant(reader, bytes, text, size)) ? text : NULL;
}

static const char *type_name(const struct go *go, const uint8_t *type, struct arena *arena)
{
	uint8_t head[2]; /* flags, and the length if that is under 128 */
	uint32_t offset;
	char name[128];

	memcpy(&offset, type + TYPE_NAME, sizeof(offset));
	if (!exports_read(&go->table->file, go->table->types + offset, head, sizeof(head)) ||
	    head[1] < 2 || head[1] >= sizeof(name) ||
	    !exports_read(&go->table->file, go->table->types + offset + sizeof(head), name,
			  head[1]) ||
	    !text_is_printable(name, head[1]))
		return NULL;
	offset = !!(type[TYPE_FLAGS] & FLAG_EXTRA_STAR);
	return arena_copy(arena, name + offset, head[1] - offset);
}

static const char *number_text(struct reader *reader, uint64_t address, const uint8_t *type,
			       struct arena *arena)
{
	size_t size = type[TYPE_SIZE], unused = 64 - 8 * size;
	int kind = type[TYPE_KIND] & KIND_MASK;
	uint64_t value = 0;

	if (!size || size > sizeof(value) || !read_constant(reader, address, &value, size))
		return NULL;
	if (kind == KIND_BOOL)
		return value ? "true" : "false";
	if (kind <= KIND_INT64)
		return arena_printf(arena, "%" PRId64, (int64_t)(value << unused) >> unused);
	return arena_printf(arena, "%" PRIu64, value);
}

/* By now the runtime has replaced an error or a Stringer with its text. */
static const char *value_text(const struct go *go, struct reader *reader, uint64_t bias,
			      uint64_t value, struct arena *arena)
{
	uint64_t type_address = read_word(reader, value);
	uint64_t data = read_word(reader, value + sizeof(uint64_t));
	uint8_t type[TYPE_HEAD_SIZE];
	const char *name, *text;
	int kind;

	if (!type_address)
		return reader->failed ? NULL : "nil";
	name = exports_read(&go->table->file, type_address - bias, type, sizeof(type))
		       ? type_name(go, type, arena)
		       : NULL;
	if (!name)
		return NULL;
	kind = type[TYPE_KIND] & KIND_MASK;
	if (kind > KIND_UINTPTR && kind != KIND_STRING)
		return arena_printf(arena, "(%s) %#" PRIx64, name, data);
	text = kind == KIND_STRING ? read_go_string(reader, data, arena)
				   : number_text(reader, data, type, arena);
	if (!text || !strchr(name, '.'))
		return text;
	return arena_printf(arena, kind == KIND_STRING ? "%s(\"%s\")" : "%s(%s)", name, text);
}

const char *go_panic_message(const struct go *go, struct reader *reader, uint64_t bias, uint64_t g,
			     struct arena *arena)
{
	uint64_t panic = read_word(reader, g + G_PANIC), first = read_word(reader, panic);
	/* Until 1.26 a panic began with a word that was 0, or pointed into the stack. */
	uint64_t skipped = !first || (first >= read_word(reader, g + G_STACK_START) &&
				      first <= read_word(reader, g + G_STACK_END))
				   ? sizeof(uint64_t)
				   : 0;

	/* Since 1.25, a value that was recovered and raised again is made text only once. */
	for (int i = 1; i < GO_MAX_PANICS; i++) {
		uint64_t earlier = read_word(reader, panic + skipped + PANIC_LINK);
		struct reader trial = *reader;

		if (!earlier ||
		    read_number(&trial, earlier + skipped + PANIC_FLAGS, 2) != RAISED_AGAIN)
			break;
		panic = earlier;
	}
	return value_text(go, reader, bias, panic + skipped, arena);
}

/* It passes the message to the system stack in a closure: the address of code, and then values. */
const char *go_throw_message(const struct go *go, struct reader *reader, uint64_t bias,
			     const struct stack_frame *frame, struct arena *arena)
{
	uint64_t end = MIN(frame->cfa, frame_sp(frame) + MAX_THROW_FRAME_WORDS * sizeof(uint64_t));

	for (uint64_t at = frame_sp(frame); at < end; at += sizeof(uint64_t)) {
		uint64_t code = read_word(reader, at) - bias;
		struct go_function closure;
		char name[GO_NAME_SIZE];

		if (!go_function_at(go->table, code, &closure) || closure.entry != code ||
		    !go_name(go->table, closure.name, name) ||
		    !matches_any(name, "runtime.throw.func* runtime.fatal.func*"))
			continue;
		for (uint64_t word = 1; word < MAX_CAPTURED_WORDS; word++) {
			struct reader trial = *reader;
			const char *text =
				read_go_string(&trial, at + word * sizeof(uint64_t), arena);

			if (text && text[0] && text_is_printable(text, strlen(text)) &&
			    strlen(text) == read_word(&trial, at + (word + 1) * sizeof(uint64_t)))
				return text;
		}
	}
	return NULL;
}
