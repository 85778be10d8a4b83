/* Processes with threads, and the ways that they end. Usage: threads MODE [COUNT] */
#include "common.h"

static pthread_barrier_t started;
static char **arguments;
static int count, leaderless;
static volatile int spinning;

NOINLINE void idle(void)
{
	for (;;)
		pause();
}
NOINLINE void spin(void)
{
	for (;;)
		spinning = 1;
}
NOINLINE void crash(int *value)
{
	*value = 1;
}

static void *worker(void *number)
{
	char name[16];

	snprintf(name, sizeof(name), "worker-%d", (int)(intptr_t)number);
	pthread_setname_np(pthread_self(), name);
	pthread_barrier_wait(&started);
	if (number == (void *)1)
		spin();
	if (number)
		idle();
	if (leaderless)
		wait_for_main_thread_to_exit();
	wait_for_paused_threads(count - 2 + !leaderless);
	while (!spinning)
		usleep(1000);
	if (is_mode(2, arguments, "exit"))
		exit(4);
	if (is_mode(2, arguments, "exec"))
		execl("/bin/true", "true", NULL);
	if (is_mode(2, arguments, "wait"))
		wait_for_go();
	crash(HIDE((int *)NULL));
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	arguments = argv;
	count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 4;
	leaderless = is_mode(argc, argv, "leaderless");
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 18);
	pthread_barrier_init(&started, NULL, count);
	for (intptr_t i = 0; i < count; i++)
		pthread_create(&thread, &small, worker,
			       (void *)i); // NOLINT(performance-no-int-to-ptr)
	if (leaderless)
		pthread_exit(NULL);
	idle();
}
