/* HOLD(&mutex) locks a mutex until the end of the enclosing scope. */
#pragma once

#include <pthread.h>

#include "base/base.h"

/* With priority inheritance, for a mutex that a real-time thread takes. */
static inline void lock_init_urgent(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(mutex, &attributes))
		pthread_mutex_init(mutex, NULL);
	pthread_mutexattr_destroy(&attributes);
}

static inline void release_lock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define HOLD(mutex)           \
	CLEANUP(release_lock) \
	__attribute__((unused)) pthread_mutex_t *held = (pthread_mutex_lock(mutex), (mutex))
