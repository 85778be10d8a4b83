/* The three forms of a code object's table of lines. */
#include "base/cursor.h"
#include "runtime/python/python.h"

#define CODE_UNIT 2
#define NO_LINE_IN_3_10 (-128)

/* The kinds of entry from 3.11 on. Those below ONE_LINE stay on the same line. */
enum {
	ONE_LINE = 10, /* this and the next two add 0, 1 or 2 */
	NO_COLUMNS = 13,
	LONG_FORM = 14,
	NO_LOCATION = 15,
};

/* Pairs: how far on the next line begins, and by how much its number differs. */
static int64_t line_in_3_9(struct cursor *table, int64_t line, int64_t offset)
{
	while (table->left >= 2 && (offset -= (int64_t)cursor_uint(table, 1)) >= 0)
		line += (int8_t)cursor_uint(table, 1);
	return line;
}

/* Pairs: the size of a range of code, and by how much its line differs from the one before. */
static int64_t line_in_3_10(struct cursor *table, int64_t line, int64_t offset)
{
	while (table->left >= 2) {
		int64_t size = (int64_t)cursor_uint(table, 1),
			change = (int64_t)(int8_t)cursor_uint(table, 1);

		line += change == NO_LINE_IN_3_10 ? 0 : change;
		if ((offset -= size) < 0)
			return change == NO_LINE_IN_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, lowest first, while bit 6 is set. The lowest bit of all is the sign. */
static int64_t signed_number(struct cursor *table)
{
	int64_t number = 0, byte = 64;

	for (int shift = 0; shift < 36 && (byte & 64); shift += 6) {
		byte = (int64_t)cursor_uint(table, 1);
		number |= (byte & 63) << shift;
	}
	return number & 1 ? -(number >> 1) : number >> 1;
}

/* Only an entry's first byte has its top bit set. It holds the kind, and the size of the range. */
static int64_t line_in_3_11(struct cursor *table, int64_t line, int64_t offset)
{
	while (table->left && !table->failed) {
		int64_t first = (int64_t)cursor_uint(table, 1), kind = first >> 3 & 15;

		if (!(first & 128))
			continue;
		if (kind == NO_COLUMNS || kind == LONG_FORM)
			line += signed_number(table);
		else if (kind >= ONE_LINE && kind < NO_COLUMNS)
			line += kind - ONE_LINE;
		if ((offset -= ((first & 7) + 1) * CODE_UNIT) < 0)
			return kind == NO_LOCATION || table->failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line(int minor, const void *table, size_t size, int32_t first_line, int64_t offset)
{
	struct cursor cursor = cursor_over(table, size);
	int64_t line = offset < 0    ? first_line
		       : minor == 9  ? line_in_3_9(&cursor, first_line, offset)
		       : minor == 10 ? line_in_3_10(&cursor, first_line, offset)
				     : line_in_3_11(&cursor, first_line, offset);

	return line > 0 && line <= INT32_MAX ? line : 0;
}
