// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Asks the kernel about its symbols. Reading /proc/kallsyms costs more than a short profile. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

__u64 address;
char text[256];

/* Gives NAME+OFFSET/SIZE, with [MODULE] after it for a module's; or the address in hex. */
SEC("syscall")
int name_address(void *context)
{
	static const char format[] = "%pS";

	return bpf_snprintf(text, sizeof(text), format, &address, sizeof(address)) <= 0;
}

SEC("syscall")
int find_name(void *context)
{
	return bpf_kallsyms_lookup_name(text, sizeof(text), 0, &address) != 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
