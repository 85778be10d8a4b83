#include "daemon/task.h"

#include "base/clock.h"

static struct timespec to_timespec(uint64_t time)
{
	return (struct timespec){ (time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND) };
}

int task_start(struct task *task, const char *name, void *(*run)(void *), void *context,
	       struct error *error)
{
	int code;

	pthread_mutex_init(&task->lock, NULL);
	pthread_cond_init(&task->changed, NULL);
	code = pthread_create(&task->thread, NULL, run, context);
	if (code)
		return error_set_errno(error, code, "cannot start a thread");
	task->running = true;
	pthread_setname_np(task->thread, name);
	return 0;
}

bool task_wait(struct task *task, uint64_t deadline)
{
	struct timespec until = to_timespec(deadline);

	if (deadline == FOREVER)
		return !pthread_cond_wait(&task->changed, &task->lock);
	return !pthread_cond_clockwait(&task->changed, &task->lock, CLOCK_MONOTONIC, &until);
}

void task_notify(struct task *task)
{
	pthread_cond_broadcast(&task->changed);
}

bool task_is_stopping(struct task *task)
{
	HOLD(&task->lock);

	return task->stopping;
}

static void ask_to_stop(struct task *task)
{
	HOLD(&task->lock);

	task->stopping = true;
	task_notify(task);
}

bool task_stop(struct task *task, uint64_t deadline)
{
	struct timespec until = to_timespec(deadline);

	if (!task->running)
		return true;
	ask_to_stop(task);
	task->running = pthread_clockjoin_np(task->thread, NULL, CLOCK_MONOTONIC,
					     deadline == FOREVER ? NULL : &until);
	return !task->running;
}
