/* What D's providers and built-in variables need to say of x86-64, as pieces of D. */
#pragma once

/* Indexes into the registers of a system call; `at` makes one into that register's value. */
#define D_SYSCALL_NUMBER(at) at("R_ORIG_RAX")
#define D_SYSCALL_ARG0 "R_RDI"
#define D_SYSCALL_ARG1 "R_RSI"
#define D_SYSCALL_ARG2 "R_RDX"
#define D_SYSCALL_ARG3 "R_R10"
#define D_SYSCALL_ARG4 "R_R8"
/* A 32-bit program's numbers mean other calls. */
#define D_IS_NATIVE_SYSCALL(at) at("R_CS") " == " NUMBER_TEXT(FT_USER_CS)
#define D_SAMPLE_IN_USER_MODE "$context(R_CS) & 3"
#define D_CALLER_AT_ENTRY "*(uint64_t *)copyin(uregs[R_SP], 8)"

/* How many more times than once bpf_get_stack() gives the frame of its own caller. */
#define D_REPEATED_FRAMES 0
/* Whether a new thread passes sys_exit, as if it returned from the call that made it. */
#define D_NEW_THREAD_RETURNS 1
/* Whether other CPUs see a plain store only after all that came before it. */
#define D_STORES_ARE_ORDERED 1

/* The tracepoints of page faults in user and in kernel mode, and what they say of one. */
#define D_USER_FAULT "page_fault_user"
#define D_KERNEL_FAULT "page_fault_kernel"
#define D_FAULT_IN_USER_MEMORY "$context(0) >= 0"
#define D_FAULT_ON_PRESENT_PAGE "($context(2) & 1)"
#define D_FAULT_BY_WRITE "($context(2) & 2)"

/* As a note would write them: a function's arguments as it is entered, and its result. */
#define FUNCTION_ARGUMENT_OPERANDS                                                          \
	"-8@%rdi -8@%rsi -8@%rdx -8@%rcx -8@%r8 -8@%r9 -8@8(%rsp) -8@16(%rsp) -8@24(%rsp) " \
	"-8@32(%rsp)"
#define FUNCTION_RESULT_OPERAND "-8@%rax"
/* From the stack pointer to the canonical frame address, as a function is entered. */
#define FUNCTION_ENTRY_FRAME_SIZE 8
#define FUNCTION_FIRST_ARGUMENT "%rdi"
#define AT_FIRST_ARGUMENT(offset) #offset "(%rdi)"
#define CONSTANT_PREFIX "$"
