/* How HotSpot lays out its frames on x86-64, which its tables do not say in full. */
#pragma once

#include <elf.h>

#define HOTSPOT_MACHINE EM_X86_64

/* Bytes from the frame pointer, in any frame that has one. */
#define FRAME_LINK 0
#define FRAME_RETURN 8
#define FRAME_END 16

/* In an interpreted frame. */
#define FRAME_CALLER_SP (-8)
#define FRAME_LAST_SP (-16) /* as of a call; from 22 on, in words from the frame pointer */
#define FRAME_METHOD (-24)
#define FRAME_BYTECODE (-64)
#define FRAME_FIXED_PART (-72)

/* In the frame of the stub by which the JVM calls Java. */
#define FRAME_CALL_WRAPPER (-48)

/* The stub that guards entry to an nmethod pushes this, just under its return address. */
#define FRAME_BARRIER_MARK (-1)

/* It points to the interpreter's current bytecode, but during a call has the caller's sp. */
#define BYTECODE_REGISTER "r13"
