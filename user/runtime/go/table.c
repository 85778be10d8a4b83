#include "runtime/go/table.h"

#include "base/cursor.h"

#define MAX_VALUES 65536 /* in one list */
#define MAX_VARINT_SIZE 5
#define NO_DATA UINT32_MAX

/* Which of a function's lists of values, and which of its data, are about inlined calls. */
#define INLINED_CALLS_INDEX 2
#define INLINE_TREE_INDEX 3

/* Points at the bytes from an offset to the end of their block or span. Returns how many. */
static size_t view(struct go_table *table, struct go_span span, uint64_t offset,
		   const uint8_t **bytes)
{
	uint64_t into = offset % GO_BLOCK_SIZE, address = span.address + offset - into;
	typeof(*table->cache) *block = &table->cache[address / GO_BLOCK_SIZE % GO_BLOCKS];
	size_t size;

	if (offset >= span.size)
		return 0;
	size = MIN(GO_BLOCK_SIZE, span.size - (offset - into));
	if (block->address != address || block->size != size) {
		block->address = address;
		block->size = exports_read(&table->file, address, block->bytes, size) ? size : 0;
	}
	*bytes = block->bytes + into;
	return block->size ? size - into : 0;
}

/* A cursor over a copy of as many bytes as the span has there, up to `size`. */
static struct cursor copy_out(struct go_table *table, struct go_span span, uint64_t offset,
			      void *buffer, size_t size)
{
	const uint8_t *bytes;
	size_t used = 0, got;

	while (used < size && (got = view(table, span, offset + used, &bytes))) {
		got = MIN(got, size - used);
		memcpy((uint8_t *)buffer + used, bytes, got);
		used += got;
	}
	return cursor_over(buffer, used);
}

/* NO_DATA if it is not there. */
static uint32_t number_at(struct go_table *table, struct go_span span, uint64_t offset)
{
	uint32_t number;

	return copy_out(table, span, offset, &number, sizeof(number)).left == sizeof(number)
		       ? number
		       : NO_DATA;
}

/* Each text follows the end of another, which shows up most offsets that are damaged. */
static bool text_at(struct go_table *table, struct go_span span, uint64_t offset,
		    char text[GO_NAME_SIZE])
{
	const uint8_t *bytes;
	size_t used = 0, got;

	if (offset && (!view(table, span, offset - 1, &bytes) || *bytes))
		return false;
	while ((got = view(table, span, offset + used, &bytes))) {
		if (memccpy(text + used, bytes, 0, MIN(got, GO_NAME_SIZE - used)))
			return text[0];
		used += got;
		if (used >= GO_NAME_SIZE) {
			memcpy(text + GO_NAME_SIZE - sizeof("..."), "...", sizeof("..."));
			return true;
		}
	}
	return false;
}

/* The span begins with two numbers for each function: where its code is, and its description. */
static uint32_t entry_of(struct go_table *table, uint64_t index)
{
	return number_at(table, table->functions, 2 * index * sizeof(uint32_t));
}

bool go_function_by_index(struct go_table *table, uint64_t index, struct go_function *function)
{
	uint64_t offset = number_at(table, table->functions, (2 * index + 1) * sizeof(uint32_t));
	uint32_t fields[11], entry, end = entry_of(table, index + 1), list_count, data_count;
	size_t size = sizeof(fields) - table->before_1_20 * sizeof(*fields);
	struct cursor in = copy_out(table, table->functions, offset, fields, size);

	entry = cursor_uint(&in, 4);
	*function = (struct go_function){ .entry = table->text.address + entry,
					  .size = end - entry,
					  .inline_tree = NO_DATA };
	function->name = cursor_uint(&in, 4);
	cursor_take(&in, 8); /* about its arguments and deferred calls */
	function->frame_sizes = cursor_uint(&in, 4);
	function->files = cursor_uint(&in, 4);
	function->lines = cursor_uint(&in, 4);
	list_count = cursor_uint(&in, 4);
	function->unit = cursor_uint(&in, 4);
	cursor_take(&in, table->before_1_20 ? 0 : 4); /* its first line */
	function->kind = cursor_uint(&in, 1);
	function->flags = cursor_uint(&in, 1);
	cursor_take(&in, 1);
	data_count = cursor_uint(&in, 1);

	offset += size;
	if (list_count > INLINED_CALLS_INDEX)
		function->inlined_calls =
			number_at(table, table->functions, offset + INLINED_CALLS_INDEX * 4ULL);
	if (data_count > INLINE_TREE_INDEX)
		function->inline_tree =
			number_at(table, table->functions,
				  offset + 4ULL * list_count + 4ULL * INLINE_TREE_INDEX);
	return !in.failed && index < table->function_count && entry == entry_of(table, index) &&
	       entry <= end && end <= table->text.size;
}

