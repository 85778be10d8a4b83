#include "drun/ticker.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"

/* Ticks that are later than this, as after a suspend, are not made up for. */
#define MAX_LATENESS_NS NS_PER_SECOND

int d_run_program(int program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return bpf_prog_test_run_opts(program, &options);
}

static void *run(void *context)
{
	struct d_ticker *ticker = context;

	for (;;) {
		struct d_tick *due = ticker->ticks.items;
		uint64_t now = monotonic_ns(), wait;
		struct timespec timeout;

		vec_for_each(tick, &ticker->ticks)
			due = tick->next < due->next ? tick : due;
		wait = due->next - MIN(due->next, now);
		timeout = (struct timespec){ (time_t)(wait / NS_PER_SECOND),
					     (long)(wait % NS_PER_SECOND) };
		if (ppoll(&(struct pollfd){ ticker->stop_fd, POLLIN }, 1, &timeout, NULL) > 0)
			return NULL;
		if (wait)
			continue;
		d_run_program(due->program);
		due->next = (now - due->next > MAX_LATENESS_NS ? now : due->next) + due->period;
	}
}

int d_ticker_start(struct d_ticker *ticker)
{
	uint64_t now = monotonic_ns();
	int result;

	if (!ticker->ticks.count)
		return 0;
	vec_for_each(tick, &ticker->ticks)
		tick->next = now + tick->period;
	ticker->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (ticker->stop_fd < 0)
		return -errno;
	result = pthread_create(&ticker->thread, NULL, run, ticker);
	ticker->running = !result;
	if (result)
		close(ticker->stop_fd);
	return -result;
}

void d_ticker_deinit(struct d_ticker *ticker)
{
	if (ticker->running) {
		eventfd_write(ticker->stop_fd, 1);
		pthread_join(ticker->thread, NULL);
		close(ticker->stop_fd);
	}
	ticker->running = false;
	vec_free(&ticker->ticks);
}
