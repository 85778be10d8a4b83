/*
 * Reads or writes a sequence of values, so that one function describes a stored structure in both
 * directions. Numbers are LEB128. A reader that meets nonsense sets `failed` and yields zeroes.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/strbuf.h"
#include "base/vec.h"

struct archive {
	struct strbuf *out; /* NULL when reading */
	struct cursor in;
	struct arena *arena; /* for what is read */
	const void *context; /* for the functions that describe structures */
	bool version_1;	     /* what is read has no optional parts */
};

/* Writes value, or reads one that must be at most `max`. Returns it either way. */
uint64_t archive_number(struct archive *archive, uint64_t value, uint64_t max);
/* A count of items, each of which takes at least a byte. */
size_t archive_count(struct archive *archive, size_t count);
void archive_bytes(struct archive *archive, const char **bytes, size_t *size);
void archive_optional_string(struct archive *archive, const char **text);
/* Never NULL after reading. */
void archive_string(struct archive *archive, const char **text);
/* A string in an array. */
void archive_name(struct archive *archive, char *name, size_t size);

/*
 * A structure may end with optional parts: each a tag, a size and that many bytes, and then a zero
 * tag. A reader passes over a part that it does not know, and leaves as zeroes one that is absent.
 */
struct archive_part {
	unsigned int tag;
	void (*describe)(struct archive *archive, void *object);
};

/* `parts` ends with a zero tag, or is NULL. A part that is all zeroes is not written. */
void archive_parts(struct archive *archive, const struct archive_part *parts, void *object);

/* Writing changes nothing, so what is written may really be const. */
#define ARCHIVE_MAX(archive, field, max)                                             \
	do {                                                                         \
		uint64_t archived = archive_number(archive, (uint64_t)(field), max); \
		if (!(archive)->out)                                                 \
			(field) = (typeof(field))archived;                           \
	} while (0)

#define ARCHIVE(archive, field) ARCHIVE_MAX(archive, field, UINT64_MAX)

/* Calls function(archive, item) for each item of a vector, adding them when reading. */
#define ARCHIVE_VEC(archive, vec, function)                                                  \
	do {                                                                                 \
		size_t total = archive_count(archive, (vec)->count);                         \
		for (size_t n = 0; n < total && !(archive)->in.failed; n++)                  \
			function(archive, (archive)->out ? &(vec)->items[n] : vec_add(vec)); \
	} while (0)

/* The same for an array in the arena, with at most `max` items. */
#define ARCHIVE_ARRAY(archive, array, count, max, function)                                  \
	do {                                                                                 \
		ARCHIVE_MAX(archive, count, MIN(max, (archive)->in.left));                   \
		if (!(archive)->out)                                                         \
			(array) = arena_alloc((archive)->arena, (count) * sizeof(*(array))); \
		for (size_t n = 0; n < (count); n++)                                         \
			function(archive, &(array)[n]);                                      \
	} while (0)