bool go_function_at(struct go_table *table, uint64_t address, struct go_function *function)
{
	uint64_t low = 0, high = table->function_count, offset = address - table->text.address;

	if (offset >= table->text.size)
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (entry_of(table, middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	return go_function_by_index(table, low, function) &&
	       address - function->entry < function->size;
}

static uint32_t read_varint(struct cursor *in)
{
	uint32_t value = 0;

	for (int i = 0; i < MAX_VARINT_SIZE; i++) {
		uint32_t byte = cursor_uint(in, 1);

		value |= (byte & 0x7f) << (7 * i);
		if (!(byte & 0x80))
			return value;
	}
	in->failed = true;
	return 0;
}

/*
 * A list has two numbers for each stretch of a function: how its value differs from the last, with
 * the sign in the lowest bit, and its length. The value starts at -1, and no change ends the list.
 */
static bool value_at(struct go_table *table, const struct go_function *function, uint32_t list,
		     uint64_t address, int32_t *result)
{
	uint64_t offset = list, end = function->entry;
	uint32_t value = -1;
	struct cursor in = {};
	uint8_t buffer[256];

	for (int i = 0; list && i < MAX_VALUES; i++) {
		uint32_t change;

		if (in.left < 2 * (size_t)MAX_VARINT_SIZE) {
			offset -= in.left;
			in = copy_out(table, table->values, offset, buffer, sizeof(buffer));
			offset += in.left;
		}
		change = read_varint(&in);
		value += -(change & 1) ^ (change >> 1);
		end += (uint64_t)read_varint(&in) * table->instruction_size;
		if (in.failed || (i && !change))
			break;
		if (address < end) {
			*result = (int32_t)value;
			return true;
		}
	}
	return false;
}

bool go_frame_size(struct go_table *table, const struct go_function *function, uint64_t address,
		   int32_t *size)
{
	return value_at(table, function, function->frame_sizes, address, size);
}

/* -1 where no call is inlined. */
static bool inlined_index(struct go_table *table, const struct go_function *function,
			  uint64_t address, int32_t *index)
{
	*index = -1;
	return !function->inlined_calls ||
	       value_at(table, function, function->inlined_calls, address, index);
}

bool go_call_at(struct go_table *table, const struct go_function *function, uint64_t address,
		struct go_call *call)
{
	struct {
		uint8_t parent[2], kind, padding, source[8];
		uint32_t name, call_site;
	} old = {};
	struct {
		uint8_t kind, padding[3];
		uint32_t name, call_site, first_line;
	} new = {};
	uint64_t tree = table->function_data + function->inline_tree;
	size_t size = table->before_1_20 ? sizeof(old) : sizeof(new);
	int32_t index, parent;

	*call = (struct go_call){ .name = function->name, .kind = function->kind };
	if (!inlined_index(table, function, address, &index))
		return false;
	if (index < 0)
		return true;
	if (function->inline_tree == NO_DATA || !table->function_data ||
	    !exports_read(&table->file, tree + index * size,
			  table->before_1_20 ? (void *)&old : &new, size))
		return false;
	*call = (struct go_call){
		.name = table->before_1_20 ? old.name : new.name,
		.kind = table->before_1_20 ? old.kind : new.kind,
		.inlined = true,
		.call_site = function->entry + (table->before_1_20 ? old.call_site : new.call_site),
	};
	/* A call comes after the one that it is in, so following them comes to an end. */
	return call->call_site - function->entry < function->size &&
	       inlined_index(table, function, call->call_site, &parent) && parent < index;
}

bool go_name(struct go_table *table, uint32_t name, char text[GO_NAME_SIZE])
{
	return text_at(table, table->names, name, text);
}

bool go_source_line(struct go_table *table, const struct go_function *function, uint64_t address,
		    char file[GO_NAME_SIZE], uint32_t *line)
{
	int32_t index, number;
	uint64_t slot;

	if (!value_at(table, function, function->files, address, &index) || index < 0 ||
	    !value_at(table, function, function->lines, address, &number) || number < 0)
		return false;
	slot = ((uint64_t)function->unit + index) * sizeof(uint32_t);
	if (!text_at(table, table->files, number_at(table, table->units, slot), file))
		return false;
	*line = number;
	return true;
}
