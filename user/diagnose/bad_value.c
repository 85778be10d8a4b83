#include "diagnose/bad_value.h"

#include <ctype.h>
#include <string.h>

#define EACH_BYTE 0x0101010101010101ULL
#define SHORTEST_TEXT 4
#define SHORTEST_UTF16 3

static const char *repeated_byte_poison(uint8_t byte)
{
	static const struct {
		uint8_t byte;
		const char *meaning;
	} fills[] = {
		{ 0x5a, "jemalloc fills freed memory with it" },
		{ 0xa5, "jemalloc fills new memory with it" },
		{ 0xe5, "Mozilla's allocator fills freed memory with it" },
		{ 0xdd, "debug allocators, such as CPython's, fill freed memory with it" },
		{ 0xcd, "debug allocators, such as CPython's, fill new memory with it" },
		{ 0xfd, "debug allocators, such as CPython's, put it around each block" },
		{ 0x7f, "PostgreSQL's debug builds fill freed memory with it" },
		{ 0x6b, "slab-style allocators fill freed memory with it" },
		{ 0xbe, "AddressSanitizer fills new memory with it" },
		{ 0xaa, "clang's -ftrivial-auto-var-init fills unset variables with it" },
		{ 0xfe, "gcc's -ftrivial-auto-var-init fills unset variables with it" },
	};

	array_for_each(fill, fills)
		if (fill->byte == byte)
			return fill->meaning;
	if (byte == 0 || byte == UINT8_MAX || isprint(byte))
		return NULL;
	return "one byte repeated, as MALLOC_PERTURB_, debug allocators or a stray memset() leave "
	       "it";
}

const char *value_poison(uint64_t value)
{
	static const uint32_t markers[] = { 0xdeadbeef, 0xdeadc0de, 0xdeaddead, 0xdeadbabe,
					    0xdeadf00d, 0xbaadf00d, 0xbadcafe,	0xbaddcafe,
					    0xfeeefeee, 0xdeadfa11 };
	uint32_t low = value, high = value >> 32;

	if (value == (uint8_t)value * EACH_BYTE)
		return repeated_byte_poison(value);
	if (value == 0xdead000000000100 || value == 0xdead000000000122 ||
	    value == 0xdead000000000200)
		return "kernel-style lists put it in the links of a removed entry";
	array_for_each(marker, markers)
		if ((low == *marker && (!high || high == UINT32_MAX)) || high == *marker)
			return "programs store it to mark memory as freed or unset";
	return NULL;
}

static bool is_text_byte(uint8_t byte)
{
	return isprint(byte) || byte == '\n' || byte == '\t' || byte == '\r';
}

static bool as_utf16(uint64_t value, struct value_text *text)
{
	size_t length = 0;

	for (; value; value >>= 16) {
		if ((uint16_t)value > 0x7f || !is_text_byte(value))
			return false;
		text->text[length++] = (char)value;
	}
	text->utf16 = true;
	text->certain = length == sizeof(uint64_t) / 2;
	return length >= SHORTEST_UTF16;
}

/* Few bytes are printable by chance quite often, so they must look like part of a word. */
static bool is_wordlike(const char *text)
{
	size_t letters = 0;

	for (; *text; text++) {
		if (!isalnum((unsigned char)*text) && !strchr(" _-./:@,=\n", *text))
			return false;
		letters += isalnum((unsigned char)*text) != 0;
	}
	return letters >= SHORTEST_TEXT - 1;
}

bool value_as_text(uint64_t value, struct value_text *text)
{
	size_t length = 0;

	*text = (struct value_text){};
	if (as_utf16(value, text))
		return true;
	*text = (struct value_text){};
	/* The code may have added an offset, which spoils the first character. */
	if (!is_text_byte(value) && value >> 56)
		value >>= 8;
	for (; value; value >>= 8) {
		if (!is_text_byte(value))
			return false;
		text->text[length++] = (char)value;
	}
	text->certain = length >= sizeof(uint64_t) - 1;
	return text->certain || (length >= SHORTEST_TEXT && is_wordlike(text->text));
}
