/*
 * The few kernel types that our programs use, cut out of the kernel's BTF in one pass.
 * Given the whole of it, libbpf validates 150,000 types and then searches them once for each of
 * ours, which takes 100 ms.
 */
#pragma once

#include <bpf/btf.h>

#include "base/error.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct kernel_function {
	const char *name;
	uint32_t id; /* in the kernel's BTF; 0 if it has no such function */
};

/*
 * Writes to fd the kernel's structs and enums that have the name of one in `ours`, with all that
 * they contain. Their pointers become void pointers. On the way it finds `functions`, an array
 * that ends with no name, unless that is NULL.
 */
int btf_subset_write(const struct btf *ours, int fd, struct kernel_function *functions,
		     struct error *error);
