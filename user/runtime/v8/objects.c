#include "runtime/v8/objects.h"

#include <ctype.h>

#include "base/strbuf.h"
#include "base/text.h"

#define MAX_TEXT 1024 /* units of UTF-16 */
#define MAX_STRING_PARTS 64
#define ANONYMOUS "<anonymous>"
#define FILE_URL "file://"

/* Of a scope's flags. */
#define HAS_SAVED_CLASS (1 << 10)
#define HAS_NAME (3 << 12)
#define HAS_INFERRED_NAME (1 << 14)

bool v8_read(const struct heap *heap, uint64_t address, void *buffer, size_t size)
{
	struct reader *reader = &heap->thread->reader;
	bool whole = read_bytes(reader, address, buffer, size);

	reader->failed = false;
	return whole;
}

uint64_t v8_number(const struct heap *heap, uint64_t address, size_t size)
{
	uint64_t number = 0;

	v8_read(heap, address, &number, MIN(size, sizeof(number)));
	return number;
}

uint64_t v8_item(const struct heap *heap, uint64_t array, int64_t index)
{
	return index >= 0 && index < v8_smi(v8_word(heap, array + V8_ARRAY_LENGTH))
		       ? v8_word(heap, array + V8_ARRAY_DATA + index * V8_WORD)
		       : 0;
}

int v8_type(const struct heap *heap, uint64_t value)
{
	uint64_t map = v8_is_object(value) ? v8_word(heap, value + V8_MAP) : 0;
	uint16_t type;

	return v8_is_object(map) && v8_read(heap, map + V8_MAP_TYPE, &type, sizeof(type)) ? type
											  : -1;
}

void table_init(struct table *table, const struct heap *heap, uint64_t array)
{
	const struct v8 *v8 = heap->v8;
	int type = v8_type(heap, array);
	uint64_t start = array + (type == v8->bytecode_type ? v8->bytecode_data : V8_ARRAY_DATA);
	uint64_t length = 0;

	*table = (struct table){ .heap = heap, .at = start };
	table->failed = (type != v8->bytecode_type && type != v8->bytes_type &&
			 type != v8->trusted_bytes_type) ||
			!v8_read(heap, array + V8_ARRAY_LENGTH, &length, sizeof(length));
	table->end = start + (length >> 32);
}

static uint8_t table_byte(struct table *table)
{
	uint64_t block = table->at - table->at % FT_BLOCK_SIZE;

	table->failed = table->failed || table->at >= table->end || !block ||
			(block != table->block_address &&
			 !v8_read(table->heap, block, table->block, FT_BLOCK_SIZE));
	table->block_address = block;
	return table->failed ? 0 : table->block[table->at++ - block];
}

uint64_t table_uint(struct table *table, size_t size)
{
	uint64_t number = 0;

	for (size_t i = 0; i < size && i < sizeof(number); i++)
		number |= (uint64_t)table_byte(table) << 8 * i;
	return number;
}

uint64_t table_varint(struct table *table)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = table_byte(table);

		number |= (byte & 0x7fULL) << shift;
		if (!(byte & 0x80))
			return number;
	}
	table->failed = true;
	return 0;
}

static uint64_t string_length(const struct heap *heap, uint64_t string)
{
	return v8_number(heap, string + V8_STRING_LENGTH, sizeof(uint32_t));
}

bool v8_flat_string(const struct heap *heap, uint64_t string, struct flat_string *flat)
{
	uint64_t start = 0;

	flat->length = string_length(heap, string);
	for (int i = 0; i < MAX_STRING_PARTS; i++) {
		int type = v8_type(heap, string);

		if (type < 0 || type >= V8_NOT_STRING ||
		    start + flat->length > string_length(heap, string))
			break;
		if (!(type & V8_INDIRECT)) {
			flat->width = type & V8_ONE_BYTE ? 1 : 2;
			flat->address = type & V8_EXTERNAL ? v8_word(heap, string + V8_STRING_OTHER)
							   : string + V8_STRING_DATA;
			flat->address += start * flat->width;
			return !(type & V8_UNCACHED);
		}
		if ((type & V8_STRING_FORM) == V8_SLICED)
			start += v8_word(heap, string + V8_STRING_OTHER) >> 32;
		string = v8_word(heap, string + V8_STRING_DATA);
	}
	return false;
}

bool v8_read_characters(const struct heap *heap, const struct flat_string *flat, uint64_t start,
			size_t count, uint16_t *units)
{
	struct reader *reader = &heap->thread->reader;
	bool whole = read_constant(reader, flat->address + start * flat->width, units,
				   count * flat->width);

	reader->failed = false;
	for (size_t i = count; flat->width == 1 && i--;)
		units[i] = ((const uint8_t *)units)[i];
	return whole;
}

