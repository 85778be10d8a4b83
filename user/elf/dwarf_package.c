/* Debian's libdw reads no package, so each unit is cut out again, with only its own strings. */
#include "elf/dwarf_package.h"

#include "base/text.h"

#define MAX_COLUMNS 8
#define OFFSET_SIZE 4
#define STRING_OFFSETS_HEADER_SIZE 8 /* in DWARF 5 */

/* The sections that we use, by their numbers in GNU's index and in DWARF 5's. */
static const char *const gnu_columns[MAX_COLUMNS + 1] = {
	[1] = "info", [3] = "abbrev", [4] = "line", [5] = "loc", [6] = "str_offsets",
};
static const char *const standard_columns[MAX_COLUMNS + 1] = {
	[1] = "info",	  [3] = "abbrev",      [4] = "line",
	[5] = "loclists", [6] = "str_offsets", [8] = "rnglists",
};

struct index {
	uint64_t version, columns, units, slots;
	struct cursor ids, rows, sections, offsets, sizes;
};

static struct cursor take_table(struct cursor *in, uint64_t size)
{
	const void *bytes = cursor_take(in, size);

	return cursor_over(bytes, bytes ? size : 0);
}

static bool read_index(struct cursor in, struct index *index)
{
	index->version = cursor_uint(&in, 4);
	index->columns = cursor_uint(&in, 4);
	index->units = cursor_uint(&in, 4);
	index->slots = cursor_uint(&in, 4);
	if ((index->version != 2 && index->version != 5) || index->columns > MAX_COLUMNS)
		return false;
	index->ids = take_table(&in, index->slots * sizeof(uint64_t));
	index->rows = take_table(&in, index->slots * OFFSET_SIZE);
	index->sections = take_table(&in, index->columns * OFFSET_SIZE);
	index->offsets = take_table(&in, index->units * index->columns * OFFSET_SIZE);
	index->sizes = take_table(&in, index->units * index->columns * OFFSET_SIZE);
	return !in.failed;
}

static uint64_t table_entry(struct cursor table, uint64_t number)
{
	cursor_take(&table, number * OFFSET_SIZE);
	return cursor_uint(&table, OFFSET_SIZE);
}

/* Rows count from 1, and 0 is none. */
static uint64_t find_row(const struct index *index, uint64_t id)
{
	struct cursor ids = index->ids;

	for (uint64_t slot = 0; slot < index->slots; slot++)
		if (cursor_uint(&ids, sizeof(id)) == id)
			return table_entry(index->rows, slot);
	return 0;
}

/* Copies the strings that a unit's table of offsets names, and makes a table for the copies. */
static bool gather_strings(struct cursor table, size_t header_size, struct cursor all,
			   struct strbuf *offsets, struct strbuf *strings)
{
	const void *header = cursor_take(&table, header_size);

	if (header)
		strbuf_put(offsets, header, header_size);
	while (table.left && !table.failed) {
		struct cursor from = all;
		uint32_t offset = strings->size;
		const char *string;

		cursor_take(&from, cursor_uint(&table, OFFSET_SIZE));
		string = cursor_string(&from);
		strbuf_put(offsets, &offset, sizeof(offset));
		strbuf_put(strings, string, strlen(string) + 1);
		/* No true table names a string twice. */
		if (from.failed || strings->size > all.left)
			return false;
	}
	return !table.failed;
}

bool dwarf_package_extract(const struct dwarf_image *package, uint64_t id, struct strbuf *out)
{
	struct dwarf_part parts[MAX_COLUMNS + 1];
	AUTO_STRBUF offsets = {};
	AUTO_STRBUF strings = {};
	struct index index;
	size_t count = 0;
	uint64_t row;

	if (!read_index(dwarf_image_section(package, "cu_index"), &index))
		return false;
	row = find_row(&index, id);
	if (!row || row > index.units)
		return false;
	for (uint64_t column = 0; column < index.columns; column++) {
		uint64_t section = table_entry(index.sections, column);
		uint64_t cell = (row - 1) * index.columns + column;
		const char *const *names = index.version == 2 ? gnu_columns : standard_columns;
		struct cursor whole, part;

		if (section > MAX_COLUMNS || !names[section])
			continue;
		whole = dwarf_image_section(package, names[section]);
		cursor_take(&whole, table_entry(index.offsets, cell));
		part = take_table(&whole, table_entry(index.sizes, cell));
		if (streq(names[section], "str_offsets")) {
			if (offsets.size ||
			    !gather_strings(
				    part, index.version == 5 ? STRING_OFFSETS_HEADER_SIZE : 0,
				    dwarf_image_section(package, "str"), &offsets, &strings))
				return false;
			part = cursor_over(offsets.data, offsets.size);
		}
		parts[count++] = (struct dwarf_part){ names[section], part };
	}
	parts[count++] = (struct dwarf_part){ "str", cursor_over(strings.data, strings.size) };
	dwarf_image_write_split(package, parts, count, out);
	return true;
}
