/* poll() for a loop that must not spin. */
#pragma once

#include <poll.h>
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
