// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* The kernel side of watching, as one object so that its programs share their maps. */
#include "fatal_calls.bpf.h"
#include "lifecycle.bpf.h"
#include "oom.bpf.h"
#include "signals.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
