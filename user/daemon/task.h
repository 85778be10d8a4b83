/* A thread that sleeps until it has work, with the lock that guards what it shares. */
#pragma once

#include "base/error.h"
#include "base/lock.h"

#define FOREVER UINT64_MAX

struct task {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	pthread_t thread;
	bool running, stopping;
};

int task_start(struct task *task, const char *name, void *(*run)(void *), void *context,
	       struct error *error);
/* With the lock held: waits for a change, or until that monotonic time. False once it has come. */
bool task_wait(struct task *task, uint64_t deadline);
void task_notify(struct task *task);
/* For a thread that waits in some other way, and does not hold the lock. */
bool task_is_stopping(struct task *task);
/* Sets `stopping`, and waits for the thread to end, until that time. False if it has not. */
bool task_stop(struct task *task, uint64_t deadline);
