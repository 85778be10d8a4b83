/* Reads V8's objects. Here a read that fails gives 0, -1 or NULL, and does not fail the reader. */
#pragma once

#include "runtime/v8/v8.h"

struct heap {
	const struct v8 *v8;
	struct script_thread *thread;
};

/* An array of bytes, which is read as far as it is needed. It fails at the first that is lost. */
struct table {
	const struct heap *heap;
	uint64_t at, end;
	bool failed;
	uint64_t block_address;
	uint8_t block[FT_BLOCK_SIZE];
};

/* Where a string that is in one piece has its characters. */
struct flat_string {
	uint64_t address, length;
	size_t width;
};

/* A function, and a position in its script or V8_NO_POSITION. */
struct site {
	uint64_t shared;
	int64_t position;
};

typedef VEC(struct site) site_vec;

/* Generated code, and a place in it. */
struct code {
	uint64_t object, start, data;
	uint32_t size;
	uint64_t offset;
	bool returns; /* the offset follows a call */
};

/* objects.c */

bool v8_read(const struct heap *heap, uint64_t address, void *buffer, size_t size);
uint64_t v8_number(const struct heap *heap, uint64_t address, size_t size);

static inline uint64_t v8_word(const struct heap *heap, uint64_t address)
{
	return v8_number(heap, address, sizeof(uint64_t));
}

static inline int32_t v8_smi(uint64_t value)
{
	return (int32_t)(value >> 32);
}

static inline bool v8_is_object(uint64_t value)
{
	return (value & V8_TAG_MASK) == V8_TAG;
}

/* 0 if the index is out of bounds. */
uint64_t v8_item(const struct heap *heap, uint64_t array, int64_t index);
int v8_type(const struct heap *heap, uint64_t value);
/* For an array of bytes or of bytecodes. */
void table_init(struct table *table, const struct heap *heap, uint64_t array);
/* A number of up to 8 bytes. */
uint64_t table_uint(struct table *table, size_t size);
/* One that has 7 bits in each byte. */
uint64_t table_varint(struct table *table);

bool v8_flat_string(const struct heap *heap, uint64_t string, struct flat_string *flat);
bool v8_read_characters(const struct heap *heap, const struct flat_string *flat, uint64_t start,
			size_t count, uint16_t *units);
/* In UTF-8, in the thread's arena. */
const char *v8_text(const struct heap *heap, uint64_t string);
struct script_frame v8_describe(const struct heap *heap, struct site site);

/* lines.c */

/* Notes where the lines end in the sources that the plan has kept, for later samples too. */
void v8_learn_lines(const struct heap *heap);
/* 0 if the source was not copied that far. */
uint32_t v8_line(const struct heap *heap, uint64_t script, const char *name, int64_t position);

/* positions.c */

int64_t v8_bytecode_position(const struct heap *heap, uint64_t bytecode, int64_t offset);
int64_t v8_baseline_position(const struct heap *heap, const struct code *code);
/* These two append the functions that are running, innermost first. False if that is unknown. */
bool v8_turbofan_sites(const struct heap *heap, const struct code *code, uint64_t shared,
		       site_vec *sites);

/* maglev.c */

bool v8_maglev_sites(const struct heap *heap, const struct code *code, site_vec *sites);
