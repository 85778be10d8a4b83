/*
 * The table by which a Go program prints its own tracebacks, .gopclntab, which stripping leaves in
 * place. This reads the layouts of Go 1.18 on. It can run to 30 MB, so it is read from the file as
 * needed, and like elf/exports.h with no allocation. Addresses are in the file's own terms.
 */
#pragma once

#include "elf/exports.h"

#define GO_NAME_SIZE 1024
#define GO_BLOCK_SIZE 4096
#define GO_BLOCKS 16

struct go_span {
	uint64_t address, size;
};

struct go_table {
	struct exports file;
	struct go_span names, units, files, values, functions;
	uint64_t function_count;
	struct go_span text;
	uint64_t function_data; /* what the offsets of trees of inlined calls count from, or 0 */
	uint64_t types;		/* and those of the names of types */
	unsigned int instruction_size; /* the unit of distances in code */
	bool before_1_20;

	struct {
		uint64_t address, size;
		uint8_t bytes[GO_BLOCK_SIZE];
	} cache[GO_BLOCKS];
};

enum go_function_flag {
	GO_OUTERMOST = 1,
	GO_WRITES_SP = 2, /* so the table may not know the size of its frame */
	GO_ASSEMBLY = 4,
};

struct go_function {
	uint64_t entry, size;
	uint32_t name, unit;
	uint32_t frame_sizes, files, lines, inlined_calls; /* where each list of values is, or 0 */
	uint32_t inline_tree;
	uint8_t kind, flags;
};

/* A function, or a call that was inlined in one. */
struct go_call {
	uint32_t name;
	uint8_t kind;
	bool inlined;
	uint64_t call_site; /* if so, an address whose file and line are those of the call */
};

/* The parts of a Go program's file that lead to its table. */
struct go_sections {
	struct go_span module, relocations;
	bool has_symbols;
};

/* table_search.c. False if the file was not built by Go. */
bool go_sections_find(const struct exports *file, struct go_sections *sections);
/* False if the file has no table of a layout that we know. */
bool go_table_init(struct go_table *table, const struct exports *file,
		   const struct go_sections *sections);

/* These are false where the table has no answer, or a damaged one. */

bool go_function_by_index(struct go_table *table, uint64_t index, struct go_function *function);
bool go_function_at(struct go_table *table, uint64_t address, struct go_function *function);
/* How far the function has moved the stack pointer, by the time it comes to an address. */
bool go_frame_size(struct go_table *table, const struct go_function *function, uint64_t address,
		   int32_t *size);
/* The innermost call at an address. */
bool go_call_at(struct go_table *table, const struct go_function *function, uint64_t address,
		struct go_call *call);
/* A name that is too long is cut, and ends in "...". */
bool go_name(struct go_table *table, uint32_t name, char text[GO_NAME_SIZE]);
bool go_source_line(struct go_table *table, const struct go_function *function, uint64_t address,
		    char file[GO_NAME_SIZE], uint32_t *line);
