/* What D's providers and built-in variables need to say of arm64, as pieces of D. */
#pragma once

/* Indexes into the registers of a system call; `at` makes one into that register's value. */
#define D_SYSCALL_NUMBER(at) "(int64_t)(int)" at("R_SYSCALLNO")
#define D_SYSCALL_ARG0 "R_ORIG_X0"
#define D_SYSCALL_ARG1 "R_X1"
#define D_SYSCALL_ARG2 "R_X2"
#define D_SYSCALL_ARG3 "R_X3"
#define D_SYSCALL_ARG4 "R_X4"
/* A 32-bit program's numbers mean other calls. */
#define D_IS_NATIVE_SYSCALL(at) "!(" at("R_PSTATE") " & " NUMBER_TEXT(FT_PSTATE_32_BIT) ")"
#define D_SAMPLE_IN_USER_MODE "!($context(R_PSTATE) & " NUMBER_TEXT(FT_PSTATE_LEVEL) ")"
#define D_CALLER_AT_ENTRY "uregs[R_LR] & 0xffffffffffff"

/* How many more times than once bpf_get_stack() gives the frame of its own caller. */
#define D_REPEATED_FRAMES 1
/* Whether a new thread passes sys_exit, as if it returned from the call that made it. */
#define D_NEW_THREAD_RETURNS 0
/* Whether other CPUs see a plain store only after all that came before it. */
#define D_STORES_ARE_ORDERED 0

/* No tracepoint tells of page faults, so there is no D_USER_FAULT. */

/* As a note would write them: a function's arguments as it is entered, and its result. */
#define FUNCTION_ARGUMENT_OPERANDS \
	"-8@x0 -8@x1 -8@x2 -8@x3 -8@x4 -8@x5 -8@x6 -8@x7 -8@[sp] -8@[sp, 8]"
#define FUNCTION_RESULT_OPERAND "-8@x0"
/* From the stack pointer to the canonical frame address, as a function is entered. */
#define FUNCTION_ENTRY_FRAME_SIZE 0
#define FUNCTION_FIRST_ARGUMENT "x0"
#define AT_FIRST_ARGUMENT(offset) "[x0, " #offset "]"
#define CONSTANT_PREFIX ""
