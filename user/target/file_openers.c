#include "target/file_openers.h"

static void on_pin_request(void *cache, const void *record, size_t size)
{
	struct ft_mapped mapped;

	if (size < sizeof(mapped))
		return;
	memcpy(&mapped, record, sizeof(mapped)); /* a perf buffer does not align it */
	file_cache_release(cache, file_cache_acquire_mapped(cache, &mapped, NULL));
	file_cache_release(cache,
			   file_cache_acquire_root(cache, (pid_t)mapped.header.tid, &mapped.root));
}

int file_openers_start(struct tracer *tracer, struct file_cache *cache,
		       struct cpu_workers **openers, struct error *error)
{
	return cpu_workers_start(tracer_pin_requests_fd(tracer), on_pin_request, cache, openers,
				 error);
}
