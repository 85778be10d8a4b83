/* What tracing needs to know of the CPU that it runs on. Only that CPU's version is built. */
#pragma once

#include "arch/arch.h"
#include "machine.h"

extern const struct arch *const host_arch;

void registers_from_kernel(struct registers *regs, const struct ft_regs *kernel);
/* For a thread that is stopped, given the code from four bytes before its pc. */
void kernel_regs_recover_syscall(struct ft_regs *kernel, const uint32_t code[2]);
/* Whether a thread was asleep in a system call until a signal came. */
bool kernel_regs_were_waiting(const struct ft_regs *kernel);
/* The slot that D's uregs[R_name] means, or -1. */
int register_slot_by_d_name(const char *name);

/* No number is this high, or will be for years. */
#define SYSCALL_LIMIT 512
#define SYSCALL_ARGUMENTS 6
extern const enum ft_slot syscall_argument_slots[SYSCALL_ARGUMENTS];

/* Where a program's thread-local block begins, from the thread pointer, by its PT_TLS segment. */
int64_t tls_block_offset(uint64_t address, uint64_t size, uint64_t alignment);

/* Whether code begins with one of the nops that probe macros emit. */
bool code_is_nop(const uint8_t code[4]);
/* Whether the code that .init or .fini begins with can be replaced by a uprobe on any kernel. */
bool code_takes_uprobe(const uint8_t code[4]);
/* Whether the kernel accepts a uprobe on an instruction, and then runs it correctly. */
bool instruction_takes_uprobe(const uint8_t *code, const struct instruction *instruction);
/* Whether an indirect jump is a switch's and no tail call. `at` bytes of its function precede it.
 */
bool jump_is_switch(const uint8_t *code, size_t at, const struct instruction *jump,
		    const struct instruction *before);

/* A store that needs a reservation fails if there has been a trap since the load that made it. */
enum reservation {
	RESERVATION_NONE,
	RESERVATION_MADE,
	RESERVATION_NEEDED,
};

enum reservation instruction_reservation(const uint8_t *code);

/* Whether a uprobe's breakpoint goes down the kernel's chain of notifiers. */
extern const bool breakpoints_notify;
