#include <signal.h>

#include "diagnose/rules/rules.h"

#define ADVICE_FOR_STACK "The stack is misaligned: check callers in assembly, and hand-made stacks"

static const char *instruction_text(const struct scene *s)
{
	return report_instruction(s->report) ?: "an instruction that cannot be decoded";
}

static bool read_divisor(const struct scene *s, uint64_t *divisor)
{
	const struct instruction *instruction = s->instruction;
	uint64_t address;

	*divisor = 0;
	if (!instruction || instruction->kind != INSTRUCTION_DIVIDE)
		return false;
	if (instruction->source != REGISTER_NONE) {
		memcpy(divisor, &s->fault->regs.value[instruction->source],
		       instruction->source_size);
		return true;
	}
	return instruction->access_count &&
	       access_address(instruction->accesses, &s->fault->regs, &address) &&
	       space_read(s->space, address, divisor, instruction->accesses->size) ==
		       instruction->accesses->size;
}

bool explain_divide_error(struct scene *s)
{
	uint64_t divisor;

	if (s->fault->signal != SIGFPE ||
	    (s->fault->code != FPE_INTDIV && s->fault->code != FPE_FLTDIV))
		return false;
	advise(s, "Check the divisor before dividing");
	if (s->fault->code == FPE_FLTDIV) {
		cite(s, "The program had enabled that floating-point trap; at: %s",
		     instruction_text(s));
		return say(s, "Floating-point division by zero in %s", phrase_place(s));
	}
	if (!read_divisor(s, &divisor)) {
		cite(s, "The divisor was not captured; at: %s", instruction_text(s));
		return say(s, "Integer division by zero, or its overflow, in %s", phrase_place(s));
	}
	cite(s, "The divisor of '%s' is 0x%" PRIx64, instruction_text(s), divisor);
	if (!divisor)
		return say(s, "Integer division by zero in %s", phrase_place(s));
	if (divisor & (divisor + 1))
		advise(s, "The quotient does not fit in its register: check the dividend's upper "
			  "half");
	else
		advise(s, "Check for the most negative value divided by -1");
	return say(s, "Integer division overflowed in %s", phrase_place(s));
}

bool explain_trap(struct scene *s)
{
	bool deliberate = s->instruction && s->instruction->kind == INSTRUCTION_TRAP;

	if (s->fault->signal != SIGTRAP && (s->fault->signal != SIGILL || !deliberate))
		return false;
	deliberate |= !s->instruction && s->fault->code == SI_KERNEL;
	if (deliberate)
		cite(s,
		     "'%s' is there to stop the program: a failed check, or code thought "
		     "unreachable",
		     instruction_text(s));
	else
		cite(s, "A debug trap was raised with no debugger to take it");
	if (deliberate)
		advise(s, "Read its last log lines; then look there for a fatal error, "
			  "__builtin_trap() or undefined behaviour");
	else
		advise(s, "Look for a breakpoint or single-stepping that a debugger left behind");
	return say(s, "Trap in %s", phrase_place(s));
}

static bool say_privileged(struct scene *s)
{
	cite(s, "Only the kernel may run '%s'", instruction_text(s));
	advise(s, "It may be a deliberate stop; if not, look for a jump into data");
	return say(s, "Privileged instruction in %s", phrase_place(s));
}

/* The CPU's guards against stray jumps raise SIGILL, at an instruction that is not at fault. */
static bool is_failed_check(const struct scene *s)
{
	return s->fault->signal == SIGILL && fault_is_synchronous(s->fault) &&
	       (s->fault_class == FAULT_SIGNATURE || s->fault_class == FAULT_BRANCH_TARGET);
}

bool explain_refused_jump(struct scene *s)
{
	if (!is_failed_check(s))
		return false;
	if (s->fault_class == FAULT_SIGNATURE) {
		cite(s, "The CPU found a pointer's signature to be wrong; at: %s",
		     instruction_text(s));
		advise(s, "Likely a pointer that was overwritten after it was signed");
		return say(s, "A signed pointer failed its check in %s", phrase_place(s));
	}
	cite(s, "That code is guarded, and '%s' is not marked as a target for such a jump",
	     instruction_text(s));
	advise(s, "Either a function pointer is wrong, or assembly code there lacks its 'bti'");
	return say(s, "An indirect jump was refused on arriving in %s", phrase_place(s));
}

