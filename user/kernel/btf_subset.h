/*
 * The few kernel types that our programs use, cut out of the kernel's BTF in one pass.
 * Given the whole of it, libbpf validates 150,000 types and then searches them once for each of
 * ours, which takes 100 ms.
 */
#pragma once

#include <bpf/btf.h>

#include "base/error.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

/*
 * Writes to fd the kernel's structs and enums that have the name of one in `ours`, with all that
 * they contain. Their pointers become void pointers.
 */
int btf_subset_write(const struct btf *ours, int fd, struct error *error);
