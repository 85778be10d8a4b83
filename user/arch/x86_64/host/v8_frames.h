/* How V8 lays out its frames and its code on x86-64. */
#pragma once

#include <elf.h>

#define V8_MACHINE EM_X86_64

/* Bytes from the frame pointer. */
#define FRAME_RETURN 8
#define FRAME_END 16
#define FRAME_MARKER (-8) /* twice the type of the frame; or a context, if it is a function's */
#define FRAME_FUNCTION (-16)
#define FRAME_BYTECODE (-32)
#define FRAME_BYTECODE_OFFSET (-40)
#define FRAME_LAST_EXIT (-64) /* of an entry from C++: where JavaScript had last called that */

/* Code that has no frame has its return address in one of the first words of the stack. */
#define RETURN_SLOTS 2

/* The interpreter writes its place to the frame only before a call. */
#define BYTECODE_REGISTER "r12"
#define BYTECODE_OFFSET_REGISTER "r9"

#define CODE_ALIGNMENT 64
#define CODE_PAGE_SIZE (256 << 10)
#define DEOPTIMIZATION_EXIT_SIZE 4
