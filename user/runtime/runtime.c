#include "runtime/runtime.h"

#define LIST_RUNTIME(name) &name##_runtime,

const struct runtime *const runtimes[] = { RUNTIMES(LIST_RUNTIME) NULL };
