#include "target/decode.h"

#include "base/cursor.h"

size_t record_tail(const struct record *record, const void *start, size_t size)
{
	size_t offset = (const char *)start - (const char *)record->header;

	return offset > record->size ? 0 : MIN(size, record->size - offset);
}

const char *record_path(const struct record *record, const char *components, size_t size,
			struct arena *arena)
{
	char *path;

	size = record_tail(record, components, size);
	if (!size)
		return "/";
	path = arena_alloc(arena, size + 1);
	for (size_t at = 0, length; at < size; at += length + 1) {
		char *place;

		length = strnlen(components + at, size - at - 1);
		place = path + size - at - length - 1;
		*place = '/';
		memcpy(place + 1, components + at, length);
	}
	return path;
}

void memory_add_pieces(struct memory *memory, const void *pieces, size_t size)
{
	for (struct cursor cursor = cursor_over(pieces, size); cursor.left && !cursor.failed;) {
		uint64_t address = cursor_uint(&cursor, sizeof(uint64_t));
		size_t length = cursor_uint(&cursor, sizeof(uint64_t));
		const void *bytes = cursor_take(&cursor, length);

		if (bytes)
			memory_add(memory, address, bytes, length);
		cursor_take(&cursor, -length % sizeof(uint64_t));
	}
}

struct event event_from_header(enum event_type type, const struct ft_header *header)
{
	struct event event = { type, header->time, header->pid, header->tid };

	comm_copy(event.comm, header->comm);
	return event;
}
