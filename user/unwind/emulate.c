#include "unwind/emulate.h"

#define WORD ((int64_t)sizeof(uint64_t))
#define MAX_INSTRUCTIONS 256

/* Each read of a module's code is a system call. */
struct code_window {
	uint64_t start;
	size_t size;
	uint8_t bytes[256];
};

static bool decode(const struct address_space *space, struct code_window *window, uint64_t pc,
		   struct instruction *instruction)
{
	uint64_t into = pc - window->start;

	if (into >= window->size || window->size - into < MAX_INSTRUCTION_SIZE) {
		window->start = pc;
		window->size = space_read(space, pc, window->bytes, sizeof(window->bytes));
		into = 0;
	}
	return space->arch->decode(window->bytes + into, window->size - into, pc, instruction);
}

static void copy(struct registers *to, enum reg destination, const struct registers *from,
		 enum reg source, int64_t addend)
{
	if (source == REGISTER_NONE)
		register_set(to, destination, addend);
	else if (register_known(from, source))
		register_set(to, destination, from->value[source] + addend);
}

static void load(const struct address_space *space, struct registers *to, enum reg destination,
		 const struct registers *from, const struct memory_access *access)
{
	uint64_t address, value;

	if (destination != REGISTER_NONE && access_address(access, from, &address) &&
	    memory_word(space->memory, address, &value))
		register_set(to, destination, value);
}

static void pop(const struct address_space *space, struct registers *to, enum reg destination,
		const struct registers *from, enum reg stack)
{
	load(space, to, destination, from, &(struct memory_access){ stack, REGISTER_NONE });
	copy(to, REGISTER_SP, from, stack, WORD);
}

static void execute(const struct address_space *space, const struct instruction *instruction,
		    struct registers *regs)
{
	const struct registers before = *regs;

	regs->known &= ~instruction->written;
	switch (instruction->kind) {
	case INSTRUCTION_COPY:
		return copy(regs, instruction->destination, &before, instruction->source,
			    instruction->addend);
	case INSTRUCTION_LOAD:
		return load(space, regs, instruction->destination, &before, instruction->accesses);
	case INSTRUCTION_PUSH:
		return copy(regs, REGISTER_SP, &before, REGISTER_SP, -WORD);
	case INSTRUCTION_POP:
		return pop(space, regs, instruction->destination, &before, REGISTER_SP);
	case INSTRUCTION_LEAVE:
		return pop(space, regs, REGISTER_FP, &before, REGISTER_FP);
	case INSTRUCTION_CALL:
		regs->known &= space->arch->callee_saved | REGISTER_BIT(REGISTER_PC);
		return copy(regs, REGISTER_SP, &before, REGISTER_SP, 0);
	default:
		return;
	}
}

bool emulate_to_return(const struct address_space *space, struct registers *regs,
		       enum emulation emulation)
{
	uint64_t pc = regs->value[REGISTER_PC];
	struct code_window window = {};
	struct instruction next;

	for (int i = 0; i < MAX_INSTRUCTIONS && decode(space, &window, pc, &next); i++) {
		register_set(regs, REGISTER_PC, pc);
		if (next.kind == INSTRUCTION_RETURN)
			return true;
		if (next.kind == INSTRUCTION_TRAP ||
		    (next.kind == INSTRUCTION_JUMP && !next.target) ||
		    (emulation == EMULATE_EXACTLY &&
		     (next.kind == INSTRUCTION_CALL || next.kind == INSTRUCTION_BRANCH)))
			break;
		execute(space, &next, regs);
		pc = next.kind == INSTRUCTION_JUMP ? next.target : pc + next.size;
	}
	return false;
}
