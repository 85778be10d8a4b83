#include "session/pinners.h"

static void on_pin_request(void *pins, const void *record, size_t size)
{
	struct ft_mapped mapped;

	if (size < sizeof(mapped))
		return;
	memcpy(&mapped, record, sizeof(mapped)); /* a perf buffer does not align it */
	pins_release(pins, pins_acquire_mapped(pins, &mapped, NULL));
	pins_release(pins, pins_acquire_root(pins, (pid_t)mapped.header.tid, &mapped.root));
}

int pinners_start(struct tracer *tracer, struct pins *pins, struct cpu_workers **pinners,
		  struct error *error)
{
	return cpu_workers_start(tracer_pin_requests_fd(tracer), on_pin_request, pins, pinners,
				 error);
}
