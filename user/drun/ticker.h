/*
 * A thread that runs programs at fixed rates, for ticks that look at no task. The kernel's timers
 * would skip a tick that falls while we are reading a map, and take longer to set up.
 */
#pragma once

#include <pthread.h>

#include "base/vec.h"

struct d_tick {
	int program;
	uint64_t period, next;
};

/* Zero it, add the ticks with no `next`, and start it. */
struct d_ticker {
	VEC(struct d_tick) ticks;
	pthread_t thread;
	bool running;
	int stop_fd;
};

/* Returns 0 or -errno. */
int d_ticker_start(struct d_ticker *ticker);
void d_ticker_deinit(struct d_ticker *ticker);

/* Runs a program here and now. */
int d_run_program(int program);
