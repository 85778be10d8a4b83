/* HOLD(&mutex) locks a mutex until the end of the enclosing scope. */
#pragma once

#include <pthread.h>

#include "base/base.h"

static inline void release_lock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define HOLD(mutex)           \
	CLEANUP(release_lock) \
	__attribute__((unused)) pthread_mutex_t *held = (pthread_mutex_lock(mutex), (mutex))
