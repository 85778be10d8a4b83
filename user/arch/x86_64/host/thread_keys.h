/* Where glibc keeps a thread's values of pthread keys. */
#pragma once

/* From the thread pointer: an array of pointers to blocks of keys. */
#define THREAD_KEY_BLOCKS 0x510
#define THREAD_KEY_BLOCK_BITS 5
/* A key has a serial number, and then its value. */
#define THREAD_KEY_SIZE 16
#define THREAD_KEY_VALUE 8
