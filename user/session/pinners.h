/* The threads that pin a file when the kernel side asks, ahead of the process that maps it. */
#pragma once

#include "kernel/cpu_workers.h"
#include "session/pins.h"

/* Stop them with cpu_workers_stop(), before the pins are destroyed. */
int pinners_start(struct tracer *tracer, struct pins *pins, struct cpu_workers **pinners,
		  struct error *error);