/* Returns how many units it has read, or -1. */
static ssize_t read_units(const struct heap *heap, uint64_t string, uint16_t units[MAX_TEXT])
{
	uint64_t pending[MAX_STRING_PARTS] = { string };
	size_t count = 1, used = 0;

	for (int parts = 0; count && parts < MAX_STRING_PARTS - 1; parts++) {
		uint64_t part = pending[--count];
		int type = v8_type(heap, part);
		struct flat_string flat;

		if (type >= 0 && type < V8_NOT_STRING && (type & V8_STRING_FORM) == V8_JOINED) {
			pending[count++] = v8_word(heap, part + V8_STRING_OTHER);
			pending[count++] = v8_word(heap, part + V8_STRING_DATA);
			continue;
		}
		if (!v8_flat_string(heap, part, &flat) || flat.length > MAX_TEXT - used ||
		    !v8_read_characters(heap, &flat, 0, flat.length, units + used))
			return -1;
		used += flat.length;
	}
	return !count && used == string_length(heap, string) ? (ssize_t)used : -1;
}

static void put_utf8(struct strbuf *text, uint32_t point)
{
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	strbuf_putc(text, (char)((more ? 0xff80 >> more : 0) | point >> 6 * more));
	while (more--)
		strbuf_putc(text, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

const char *v8_text(const struct heap *heap, uint64_t string)
{
	uint16_t units[MAX_TEXT];
	ssize_t count = read_units(heap, string, units);
	AUTO_STRBUF text = {};

	for (ssize_t i = 0; i < count; i++) {
		uint32_t point = units[i];

		if (point >> 10 == 0xd800 >> 10 && i + 1 < count &&
		    units[i + 1] >> 10 == 0xdc00 >> 10)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		if (!point)
			return NULL;
		put_utf8(&text, point);
	}
	return count < 0 ? NULL : arena_copy(heap->thread->arena, text.data ?: "", text.size);
}

/* It is 0 if the program computes it, since each closure may then have another. */
static const char *read_name(const struct heap *heap, uint64_t address)
{
	uint64_t name = v8_word(heap, address);

	return v8_type(heap, name) == heap->v8->oddball_type ? "" : v8_text(heap, name);
}

/* A function with no name may have one that V8 inferred from where it was stored. */
static const char *function_name(const struct heap *heap, uint64_t shared)
{
	const struct v8 *v8 = heap->v8;
	uint64_t scope = v8_word(heap, shared + v8->at.shared_name), flags, locals, names;
	const char *name;

	if (v8_type(heap, scope) != v8->scope_type) {
		name = read_name(heap, shared + v8->at.shared_name);
		return name && !*name ? ANONYMOUS : name;
	}
	flags = v8_number(heap, scope + v8->at.scope_flags, sizeof(uint32_t));
	if (!(flags & HAS_NAME) || (flags & HAS_SAVED_CLASS))
		return NULL;
	/* Only a function's scope has this, and a whole script's has no name. */
	if (!(flags & HAS_INFERRED_NAME))
		return ANONYMOUS;
	locals = v8_word(heap, scope + V8_SCOPE_LOCALS) >> 32;
	locals += locals < V8_MAX_INLINE_LOCALS ? locals : 1;
	names = scope - V8_TAG + (1 + v8->scope_first_local + locals) * V8_WORD;
	name = read_name(heap, names);
	if (name && !*name)
		name = read_name(heap, names + 2 * V8_WORD);
	return name && !*name ? ANONYMOUS : name;
}

/* An ES module's name is a URL. */
static const char *path_of(const char *name, struct arena *arena)
{
	char *path, *to;

	if (!starts_with(name, FILE_URL))
		return name;
	path = to = arena_strdup(arena, name + strlen(FILE_URL));
	for (const char *at = path; *at; at++) {
		char digits[3] = {};

		if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]))
			memcpy(digits, at + 1, 2);
		*to++ = *digits ? (char)strtol(digits, NULL, 16) : *at;
		at += strlen(digits);
	}
	*to = 0;
	return path;
}

struct script_frame v8_describe(const struct heap *heap, struct site site)
{
	const struct v8 *v8 = heap->v8;
	struct script_frame frame = { .function = function_name(heap, site.shared) };
	uint64_t script = v8_word(heap, site.shared + v8->at.shared_script);
	const char *name;

	if (v8_type(heap, script) == v8->debug_info_type)
		script = v8_word(heap, script + V8_DEBUG_INFO_SCRIPT);
	name = v8_type(heap, script) == v8->script_type
		       ? v8_text(heap, v8_word(heap, script + V8_SCRIPT_NAME))
		       : NULL;
	if (name && *name) {
		frame.file = path_of(name, heap->thread->arena);
		frame.line = v8_line(heap, script, name, site.position);
	}
	return frame;
}
