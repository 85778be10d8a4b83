/*
 * What unwinding, diagnosis and the formats need to know of a CPU. A snapshot points to its own,
 * so a crash can be read on another kind of machine. host.h has what only live tracing needs.
 *
 * To port to NAME, as `uname -m` spells it:
 * 1. Fill in a struct arch in arch/NAME/, list it in arch.c, and raise MAX_REGISTERS if need be.
 * 2. Implement host.h and operand.h in arch/NAME/host/, with the headers that are there,
 *    and a struct runtime_arch in runtime/NAME/.
 * 3. Write include/NAME/machine.h, and the headers of bpf/NAME/.
 * 4. Add it to tools/make/machine.mk and tools/guest, and give tools/lint its words.
 */
#pragma once

#include "arch/instruction.h"

#define MAX_SIGNAL_RETURN_SIZE 16
#define MAX_CORE_WORDS 34

struct arch_register {
	const char *name;
	enum reg reg;
	uint8_t slot;	       /* the word that holds it in a core's note, and in struct ft_regs */
	uint16_t context_word; /* the same on the stack as a signal handler returns; 0 if none */
};

enum fault_class {
	FAULT_READ,
	FAULT_WRITE,
	FAULT_FETCH,
	FAULT_ALIGNMENT, /* of an atomic access, or of any if the program asked for that */
	FAULT_STACK_ALIGNMENT,
	FAULT_SIGNATURE,     /* a signed pointer failed its check */
	FAULT_BRANCH_TARGET, /* an indirect branch arrived where none is meant to */
};

struct arch {
	const char *name;
	uint16_t elf_machine;
	uint32_t audit_arch; /* of its own system calls */
	/* NULL for a number that we do not know. */
	const char *(*syscall_name)(int number);

	/* In the order of reports and saved crashes. DWARF numbers the first dwarf_count so too. */
	const struct arch_register *registers;
	unsigned int register_count, dwarf_count;
	unsigned int return_column; /* the DWARF number of the return address */
	enum reg link_register;	    /* where a call puts that; REGISTER_NONE if on the stack */
	/* Whether these are all the registers of a thread in 32-bit code, which has fewer. */
	bool (*is_32_bit)(const struct registers *regs);
	unsigned int core_words;
	uint64_t core_defaults[MAX_CORE_WORDS]; /* for the words that we do not capture */
	uint32_t core_tls_note;	      /* its type, if the thread pointer is not among those words */
	uint32_t core_signature_note; /* of the note that says which bits a signature takes */

	enum reg arguments[4];	 /* the first that are integers, as a function is entered */
	uint64_t callee_saved;	 /* of REGISTER_BIT()s */
	uint64_t stub_registers; /* those that a PLT entry may change */
	/*
	 * From the registers at a function's entry or return, and the word on top of the stack
	 * (NULL if it was not copied), sets the caller's pc and sp. False if they cannot be known.
	 */
	bool (*undo_call)(const struct registers *regs, const uint64_t *top,
			  struct registers *caller);
	const char *signal_return; /* the code that a signal handler returns to */
	size_t signal_return_size;

	uint64_t user_end;	      /* valid addresses are this close to 0, on either side */
	uint64_t return_address_mask; /* strips a signature, but see space_return_address() */
	uint64_t tag_mask;	      /* the bits of an address that the CPU ignores */
	/* For a fault, from the numbers that the kernel passes on. */
	enum fault_class (*classify_fault)(uint32_t trap, uint32_t error_code);
	/* For a SIGILL: whether an indirect branch was not allowed to arrive there. May be NULL. */
	bool (*refused_arrival)(const struct registers *regs, const struct instruction *at);
	int breakpoint_byte; /* of a breakpoint that traps with the pc after it, or -1 */

	bool (*decode)(const uint8_t *code, size_t size, uint64_t address,
		       struct instruction *instruction);
	bool (*format)(const uint8_t *code, size_t size, uint64_t address,
		       char text[INSTRUCTION_TEXT_SIZE]);
	/* Finds a call that ends exactly at the end of code, which is at return_address. */
	bool (*call_before)(const uint8_t *code, size_t size, uint64_t return_address,
			    struct instruction *call);
};

#define arch_for_each_register(info, arch)                         \
	for (const struct arch_register *info = (arch)->registers; \
	     info < (arch)->registers + (arch)->register_count; info++)

/* These return NULL if there is none. A NULL name gives that of records which name no machine. */
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(unsigned int machine);

const char *register_name(const struct arch *arch, enum reg reg);

/* Whether the CPU would look an address up at all. Otherwise the kernel reports address 0. */
static inline bool address_is_canonical(const struct arch *arch, uint64_t address)
{
	return address < arch->user_end || address >= -arch->user_end;
}

/* The bits that a signature leaves alone, in a process whose highest addresses are like `high`. */
static inline uint64_t address_mask(const struct arch *arch, uint64_t high)
{
	bool signs = arch->return_address_mask != UINT64_MAX;

	return signs && high >> 32 ? UINT64_MAX >> __builtin_clzll(high)
				   : arch->return_address_mask;
}
