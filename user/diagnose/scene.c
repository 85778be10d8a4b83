#include "diagnose/scene.h"

#include <signal.h>

#include "base/text.h"
#include "diagnose/addresses.h"

#define LISTED_BEFORE 3
#define LISTED_AFTER 1
#define TOP_FRAMES 40
#define MAX_RUNTIME_DEPTH 8

static void list_instructions(struct scene *s)
{
	const struct instruction *all = s->code.instructions.items;
	size_t at = s->instruction - all;

	for (size_t i = at - MIN(at, LISTED_BEFORE);
	     i <= at + LISTED_AFTER && i < s->code.instructions.count; i++) {
		char text[INSTRUCTION_TEXT_SIZE];
		uint8_t code[MAX_INSTRUCTION_SIZE];

		if (s->arch->format(code, space_read(s->space, all[i].address, code, all[i].size),
				    all[i].address, text))
			vec_push(&s->report->listing,
				 { all[i].address, arena_strdup(s->arena, text), i == at });
	}
}

static void find_instruction(struct scene *s)
{
	uint64_t pc = s->fault->regs.value[REGISTER_PC];
	uint8_t before = 0;

	if (!s->stack->frames.count || s->arch->is_32_bit(&s->fault->regs))
		return;
	if (s->fault->signal == SIGTRAP && s->fault->code == SI_KERNEL &&
	    space_read(s->space, pc - 1, &before, 1) && before == s->arch->breakpoint_byte)
		pc--;
	if (!layout_find(s->space->layout, pc))
		return;
	function_code_read(s->space, pc, &s->code);
	s->instruction = function_code_at(&s->code, pc);
	if (!s->instruction || s->instruction->address != pc) {
		/* It jumped into the middle of an instruction, or the function has data in it. */
		s->code.instructions.count = 0;
		s->instruction = vec_add(&s->code.instructions);
		if (!space_decode(s->space, pc, s->code.instructions.items))
			s->instruction = NULL;
	}
	if (s->instruction)
		list_instructions(s);
}

/* Where a call, jump or return was going. */
static bool branch_target(const struct scene *s, uint64_t *target)
{
	const struct instruction *instruction = s->instruction;
	uint64_t slot;

	if (instruction->kind != INSTRUCTION_CALL && instruction->kind != INSTRUCTION_JUMP &&
	    instruction->kind != INSTRUCTION_RETURN)
		return false;
	if (instruction->source != REGISTER_NONE) {
		*target = s->fault->regs.value[instruction->source];
		return true;
	}
	return instruction->access_count && !instruction->accesses[0].writes &&
	       access_address(&instruction->accesses[0], &s->fault->regs, &slot) &&
	       space_read(s->space, slot, target, sizeof(*target)) == sizeof(*target);
}

/* The first of the instruction's accesses for which `is_at_fault` holds becomes the bad_access. */
static bool blame_access(struct scene *s, bool is_at_fault(const struct scene *,
							   const struct memory_access *, uint64_t))
{
	for (size_t i = 0; s->instruction && i < s->instruction->access_count; i++) {
		const struct memory_access *access = &s->instruction->accesses[i];
		uint64_t address;

		if (access_address(access, &s->fault->regs, &address) &&
		    is_at_fault(s, access, address)) {
			s->access = access;
			s->address = address;
			s->bad_access = access->writes ? BAD_ACCESS_WRITE : BAD_ACCESS_READ;
			return true;
		}
	}
	return false;
}

static bool touches_reported(const struct scene *s, const struct memory_access *access, uint64_t at)
{
	return ((s->fault->address - at) & ~s->arch->tag_mask) < access->size;
}

static bool is_non_canonical(const struct scene *s, const struct memory_access *access, uint64_t at)
{
	at &= ~s->arch->tag_mask;
	return !address_is_canonical(s->arch, at) ||
	       !address_is_canonical(s->arch, at + access->size - 1);
}

static bool is_misaligned(const struct scene *s, const struct memory_access *access, uint64_t at)
{
	unsigned int wanted = s->fault_class == FAULT_ALIGNMENT ? access->size : access->alignment;

	return wanted > 1 && at % wanted;
}

