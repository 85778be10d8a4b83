/* The kernel's types, from its BTF. The first call reads that, which takes milliseconds. */
#pragma once

#include "dlang/types.h"

/* A typedef, or a tag with its keyword, as in "enum pid_type". NULL if there is none. */
struct d_type *d_kernel_type(struct d_types *types, const char *name);
void d_kernel_complete(struct d_types *types, struct d_type *record);

struct d_type *d_kernel_type_by_id(struct d_types *types, uint32_t btf_id);
bool d_kernel_enumerator(struct d_types *types, const char *name, int64_t *value);

/* NULL if the kernel has no BTF. */
const struct btf *d_kernel_btf(struct d_types *types);
