/*
 * Steps from a Go frame to its caller. The table has the size of each frame, but for the few
 * functions that change stacks. Each of those leaves a note of where it came from.
 */
#include "runtime/go/go.h"
#include "unwind/step.h"

#define MAX_PROLOGUE_SIZE 128
#define PUSHED_BY_SIGNAL 16

struct go_step {
	const struct go *go;
	const struct runtime_arch *arch;
	const struct address_space *space;
	struct reader reader;
	uint64_t bias;
	struct stack_frame *frame, *caller;
	uint64_t address; /* of the frame, in the file's terms */
	struct go_function function;
	int32_t frame_size;
};

uint64_t go_current_g(const struct go *go, struct reader *reader, uint64_t bias,
		      const struct registers *regs)
{
	uint64_t offset = go->at.tls_slot ? read_word(reader, bias + go->at.tls_slot)
					  : (uint64_t)go->at.tls_g;
	enum reg reg = go->interpreter.arch->go_g;
	struct reader trial = *reader;
	uint64_t g = read_word(&trial, regs->value[REGISTER_TLS] + offset);

	/* Where there is such a register, only a program that has C in it keeps a copy. */
	if (!g && register_known(regs, reg))
		g = regs->value[reg];
	else
		*reader = trial;
	return g ? read_word(reader, read_word(reader, g + G_M) + go->at.m_current_g) : 0;
}

static uint64_t current_g(struct go_step *step)
{
	return go_current_g(step->go, &step->reader, step->bias, &step->frame->regs);
}

static bool is_on_stack_of(struct go_step *step, uint64_t g)
{
	return g && frame_sp(step->frame) >= read_word(&step->reader, g + G_STACK_START) &&
	       frame_sp(step->frame) < read_word(&step->reader, g + G_STACK_END);
}

/* A signal handler makes it look as if the code that it interrupted had called these. */
static bool is_called_by_signal(const struct go_step *step)
{
	return go_is_in(step->go, GO_SIGPANIC, step->address) ||
	       go_is_in(step->go, GO_ASYNC_PREEMPT, step->address);
}

static int arrive(struct go_step *step, uint64_t pc, uint64_t sp)
{
	if (step->reader.failed)
		return STACK_NOT_COPIED;
	if (!layout_find(step->space->layout, pc))
		return STACK_CORRUPT;
	register_set(&step->caller->regs, REGISTER_PC, pc);
	register_set(&step->caller->regs, REGISTER_SP, sp);
	return STEPPED;
}

static bool has_link(const struct go_step *step)
{
	return runtime_link(step->arch) != REGISTER_NONE;
}

/* The return address is at the top of a frame, and under it the caller's frame pointer. */
static int leave_pushed_frame(struct go_step *step, uint64_t sp)
{
	uint64_t slot = sp + step->frame_size;

	if (step->frame_size)
		register_set(&step->caller->regs, REGISTER_FP,
			     read_word(&step->reader, slot - WORD));
	step->frame->cfa = slot + WORD;
	return arrive(step, read_word(&step->reader, slot), slot + WORD);
}

/*
 * How far under the top of its frame a function has saved the link register; 0 if it has not. The
 * compiler puts it at the bottom, but assembly may move the stack pointer again, or save it as C
 * does.
 */
static int64_t link_depth(const struct go_step *step)
{
	const struct go_function *function = &step->function;
	struct instruction next;
	int32_t size;

	if (!step->frame_size || !(function->flags & GO_ASSEMBLY))
		return step->frame_size;
	for (uint64_t at = function->entry; at < function->entry + MAX_PROLOGUE_SIZE;
	     at += next.size) {
		if (at >= frame_pc(step->frame) - step->bias)
			return 0;
		if (!space_decode(step->space, at + step->bias, &next))
			break;
		if (!next.access_count || !next.accesses->writes ||
		    (next.source != runtime_link(step->arch) &&
		     next.second != runtime_link(step->arch)))
			continue;
		if (next.accesses->base != REGISTER_SP ||
		    !go_frame_size(step->go->table, function, at, &size))
			break;
		return size - next.accesses->displacement -
		       (next.source == runtime_link(step->arch) ? 0 : (int64_t)WORD);
	}
	return step->frame_size;
}

/* The caller's frame pointer is under the saved link register, and so may be under the frame. */
static int leave_linked_frame(struct go_step *step, uint64_t sp)
{
	const struct registers *regs = &step->frame->regs;
	uint64_t end = sp + step->frame_size, depth = link_depth(step), pc, fp;

	if (!depth && !register_known(regs, runtime_link(step->arch)))
		return STACK_NO_RULES;
	pc = depth ? read_word(&step->reader, end - depth) : regs->value[runtime_link(step->arch)];
	if (!depth && !step->frame_size && pc == frame_pc(step->frame))
		return STACK_NO_RULES;
	/* A prologue or an epilogue may be halfway through, and still have the caller's. */
	if (depth && (!step->frame->interrupted || regs->value[REGISTER_FP] < end)) {
		step->caller->regs.known &= ~REGISTER_BIT(REGISTER_FP);
		if (memory_word(step->space->memory, end - depth - WORD, &fp))
			register_set(&step->caller->regs, REGISTER_FP, fp);
	}
	step->frame->cfa = end;
	/* A signal handler that makes up a call pushes what that call would overwrite. */
	if (is_called_by_signal(step)) {
		register_set(&step->caller->regs, runtime_link(step->arch),
			     read_word(&step->reader, end));
		end += PUSHED_BY_SIGNAL;
	}
	return arrive(step, pc, end);
}