/* The CPU names no address for these faults, so work it out from the instruction. */
static void recover_address(struct scene *s)
{
	uint64_t pc = s->fault->regs.value[REGISTER_PC], target;

	if (!address_is_canonical(s->arch, pc)) {
		/* Some CPUs and emulators take the jump before they object. */
		s->bad_access = BAD_ACCESS_JUMP;
		s->address = pc;
	} else if (!blame_access(s, is_non_canonical) && !blame_access(s, is_misaligned) &&
		   s->instruction && branch_target(s, &target) &&
		   !address_is_canonical(s->arch, target)) {
		s->bad_access = BAD_ACCESS_JUMP;
		s->address = target;
		s->by_return = s->instruction->kind == INSTRUCTION_RETURN;
	}
	s->address_recovered = s->bad_access != BAD_ACCESS_NONE;
}

/* A jump drops the top byte of its target, but the register that it went through still has it. */
static uint64_t whole_jump_target(const struct scene *s)
{
	const struct registers *regs = &s->fault->regs;
	uint64_t pc = regs->value[REGISTER_PC];

	arch_for_each_register(info, s->arch)
		if (regs->value[info->reg] != pc &&
		    !((regs->value[info->reg] ^ pc) & ~s->arch->tag_mask) &&
		    !address_is_canonical(s->arch, pc & ~s->arch->tag_mask))
			return regs->value[info->reg];
	return pc;
}

/* A top byte is a tag only if the rest looks like an address. Otherwise it is part of the junk. */
static void take_off_tag(struct scene *s)
{
	uint64_t plain = s->address & ~s->arch->tag_mask;

	if (plain == s->address ||
	    !(snapshot_mapping_at(s->snapshot, plain) || last_unmapping(s, plain) ||
	      (plain >> 32 && distance_to_mapping(s, plain) <= NEAR_MAPPING)))
		return;
	s->tag = s->address >> __builtin_ctzll(s->arch->tag_mask);
	s->address = plain;
}

static void find_bad_access(struct scene *s)
{
	const struct fault *fault = s->fault;
	uint64_t tag;

	if (!fault_is_synchronous(fault) || (fault->signal != SIGSEGV && fault->signal != SIGBUS))
		return;
	if (fault->code == SI_KERNEL || s->fault_class == FAULT_ALIGNMENT) {
		recover_address(s);
		return;
	}
	if (s->fault_class == FAULT_STACK_ALIGNMENT || fault->code == SEGV_MTEAERR)
		return;
	/* The kernel may report the address without its tag. */
	tag = (blame_access(s, touches_reported) ? s->address : fault->address) & s->arch->tag_mask;
	s->address = (fault->address & ~s->arch->tag_mask) | tag;
	if (s->fault_class == FAULT_FETCH || fault->address == fault->regs.value[REGISTER_PC])
		s->bad_access = BAD_ACCESS_JUMP;
	else
		s->bad_access = s->fault_class == FAULT_WRITE ? BAD_ACCESS_WRITE : BAD_ACCESS_READ;
	if (fault->address == fault->regs.value[REGISTER_PC])
		s->address = whole_jump_target(s);
}

/* With two plain registers in an address, the larger is the pointer and the other an offset. */
static enum reg pointer_register_of(const struct memory_access *access,
				    const struct registers *regs)
{
	if (access->index == REGISTER_NONE || access->scale != 1 || access->index_width)
		return access->base;
	if (access->base == REGISTER_NONE)
		return access->index;
	return regs->value[access->index] > regs->value[access->base] &&
			       regs->value[access->base] >> 32 == 0 &&
			       regs->value[access->index] >> 32 != 0
		       ? access->index
		       : access->base;
}

static void trace_branch(struct scene *s, const struct stack_frame *frame,
			 const struct function_code *code, const struct instruction *branch)
{
	if (branch->source != REGISTER_NONE)
		pointer_trace_register(s->space, frame, code, branch, branch->source, s->arena,
				       &s->trace);
	else if (!branch->target && branch->kind != INSTRUCTION_RETURN)
		pointer_trace_operand(s->space, frame, code, branch, s->arena, &s->trace);
	/* The call may have been a good one, to a function that then jumped. */
	if (s->trace.has_value && s->trace.value != s->address)
		s->trace = (struct pointer_trace){};
}

