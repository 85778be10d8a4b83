/* One machine instruction, reduced to what unwinding and diagnosis ask about it. */
#pragma once

#include "arch/registers.h"

#define MAX_INSTRUCTION_SIZE 15

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH, /* conditional */
	INSTRUCTION_RETURN,
	INSTRUCTION_DIVIDE,
	INSTRUCTION_TRAP,	/* meant to stop the program: ud2, int3 */
	INSTRUCTION_PRIVILEGED, /* hlt, in, out */
	INSTRUCTION_COPY,	/* destination = source + addend; source may be absent */
	INSTRUCTION_LOAD,	/* destination = the word at accesses[0] */
	INSTRUCTION_PUSH,	/* of source, if that is a register */
	INSTRUCTION_POP,	/* into destination */
	INSTRUCTION_LEAVE,
};

/* What a branch does if the value that was last tested is zero. */
enum zero_test {
	ZERO_UNKNOWN,
	ZERO_BRANCHES,
	ZERO_FALLS_THROUGH,
};

struct memory_access {
	enum reg base, index; /* REGISTER_NONE if absent */
	unsigned int scale;
	int64_t displacement; /* the whole address, if that is relative to the instruction */
	bool thread_local;
	bool writes;
	bool implicit_stack; /* of a push, pop, call or return */
	unsigned int size, alignment;
};

struct instruction {
	uint64_t address;
	unsigned int size;
	enum instruction_kind kind;
	const char *extension; /* such as "AVX512_F_512" */

	struct memory_access accesses[3];
	unsigned int access_count;
	bool unknown_access; /* such as a gather, whose addresses are in a vector register */

	uint64_t target; /* of a direct call, jump or branch */
	enum zero_test zero_test;
	enum reg source; /* of a copy, an indirect call or jump, or a division's divisor */
	unsigned int source_size;
	enum reg destination; /* of a copy */
	int64_t addend;
	uint32_t written; /* a bit for each register that it changes */
};

bool instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			struct instruction *instruction);

#define INSTRUCTION_TEXT_SIZE 128
/* In AT&T syntax. */
bool instruction_format(const uint8_t *code, size_t size, uint64_t address,
			char text[INSTRUCTION_TEXT_SIZE]);

/* Finds a call that ends exactly at the end of code, which is at return_address. */
bool instruction_call_before(const uint8_t *code, size_t size, uint64_t return_address,
			     struct instruction *call);

/* False if a register that the address needs is not known. */
bool access_address(const struct memory_access *access, const struct registers *regs,
		    uint64_t *address);

/* The exception numbers and page-fault bits that the kernel passes on. */
enum {
	TRAP_STACK_SEGMENT = 12,
	TRAP_GENERAL_PROTECTION = 13,
	TRAP_PAGE_FAULT = 14,
	TRAP_ALIGNMENT = 17,
	PAGE_FAULT_WRITE = 2,
	PAGE_FAULT_FETCH = 16,
};

/* A breakpoint traps with the program counter after it. */
#define BREAKPOINT_CODE 0xcc
#define LOCK_PREFIX_CODE 0xf0

/* Whether code can be replaced by a uprobe on any kernel: it begins with a plain `sub`. */
static inline bool code_takes_uprobe(const uint8_t code[2])
{
	return code[0] == 0x48 && code[1] == 0x83;
}

/*
 * Whether a uprobe on an instruction is safe. The kernel refuses some prefixes, and some of its
 * versions take vector instructions for jumps and so skip them.
 */
bool instruction_takes_uprobe(const uint8_t *code, const struct instruction *instruction);

/* Whether code begins with one of the nops that probe macros emit. */
static inline bool code_is_nop(const uint8_t code[3])
{
	return code[0] == 0x90 || (code[0] == 0x0f && code[1] == 0x1f) ||
	       (code[0] == 0x66 && (code[1] == 0x90 || code[1] == 0x0f || code[1] == 0x2e));
}
