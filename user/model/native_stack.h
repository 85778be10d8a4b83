/* A thread's native frames before they are named: what the unwinder makes, and runtimes read. */
#pragma once

#include "arch/registers.h"
#include "base/vec.h"

struct stack_frame {
	struct registers regs;
	uint64_t cfa;	   /* 0 if unknown */
	bool interrupted;  /* the pc is the instruction that was to run, not a return address */
	bool signal_frame; /* the next frame is the one that a signal interrupted */
	bool guessed;
	bool sp_at_least; /* its sp may be higher: the callee's frame need not end at its record */
};

enum stack_end {
	STACK_COMPLETE,
	STACK_TOO_DEEP,
	STACK_NOT_COPIED,
	STACK_NO_RULES,
	STACK_CORRUPT,
	STACK_32_BIT,
};

struct stack {
	VEC(struct stack_frame) frames;
	enum stack_end end;
	bool has_gap; /* a frame was guessed, so others may be missing before it */
};

static inline uint64_t frame_pc(const struct stack_frame *frame)
{
	return frame->regs.value[REGISTER_PC];
}

static inline uint64_t frame_sp(const struct stack_frame *frame)
{
	return frame->regs.value[REGISTER_SP];
}

/* An address inside the instruction that the frame is at. A call may be a function's last. */
static inline uint64_t frame_lookup_pc(const struct stack_frame *frame)
{
	return frame_pc(frame) - !frame->interrupted;
}