bool explain_tag_mismatch(struct scene *s)
{
	if (s->fault->signal != SIGSEGV ||
	    (s->fault->code != SEGV_MTESERR && s->fault->code != SEGV_MTEAERR))
		return false;
	advise(s, "Likely a use after free, or an overflow into the next block");
	if (s->fault->code == SEGV_MTEAERR) {
		cite(s,
		     "Tags are checked asynchronously here, so the access came before this place");
		return say(s, "A pointer's tag did not match its memory's");
	}
	cite(s, "%s, through a pointer with tag 0x%x, in %s", phrase_bad_access(s), s->tag & 0xf,
	     phrase_place(s));
	s->report->cause.variable = s->trace.name;
	return say(s, "The tag of %s does not match its memory's", phrase_holder(s, "a pointer"));
}

bool explain_illegal_instruction(struct scene *s)
{
	if (s->fault->signal == SIGSEGV && s->fault->code == SI_KERNEL && !s->bad_access &&
	    s->instruction && s->instruction->kind == INSTRUCTION_PRIVILEGED)
		return say_privileged(s);
	if (s->fault->signal != SIGILL || is_failed_check(s))
		return false;
	if (s->instruction && s->instruction->kind == INSTRUCTION_PRIVILEGED)
		return say_privileged(s);
	if (s->instruction) {
		cite(s, "The CPU refused '%s', which belongs to %s", instruction_text(s),
		     s->instruction->extension);
		advise(s, "It was likely built for a newer CPU: compare -march with /proc/cpuinfo");
	} else if (s->arch->is_32_bit(&s->fault->regs)) {
		cite(s, "It is 32-bit code, which faulttrace does not decode");
		advise(s, "Disassemble that place with objdump -d");
	} else if (!space_read(s->space, s->fault->regs.value[REGISTER_PC], &(uint8_t){ 0 }, 1)) {
		cite(s, "The code there could not be read");
		advise(s,
		       "It is a deliberate trap, code for a newer CPU, or no code: disassemble it");
	} else {
		cite(s, "The bytes there are no instruction that we can decode");
		advise(s, "Look for a jump into data, or for code that was overwritten");
	}
	return say(s, "Illegal instruction in %s", phrase_place(s));
}

bool explain_misaligned_access(struct scene *s)
{
	unsigned int alignment;

	if (s->fault->signal == SIGBUS && fault_is_synchronous(s->fault) &&
	    s->fault_class == FAULT_STACK_ALIGNMENT) {
		cite(s, "'%s' needs the stack pointer to be a multiple of 16", instruction_text(s));
		advise(s, ADVICE_FOR_STACK);
		return say(s, "Misaligned stack pointer in %s", phrase_place(s));
	}
	/* A wild pointer can be misaligned as well, and that is then the lesser fault. */
	if (!s->address_recovered || !s->access || !s->mapping)
		return false;
	alignment = MAX(s->access->alignment, 1);
	if (s->fault_class == FAULT_ALIGNMENT)
		alignment = MAX(alignment, s->access->size);
	cite(s, "'%s' needs a multiple of %u, and the address is %" PRIu64 " past one",
	     instruction_text(s), alignment, s->address % alignment);
	if (s->access->base == REGISTER_SP)
		advise(s, ADVICE_FOR_STACK);
	else
		advise(s,
		       "Look for a cast to a type with stricter alignment, or a packed structure");
	s->report->cause.variable = s->trace.name;
	return say(s, "Misaligned access: %s in %s", phrase_bad_access(s), phrase_place(s));
}

/* No source line says what such code meant to do, so the usual advice cannot be followed. */
void remark_generated_code(struct scene *s)
{
	const struct frame *top = s->report->backtrace.frames.items;
	enum cause_kind kind = s->report->cause.kind;

	if (!fault_is_synchronous(s->fault) || !s->report->backtrace.frames.count ||
	    !scene_is_generated(s, top) || kind == CAUSE_STACK_OVERFLOW)
		return;
	cite(s, "That code was generated at run time, as by a JIT%s",
	     top->function ? "" : "; a perf map (/tmp/perf-PID.map) would name it");
	if (kind == CAUSE_NULL_DEREFERENCE || kind == CAUSE_WILD_POINTER || kind == CAUSE_TRAP)
		advise(s,
		       "Suspect raw memory access or native calls in the code that was compiled, "
		       "then the compiler: try with it off");
}
