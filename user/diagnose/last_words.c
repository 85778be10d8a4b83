#include "diagnose/last_words.h"

#include "base/text.h"

#define MAX_ABORT_PAGES 16ULL
#define SHORTEST_LIBC_MESSAGE 8

/* An assertion is known by its words, so it may have any bytes: colours, or Latin-1. */
static char *raw_assertion(const struct memory *memory, uint64_t address, struct arena *arena)
{
	const uint8_t *bytes;
	size_t size = memory_view(memory, address, &bytes);
	char *text = size ? arena_copy(arena, bytes, MIN(size, MAX_MESSAGE)) : NULL;

	return text && strstr(text, ": Assertion `") ? text : NULL;
}

/* It maps whole pages, puts their size in the first 32 bits, and the text after that. */
const char *last_words_of_libc(const struct snapshot *snapshot, const struct address_space *space,
			       struct arena *arena)
{
	vec_for_each(region, &snapshot->memory.regions) {
		uint64_t page = (region->address + snapshot->page_size - 1) &
				-(uint64_t)snapshot->page_size;

		for (; page - region->address < region->bytes.size; page += snapshot->page_size) {
			uint32_t size = 0;
			char *text;

			memory_read(&snapshot->memory, page, &size, sizeof(size));
			if (!size || size % snapshot->page_size ||
			    size > MAX_ABORT_PAGES * snapshot->page_size ||
			    snapshot_file_of(snapshot, snapshot_mapping_at(snapshot, page)))
				continue;
			text = (char *)space_text(space, page + sizeof(size), MAX_MESSAGE, arena);
			text = text ?: raw_assertion(&snapshot->memory, page + sizeof(size), arena);
			if (!text || strlen(text) < SHORTEST_LIBC_MESSAGE)
				continue;
			if (text[strlen(text) - 1] == '\n')
				text[strlen(text) - 1] = '\0';
			return text;
		}
	}
	return NULL;
}

uint64_t word_at(const struct scene *s, uint64_t address)
{
	uint64_t word = 0;

	return space_read(s->space, address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

const char *counted_text(const struct scene *s, uint64_t address, uint64_t length)
{
	const char *text =
		length && length >> 24 == 0
			? space_text(s->space, address, MIN(length, MAX_MESSAGE), s->arena)
			: NULL;

	/* Only the start of a long one was copied. */
	return text && strlen(text) >= MIN(length, 256) ? text : NULL;
}