static int leave_frame_at(struct go_step *step, uint64_t sp)
{
	return has_link(step) ? leave_linked_frame(step, sp) : leave_pushed_frame(step, sp);
}

/* The stack pointer that goes with the frame's frame pointer. */
static uint64_t sp_by_frame_pointer(const struct go_step *step)
{
	return step->frame->regs.value[REGISTER_FP] + WORD -
	       (has_link(step) ? 0 : step->frame_size);
}

/* It saved the place of the function that needs more stack. The scheduler may have moved on. */
static int leave_morestack(struct go_step *step, uint64_t g)
{
	uint64_t pc = g ? read_word(&step->reader, g + G_SAVED_PC) : 0;
	const struct go *go = step->go;
	struct go_function function;
	int32_t size;

	if (!step->reader.failed &&
	    (!go_function_at(go->table, pc - step->bias, &function) ||
	     (function.flags & GO_ASSEMBLY) ||
	     !go_frame_size(go->table, &function, pc - step->bias, &size) || size))
		return STACK_COMPLETE;
	if (has_link(step))
		register_set(&step->caller->regs, runtime_link(step->arch),
			     read_word(&step->reader, g + go->at.g_saved_link));
	return arrive(step, pc, read_word(&step->reader, g + G_SAVED_SP));
}

/* It saved a depth, since a call back into Go can move the stack. With no g, that is an address. */
static int leave_asmcgocall(struct go_step *step)
{
	uint64_t g = read_word(&step->reader, frame_sp(step->frame) + step->go->at.cgo_g);
	uint64_t depth = read_word(&step->reader, frame_sp(step->frame) + step->go->at.cgo_depth);

	return leave_frame_at(step, g ? read_word(&step->reader, g + G_STACK_END) - depth : depth);
}

/* Its frame pointer leads back to the C that called it, on the system stack. */
static bool has_c_frames(struct go_step *step, uint64_t g)
{
	uint64_t g0 = read_word(&step->reader, read_word(&step->reader, g + G_M) + M_G0), word;
	uint64_t fp = step->frame->regs.value[REGISTER_FP];

	/* A panic gives up that part of the stack as it passes, and it is soon used again. */
	return fp + (has_link(step) ? WORD : 0) >= read_word(&step->reader, g0 + G_SAVED_SP) &&
	       memory_word(step->space->memory, fp, &word);
}

static int leave_changed_stack(struct go_step *step)
{
	const struct registers *regs = &step->frame->regs;
	const struct go *go = step->go;
	uint64_t g;

	if (go_is_in(go, GO_ASMCGOCALL, step->address) && !step->frame->interrupted)
		return leave_asmcgocall(step);
	/* The scheduler never returns, and soon has nothing to do with the goroutine that called.
	 */
	if (go_is_in(go, GO_MCALL, step->address) && !step->frame->interrupted)
		return STACK_COMPLETE;
	g = current_g(step);
	if (step->frame->interrupted && is_on_stack_of(step, g))
		return leave_frame_at(step, frame_sp(step->frame));
	if (go_is_in(go, GO_MORESTACK, step->address))
		return leave_morestack(step, g);
	if (go_is_in(go, GO_SYSTEMSTACK, step->address) && !step->frame->interrupted)
		return leave_frame_at(step, read_word(&step->reader, g + G_SAVED_SP));
	/* It also left a frame that leads past the C, to the place where Go called that. */
	step->caller->interrupted = go_is_in(go, GO_CGOCALLBACK, step->address) &&
				    is_on_stack_of(step, g) && !has_c_frames(step, g);
	/* The rest, such as those that call the vDSO, keep their frame pointer. */
	step->reader.failed = false;
	if (!step->caller->interrupted && step->frame_size && register_known(regs, REGISTER_FP))
		return leave_frame_at(step, sp_by_frame_pointer(step));
	return leave_frame_at(step, frame_sp(step->frame));
}

int go_unwind(const struct interpreter *interpreter, const struct address_space *space,
	      uint64_t bias, struct stack_frame *frame, struct stack_frame *caller)
{
	const struct go *go = (const struct go *)interpreter;
	struct go_step step = { .go = go,
				.arch = interpreter->arch,
				.space = space,
				.reader = reader_of_copy(space->memory, space->layout),
				.bias = bias,
				.frame = frame,
				.caller = caller,
				.address = frame_lookup_pc(frame) - bias };

	if (!go->unwinds)
		return STACK_NO_RULES;
	if (go_is_in(go, GO_SIGRETURN, frame_pc(frame) - bias))
		return step_through_signal(space, frame, caller) ? STEPPED : STACK_NOT_COPIED;
	if (!go_function_at(go->table, step.address, &step.function) ||
	    !go_frame_size(go->table, &step.function, step.address, &step.frame_size) ||
	    step.frame_size < 0)
		return STACK_NO_RULES;
	if ((step.function.flags & GO_OUTERMOST) && !go_is_in(go, GO_SIGTRAMP, step.address))
		return STACK_COMPLETE;
	/* Go keeps no other register across a call. Any g of the thread's leads to its m. */
	caller->regs = frame->regs;
	caller->regs.known &= REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_TLS) |
			      REGISTER_BIT(step.arch->go_g);
	caller->interrupted = is_called_by_signal(&step);
	return step.function.flags & GO_WRITES_SP ? leave_changed_stack(&step)
						  : leave_frame_at(&step, frame_sp(frame));
}
