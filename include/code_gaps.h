/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel side keeps of the FT_CODE_ records that did not fit in their stream. */
#pragma once

#include "records.h"

/* Processes share them, by pid. */
#define FT_CODE_GAPS 1024

/* Between two times, code was mapped somewhere between two addresses. */
struct ft_code_gap {
	__u64 first, last; /* last is 0 for no gap; user space clears it */
	__u64 start, end;
};
