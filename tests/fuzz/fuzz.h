/* What every fuzzer shares. One fails by crashing, leaking or hanging, or through require(). */
#pragma once

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : __builtin_trap())

/* The input as a C string, for the caller to free. */
static inline char *input_string(const uint8_t *data, size_t size)
{
	return memcpy(must_calloc(size + 1, 1), data, size);
}

/* The input as a file, for the caller to close. */
static inline int input_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	require(fd >= 0 && file_write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}
