#include "unwind/emulate.h"

#define WORD ((int64_t)sizeof(uint64_t))
#define MAX_INSTRUCTIONS 256
#define MAX_BRANCHES 32

/* Each read of a module's code is a system call. */
struct code_window {
	uint64_t start;
	size_t size;
	uint8_t bytes[256];
};

/* Where a prologue on the way has put the frame pointer and the link register. */
struct saved_word {
	uint64_t address, value;
};

struct machine {
	const struct address_space *space;
	struct registers before, *regs;
	struct saved_word frame_pointer, link;
	uint64_t branches[MAX_BRANCHES]; /* that were passed by */
	size_t branch_count;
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

static void copy(struct machine *m, enum reg destination, enum reg source, int64_t addend)
{
	if (source == REGISTER_NONE)
		register_set(m->regs, destination, addend);
	else if (register_known(&m->before, source))
		register_set(m->regs, destination, m->before.value[source] + addend);
}

static struct saved_word *saved_word_of(struct machine *m, enum reg reg)
{
	if (reg == REGISTER_NONE || m->space->arch->link_register == REGISTER_NONE)
		return NULL;
	if (reg == REGISTER_FP)
		return &m->frame_pointer;
	return reg == m->space->arch->link_register ? &m->link : NULL;
}

static void load(struct machine *m, enum reg destination, const struct memory_access *access,
		 int64_t offset)
{
	const struct saved_word *saved = saved_word_of(m, destination);
	uint64_t address, value;

	if (destination == REGISTER_NONE || !access_address(access, &m->before, &address))
		return;
	if (saved && saved->address == address + offset)
		register_set(m->regs, destination, saved->value);
	else if (memory_word(m->space->memory, address + offset, &value))
		register_set(m->regs, destination, value);
}

static void store(struct machine *m, enum reg source, const struct memory_access *access,
		  int64_t offset)
{
	struct saved_word *saved = saved_word_of(m, source);
	uint64_t address;

	if (saved && register_known(&m->before, source) &&
	    access_address(access, &m->before, &address))
		*saved = (struct saved_word){ address + offset, m->before.value[source] };
}

static void pop(struct machine *m, enum reg destination, enum reg stack)
{
	load(m, destination, &(struct memory_access){ stack, REGISTER_NONE }, 0);
	copy(m, REGISTER_SP, stack, WORD);
}

static void execute(struct machine *m, const struct instruction *instruction)
{
	const struct memory_access *access = instruction->accesses;

	m->before = *m->regs;
	m->regs->known &= ~instruction->written;
	if (instruction->access_count && access->writeback)
		copy(m, access->base, access->base, access->writeback);
	switch (instruction->kind) {
	case INSTRUCTION_COPY:
		return copy(m, instruction->destination, instruction->source, instruction->addend);
	case INSTRUCTION_LOAD:
		load(m, instruction->destination, access, 0);
		return load(m, instruction->second, access, WORD);
	case INSTRUCTION_PUSH:
		return copy(m, REGISTER_SP, REGISTER_SP, -WORD);
	case INSTRUCTION_POP:
		return pop(m, instruction->destination, REGISTER_SP);
	case INSTRUCTION_LEAVE:
		return pop(m, REGISTER_FP, REGISTER_FP);
	case INSTRUCTION_CALL:
		m->regs->known &= m->space->arch->callee_saved | REGISTER_BIT(REGISTER_PC);
		return copy(m, REGISTER_SP, REGISTER_SP, 0);
	default:
		if (instruction->access_count && access->writes) {
			store(m, instruction->source, access, 0);
			store(m, instruction->second, access, WORD);
		}
	}
}

/* A branch is passed by at first, and taken when it is met again, which leads out of a loop. */
static bool is_taken(struct machine *m, const struct instruction *branch)
{
	for (size_t i = 0; i < m->branch_count; i++) {
		if (m->branches[i] == branch->address) {
			m->branches[i] = 0;
			return true;
		}
	}
	if (m->branch_count < MAX_BRANCHES)
		m->branches[m->branch_count++] = branch->address;
	return false;
}

bool emulate_to_return(const struct address_space *space, struct registers *regs,
		       enum emulation emulation)
{
	uint64_t pc = regs->value[REGISTER_PC];
	struct machine machine = { .space = space, .regs = regs };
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
		execute(&machine, &next);
		if (next.kind == INSTRUCTION_JUMP ||
		    (next.kind == INSTRUCTION_BRANCH && is_taken(&machine, &next)))
			pc = next.target;
		else
			pc += next.size;
	}
	return false;
}
