/* One machine instruction, reduced to what unwinding and diagnosis ask about it. */
#pragma once

#include "arch/registers.h"

#define MAX_INSTRUCTION_SIZE 15
#define INSTRUCTION_TEXT_SIZE 128

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH, /* conditional */
	INSTRUCTION_RETURN,
	INSTRUCTION_DIVIDE,
	INSTRUCTION_TRAP,	/* meant to stop the program */
	INSTRUCTION_PRIVILEGED, /* only the kernel may run it */
	INSTRUCTION_COPY,	/* destination = source + addend; source may be absent */
	INSTRUCTION_LOAD,	/* destination = the word at accesses[0] */
	INSTRUCTION_PUSH,	/* of source, if that is a register */
	INSTRUCTION_POP,	/* into destination */
	INSTRUCTION_LEAVE,	/* takes down a frame that has a frame pointer */
};

/* What a branch does if the value that was last tested is zero. */
enum zero_test {
	ZERO_UNKNOWN,
	ZERO_BRANCHES,
	ZERO_FALLS_THROUGH,
};

/* How much of an index register counts. */
enum index_width {
	INDEX_WHOLE,
	INDEX_UNSIGNED_32,
	INDEX_SIGNED_32,
};

struct memory_access {
	enum reg base, index; /* REGISTER_NONE if absent */
	enum index_width index_width;
	unsigned int scale;
	int64_t displacement; /* the whole address, if that is relative to the instruction */
	int64_t writeback;    /* the constant that the instruction adds to base, if any */
	bool thread_local;
	bool writes;
	bool implicit_stack; /* of a push, pop, call or return */
	unsigned int size, alignment;
};

struct instruction {
	uint64_t address;
	unsigned int size;
	enum instruction_kind kind;
	const char *extension; /* of the instruction set, by its usual name */
	bool halts;	       /* the CPU, which only the kernel may do; musl stops a program so */
	bool rounds_down;      /* source, to a multiple of a small power of two */
	bool checks_link;      /* the signature of the return address */
	bool skippable_prefix; /* a jump may land after its first byte */

	struct memory_access accesses[3];
	unsigned int access_count;
	bool unknown_access; /* such as a gather, whose addresses are in a vector register */

	uint64_t target; /* of a direct call, jump or branch */
	enum zero_test zero_test;
	/* Of a copy, an indirect branch or a store of 64 bits; or a division's divisor. */
	enum reg source;
	unsigned int source_size;
	enum reg destination; /* of a copy */
	enum reg second;      /* of a pair of 64-bit registers that is loaded or stored */
	int64_t addend;
	uint64_t written; /* a bit for each register that it changes, but for the flags and pc */
};

/* What an index register with this value adds to the address. */
uint64_t access_index(const struct memory_access *access, uint64_t value);
/* False if a register that the address needs is not known. */
bool access_address(const struct memory_access *access, const struct registers *regs,
		    uint64_t *address);
