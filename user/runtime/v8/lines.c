/*
 * V8 works out a script's lines only when it is asked to, so this does it from the source. Samples
 * have each source once in a while, and a long one in pieces, so the result outlasts them.
 */
#include "runtime/v8/objects.h"

#define MAX_SCRIPTS 16384 /* of a process */
#define MAX_LINES (1 << 21)
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

/* An id is unique only in one thread's heap, but each worker may have the same file. */
struct script_key {
	uint64_t id, length, name_hash;
};

struct lines {
	uint64_t scanned; /* units of the source */
	uint16_t last_unit;
	size_t count, capacity;
	uint32_t starts[]; /* of all but the first */
};

static struct lines *scan_unit(struct lines *lines, uint16_t unit)
{
	lines->scanned++;
	lines->count -= unit == '\n' && lines->last_unit == '\r';
	lines->last_unit = unit;
	if (unit != '\n' && unit != '\r' && unit != LINE_SEPARATOR && unit != PARAGRAPH_SEPARATOR)
		return lines;
	if (lines->count == lines->capacity) {
		lines->capacity = 2 * lines->capacity + 16;
		lines = must_realloc(lines, 1, sizeof(*lines) + lines->capacity * sizeof(uint32_t));
	}
	lines->starts[lines->count++] = lines->scanned;
	return lines;
}

/* Reads on towards a position, as far as the source was copied. NULL if nothing can be known. */
static const struct lines *scan(const struct heap *heap, uint64_t script, const char *name,
				uint64_t position)
{
	uint64_t source = v8_word(heap, script + V8_SCRIPT_SOURCE);
	struct map *sources = heap->thread->sources;
	struct flat_string flat;
	bool readable = v8_flat_string(heap, source, &flat);
	struct script_key key = { v8_word(heap, script + V8_SCRIPT_ID), flat.length,
				  hash_bytes(HASH_SEED, name, strlen(name)) };
	struct lines *lines = map_get(sources, KEY(key));

	if (!readable || (!lines && sources->count >= MAX_SCRIPTS))
		return lines;
	lines = lines ?: must_calloc(1, sizeof(*lines));
	while (lines->scanned < MIN(position, flat.length) && lines->count < MAX_LINES) {
		size_t into_block = (flat.address + lines->scanned * flat.width) % FT_BLOCK_SIZE;
		size_t count = MIN((FT_BLOCK_SIZE - into_block) / flat.width,
				   flat.length - lines->scanned);
		uint16_t units[FT_BLOCK_SIZE];

		if (!count || !v8_read_characters(heap, &flat, lines->scanned, count, units))
			break;
		for (size_t i = 0; i < count; i++)
			lines = scan_unit(lines, units[i]);
	}
	map_put(sources, KEY(key), lines);
	return lines;
}

void v8_learn_lines(const struct heap *heap)
{
	for (uint64_t i = 0, script; i < V8_MAX_SCRIPTS; i++) {
		const char *name = script_thread_found(heap->thread, i, &script)
					   ? v8_text(heap, v8_word(heap, script + V8_SCRIPT_NAME))
					   : NULL;

		if (name)
			scan(heap, script, name, UINT64_MAX);
	}
}

uint32_t v8_line(const struct heap *heap, uint64_t script, const char *name, int64_t position)
{
	const struct lines *lines = position < 0 ? NULL : scan(heap, script, name, position);
	int64_t first = 1LL + v8_smi(v8_word(heap, script + V8_SCRIPT_LINE_OFFSET));
	size_t low = 0, high;

	if (!lines || lines->scanned < (uint64_t)position)
		return 0;
	for (high = lines->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (lines->starts[middle] <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return MAX(first + (int64_t)low, 0);
}