static void adopt_callers_trace(struct scene *s, const struct pointer_trace *trace, bool named_here)
{
	if (!named_here) {
		s->trace = *trace;
	} else if (trace->holder) {
		s->trace.source = trace->source ?: trace->name;
		s->trace.holder = trace->holder;
	}
}

/* Whether an argument's register has the bad pointer, which may be in use through a copy. */
static bool still_has_pointer(const struct scene *s, enum reg reg)
{
	if (reg == s->pointer_register)
		return true;
	for (const struct instruction *at = s->code.instructions.items; at < s->instruction; at++)
		if (at->kind == INSTRUCTION_COPY && at->source == reg && !at->addend &&
		    at->destination == s->pointer_register)
			return s->fault->regs.value[reg] == s->pointer;
	return false;
}

/*
 * Looks at the call that a frame made, for its target if that is what was bad, or else for the
 * argument that was the pointer. With `named_here`, the callee's name for that is kept.
 */
static void trace_from_caller(struct scene *s, const struct stack_frame *caller, bool named_here)
{
	AUTO_FUNCTION_CODE code = {};
	const struct instruction *call;

	function_code_read(s->space, frame_lookup_pc(caller), &code);
	call = function_code_at(&code, frame_lookup_pc(caller));
	if (!call || call->kind != INSTRUCTION_CALL)
		return;
	if (s->bad_access == BAD_ACCESS_JUMP) {
		trace_branch(s, caller, &code, call);
		return;
	}
	for (unsigned int i = 0; i < ARRAY_SIZE(s->arch->arguments); i++) {
		enum reg reg = s->arch->arguments[i];
		struct pointer_trace trace;

		pointer_trace_register(s->space, caller, &code, call, reg, s->arena, &trace);
		if (trace.name && !trace.addend && type_is_pointer(&trace.type) &&
		    (trace.has_value
			     ? trace.value == s->pointer
			     : caller == &s->stack->frames.items[1] && still_has_pointer(s, reg))) {
			adopt_callers_trace(s, &trace, named_here);
			return;
		}
	}
}

static void trace_jump(struct scene *s)
{
	const struct stack_frame *frames = s->stack->frames.items;
	enum reg link = s->arch->link_register;
	uint64_t popped;

	if ((s->address ^ frame_pc(frames)) & ~s->arch->tag_mask) {
		if (s->instruction)
			trace_branch(s, frames, &s->code, s->instruction);
	} else if (link != REGISTER_NONE &&
		   !((s->address ^ s->fault->regs.value[link]) & ~s->arch->tag_mask)) {
		/* A call would have put the address after itself there. */
		s->by_return = true;
	} else if (s->stack->frames.count > 1 && !frames[1].guessed) {
		trace_from_caller(s, &frames[1], false);
	} else if (link == REGISTER_NONE) {
		/* No call put a return address on the stack, and the word just popped is the pc. */
		s->by_return =
			memory_word(s->space->memory, frame_sp(frames) - sizeof(popped), &popped) &&
			popped == s->address;
	}
}

