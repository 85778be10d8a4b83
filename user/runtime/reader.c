#include "runtime/reader.h"

#include "capture_plan.h"

#define MAX_READS (1 << 19)

static bool read_copy(const void *memory, uint64_t address, void *buffer, size_t size)
{
	return memory_read(memory, address, buffer, size);
}

struct reader reader_of_copy(const struct memory *memory, const struct layout *layout)
{
	return (struct reader){
		.read = read_copy, .source = memory, .layout = layout, .reads_left = MAX_READS
	};
}

static bool read_from_file(const struct layout *layout, uint64_t address, void *buffer, size_t size,
			   bool constant)
{
	const struct code_range *owner = constant ? layout_owner(layout, address) : NULL;

	if (!owner)
		return layout_read(layout, address, buffer, size) == size;
	return elf_file_read(module_file(owner->module), address - owner->bias, buffer, size) ==
	       size;
}

static bool read_from_anywhere(struct reader *reader, uint64_t address, void *buffer, size_t size,
			       bool constant)
{
	reader->failed |= !reader->reads_left;
	if (!reader->failed && size) {
		reader->reads_left--;
		reader->failed = !reader->read(reader->source, address, buffer, size) &&
				 !read_from_file(reader->layout, address, buffer, size, constant);
	}
	if (reader->failed)
		memset(buffer, 0, size);
	return !reader->failed;
}

bool read_bytes(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	return read_from_anywhere(reader, address, buffer, size, false);
}

bool read_constant(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	return read_from_anywhere(reader, address, buffer, size, true);
}

uint64_t read_number(struct reader *reader, uint64_t address, size_t size)
{
	uint64_t number = 0;

	read_bytes(reader, address, &number, MIN(size, sizeof(number)));
	return number;
}

const char *read_text(struct reader *reader, uint64_t address, uint64_t size, struct arena *arena)
{
	char text[MAX_READ_TEXT];

	reader->failed |= size > sizeof(text) || !read_bytes(reader, address, text, size) ||
			  memchr(text, 0, size);
	return reader->failed ? NULL : arena_copy(arena, text, size);
}

const char *read_string(struct reader *reader, uint64_t address, struct arena *arena)
{
	char text[MAX_READ_TEXT + FT_BLOCK_SIZE];

	/* A block at a time, since the one after its end may not have been copied. */
	for (size_t used = 0, size; used < MAX_READ_TEXT; used += size) {
		size = FT_BLOCK_SIZE - (address + used) % FT_BLOCK_SIZE;
		if (!read_bytes(reader, address + used, text + used, size))
			break;
		if (memchr(text + used, 0, size))
			return arena_strdup(arena, text);
	}
	reader->failed = true;
	return NULL;
}
