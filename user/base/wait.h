/* For loops that wait. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#define FAILED_POLL_PAUSE_US 10000

/* poll() refuses more descriptors than may be open. This then looks at each, after a pause. */
static inline void poll_or_pause(struct pollfd *fds, size_t count, int timeout_ms)
{
	if (poll(fds, count, timeout_ms) >= 0)
		return;
	usleep(FAILED_POLL_PAUSE_US);
	for (size_t i = 0; i < count; i++)
		poll(&fds[i], 1, 0);
}

/* A run blocks these and reads them in its main loop, so any other long wait has to look for them.
 */
static inline bool stop_signal_is_pending(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
		sigismember(&pending, SIGQUIT));
}