static void trace_access(struct scene *s)
{
	const struct frame *own = backtrace_own_frame(&s->report->backtrace);
	enum reg reg = s->access ? pointer_register_of(s->access, &s->fault->regs) : REGISTER_NONE;
	uint64_t value;

	if (reg == REGISTER_NONE || s->access->thread_local)
		return;
	reg = pointer_before_rounding(s->space, s->stack->frames.items, &s->code, s->instruction,
				      reg);
	pointer_trace_register(s->space, s->stack->frames.items, &s->code, s->instruction, reg,
			       s->arena, &s->trace);
	if (s->trace.has_type && !type_is_pointer(&s->trace.type))
		s->trace.name = NULL;
	value = s->fault->regs.value[reg] & ~(s->tag ? s->arch->tag_mask : 0);
	s->pointer = value - s->trace.addend;
	s->pointer_register = s->trace.addend ? REGISTER_NONE : reg;
	if (s->trace.name)
		s->member =
			pointer_trace_member(&s->trace, (int64_t)(s->address - value), s->arena);

	if (own->address == frame_pc(s->stack->frames.items)) {
		if (!s->trace.holder && s->pointer && s->stack->frames.count > 1)
			trace_from_caller(s, &s->stack->frames.items[1], s->trace.name);
		return;
	}
	/* Inside strlen(), what matters is the caller's name for the pointer. */
	for (size_t i = 1; i < MIN(s->stack->frames.count, MAX_RUNTIME_DEPTH); i++)
		if (own->address == frame_pc(&s->stack->frames.items[i])) {
			trace_from_caller(s, &s->stack->frames.items[i], false);
			break;
		}
}

void scene_init(struct scene *s, struct report *report, const struct address_space *space,
		const struct stack *stack, struct module *const *modules)
{
	*s = (struct scene){
		.report = report,
		.snapshot = report->snapshot,
		.fault = &report->fault,
		.space = space,
		.stack = stack,
		.modules = modules,
		.arena = &report->arena,
		.arch = space->arch,
		.fault_class =
			space->arch->classify_fault(report->fault.trap, report->fault.error_code),
		.pointer_register = REGISTER_NONE,
	};
	find_instruction(s);
	if (s->fault->signal == SIGILL && s->instruction && s->arch->refused_arrival &&
	    s->arch->refused_arrival(&s->fault->regs, s->instruction))
		s->fault_class = FAULT_BRANCH_TARGET;
	find_bad_access(s);
	take_off_tag(s);
	s->pointer = s->address;
	if (s->bad_access == BAD_ACCESS_JUMP && stack->frames.count)
		trace_jump(s);
	else if (s->bad_access)
		trace_access(s);
	if (s->bad_access)
		s->mapping = snapshot_mapping_at(s->snapshot, s->address);
	if (s->mapping && s->fault->signal == SIGSEGV && s->fault->code == SEGV_MAPERR) {
		s->hidden_mapping = s->mapping;
		s->mapping = NULL;
	}

	/* For SIGILL and SIGFPE, the kernel gives the instruction's address. */
	report->has_fault_address =
		s->bad_access || (fault_is_synchronous(s->fault) && s->fault->address);
	report->fault_address = s->bad_access ? s->address : s->fault->address;
}

void scene_deinit(struct scene *s)
{
	function_code_deinit(&s->code);
}

const struct frame *scene_frame_named(const struct scene *s, const char *globs)
{
	const struct backtrace *backtrace = &s->report->backtrace;

	for (size_t i = 0; i < MIN(backtrace->frames.count, TOP_FRAMES); i++)
		if (matches_any(backtrace->frames.items[i].function, globs))
			return &backtrace->frames.items[i];
	return NULL;
}

const struct frame *scene_inside(const struct scene *s, const char *globs)
{
	const struct frame *found = scene_frame_named(s, globs);

	for (const struct frame *inner = s->report->backtrace.frames.items; found && inner < found;
	     inner++)
		if (inner->signal_frame || !streq(inner->module, found->module) ||
		    (frame_is_runtime(found) && !frame_is_runtime(inner) && !inner->inlined))
			return NULL;
	return found;
}

const struct snapshot_thread *scene_thread(const struct scene *s, uint32_t tid)
{
	vec_for_each(thread, &s->snapshot->threads)
		if (thread->tid == tid)
			return thread;
	return NULL;
}

bool scene_is_in_loader(const struct scene *s)
{
	const struct snapshot_file *running = snapshot_file_of(
		s->snapshot, snapshot_mapping_at(s->snapshot, s->fault->regs.value[REGISTER_PC]));

	return running && is_loader_name(base_name(running->path));
}

bool scene_is_generated(const struct scene *s, const struct frame *frame)
{
	const struct code_range *range = layout_find(s->space->layout, frame->address);

	return range && range->generated;
}
