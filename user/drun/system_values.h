/* What a script reads as variables of Solaris's kernel: see dlang/library/solaris.d. */
#pragma once

#include <stdint.h>

#include "d_records.h"

void d_set_cpu_topology(__u64 values[D_SYSTEM_VALUES], unsigned int cpus);
void d_update_system_values(__u64 values[D_SYSTEM_VALUES], uint64_t page_size);
