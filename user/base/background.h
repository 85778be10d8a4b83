/* A function that runs beside its caller. Where no thread can be had, it runs at once instead. */
#pragma once

#include <pthread.h>

#include "base/base.h"

/* Idle when zeroed. */
struct background {
	pthread_t thread;
	bool running;
};

static inline void background_start(struct background *work, void *(*run)(void *), void *context)
{
	work->running = !pthread_create(&work->thread, NULL, run, context);
	if (!work->running)
		run(context);
}

static inline void background_wait(struct background *work)
{
	if (work->running)
		pthread_join(work->thread, NULL);
	work->running = false;
}
