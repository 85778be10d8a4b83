/* The threads that pin a file when the kernel side asks, ahead of the process that maps it. */
#pragma once

#include "kernel/cpu_workers.h"
#include "target/file_cache.h"

/* Stop them with cpu_workers_stop(), before the cache are destroyed. */
int file_openers_start(struct tracer *tracer, struct file_cache *cache,
		       struct cpu_workers **openers, struct error *error);
