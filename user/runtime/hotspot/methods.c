/* Names a method and finds a line in it, as a StackTraceElement would. */
#include "base/text.h"
#include "runtime/hotspot/jvm.h"

#define MAX_PACKED_SIZE 5

#define BODY_HAS_LINES 0x1
/* For the methods that lambdas and method handles are made of. The flag moved in release 21. */
#define METHOD_IS_HIDDEN 0x8
#define BODY_IS_HIDDEN 0x1000

/* A byte of a line table moves on by up to 31 bytecodes and 7 lines, unless it is one of these. */
#define LINES_END 0
#define LINES_LONG_STEP 0xff
#define LINE_BITS 3

uint32_t jvm_unpack(struct jvm *jvm, uint64_t *at)
{
	uint32_t number = 0, byte = PACKED_MORE;

	for (int i = 0; i < MAX_PACKED_SIZE && byte >= PACKED_MORE; i++) {
		byte = read_number(jvm->reader, (*at)++, 1);
		number += (byte - hotspot_byte_bias(jvm->hotspot)) << (i * PACKED_SHIFT);
	}
	return number;
}

/* The lowest bit is the sign. */
static uint32_t unpack_signed(struct jvm *jvm, uint64_t *at)
{
	uint32_t number = jvm_unpack(jvm, at);

	return number >> 1 ^ -(number & 1);
}

/* The line of the last entry at or before a bytecode. Entries may be in any order. */
static uint32_t find_line(struct jvm *jvm, uint64_t table, uint32_t wanted)
{
	uint32_t bytecode = 0, line = 0, best_bytecode = 0, best_line = 0;

	for (uint64_t at = table; at - table < MAX_LINE_TABLE_SIZE - 2 * MAX_PACKED_SIZE;) {
		uint32_t byte = read_number(jvm->reader, at++, 1);

		if (byte == LINES_END)
			return best_line;
		bytecode += byte == LINES_LONG_STEP ? unpack_signed(jvm, &at) : byte >> LINE_BITS;
		line += byte == LINES_LONG_STEP ? unpack_signed(jvm, &at) : byte % (1 << LINE_BITS);
		if (bytecode == wanted)
			return line;
		if (bytecode < wanted && bytecode >= best_bytecode) {
			best_bytecode = bytecode;
			best_line = line;
		}
	}
	return 0;
}

/* Class files have each character beyond U+FFFF as two surrogates, of three bytes each. */
static void join_surrogates(char *text)
{
	const uint8_t *from = (const uint8_t *)text;

	while (*from) {
		uint32_t point;

		if (from[0] != 0xed || (from[1] & 0xf0) != 0xa0 || !from[2] || from[3] != 0xed ||
		    (from[4] & 0xf0) != 0xb0 || !from[5]) {
			*text++ = (char)*from++;
			continue;
		}
		point = 0x10000 + ((from[1] & 0xf) << 16 | (from[2] & 0x3f) << 10 |
				   (from[4] & 0xf) << 6 | (from[5] & 0x3f));
		from += 6;
		*text++ = (char)(0xf0 | point >> 18);
		for (int shift = 12; shift >= 0; shift -= 6)
			*text++ = (char)(0x80 | (point >> shift & 0x3f));
	}
	*text = '\0';
}

static char *read_symbol(struct jvm *jvm, uint64_t symbol)
{
	uint64_t size = jvm_field(jvm, symbol, SYMBOL_LENGTH);
	char *text = (char *)read_text(jvm->reader, symbol + jvm_offset(jvm, SYMBOL_TEXT), size,
				       jvm->thread->arena);

	if (text)
		join_surrogates(text);
	jvm->reader->failed |= !text || !size || !text_is_printable(text, strlen(text));
	return jvm->reader->failed ? NULL : text;
}

static char *read_pool_symbol(struct jvm *jvm, uint64_t pool, uint64_t index)
{
	return read_symbol(jvm, read_word(jvm->reader, pool + jvm->hotspot->sizes[TYPE_POOL] +
							       index * JAVA_WORD));
}

static void name_method(struct jvm *jvm, uint64_t body, struct script_frame *frame)
{
	uint64_t pool = jvm_field(jvm, body, BODY_POOL), class = jvm_field(jvm, pool, POOL_CLASS);
	uint64_t file = hotspot_has(jvm->hotspot, POOL_SOURCE_FILE)
				? jvm_field(jvm, pool, POOL_SOURCE_FILE)
				: jvm_field(jvm, class, CLASS_SOURCE_FILE);
	char *name = read_pool_symbol(jvm, pool, jvm_field(jvm, body, BODY_NAME));
	char *class_name = read_symbol(jvm, jvm_field(jvm, class, CLASS_NAME));

	if (!name || !class_name)
		return;
	for (char *slash = class_name; (slash = strchr(slash, '/'));)
		*slash = '.';
	frame->function = arena_printf(jvm->thread->arena, "%s.%s", class_name, name);
	frame->file = file ? read_pool_symbol(jvm, pool, file) : NULL;
}

uint64_t jvm_bytecodes(struct jvm *jvm, uint64_t method, uint64_t *size)
{
	uint64_t body = jvm_field(jvm, method, METHOD_BODY);

	*size = jvm_field(jvm, body, BODY_CODE_SIZE);
	return body + jvm->hotspot->sizes[TYPE_BODY];
}

bool jvm_add_method(struct jvm *jvm, uint64_t method, uint32_t bytecode, bool inlined)
{
	uint64_t body = jvm_field(jvm, method, METHOD_BODY),
		 flags = jvm_field(jvm, body, BODY_FLAGS);
	uint64_t size, bytecodes = jvm_bytecodes(jvm, method, &size);
	struct script_frame frame = { .inlined = inlined };

	if (size && bytecode != NO_BYTECODE && bytecode >= size)
		return false;
	if (hotspot_has(jvm->hotspot, METHOD_FLAGS)
		    ? jvm_field(jvm, method, METHOD_FLAGS) & METHOD_IS_HIDDEN
		    : flags & BODY_IS_HIDDEN)
		return true;
	name_method(jvm, body, &frame);
	if (flags & BODY_HAS_LINES && bytecode != NO_BYTECODE)
		frame.line = find_line(jvm, bytecodes + size, bytecode);
	return !jvm->reader->failed && script_thread_add(jvm->thread, frame);
}
