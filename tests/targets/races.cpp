// One thread crashes because of what another is doing, or only while it is. The argument says how.
#include "common.h"
#include <atomic>

static std::atomic<int> stage;
static int *volatile settings = new int;
static pthread_t worker;

static void wait_for(int wanted)
{
	while (stage < wanted)
		BARRIER();
}

NOINLINE void *use_settings(void *)
{
	wait_for(1);
	return (void *)(long)*settings;
}

static void drop_settings()
{
	settings = nullptr;
	stage = 1;
	pause();
}

static void join_worker()
{
	settings = nullptr;
	stage = 1;
	pthread_join(worker, nullptr);
}

static void *use_settings_when_joined(void *)
{
	wait_for(1);
	while (!file_has("/proc/self/syscall", "202 ", 1))
		usleep(1000);
	return use_settings(nullptr);
}

static void *look_up(void *name)
{
	wait_for(1);
	return getenv((const char *)name);
}

// setenv() moves the array. Stopping it just there makes the race go the same way each time.
static std::atomic<bool> stall_realloc;
static char *stale[] = { (char *)0x7654321000, nullptr };
extern "C" void *__libc_realloc(void *, size_t);

extern "C" void *realloc(void *block, size_t size)
{
	if (stall_realloc) {
		environ = stale;
		stage = 1;
		pause();
	}
	return __libc_realloc(block, size);
}

NOINLINE void leave()
{
	pthread_exit(nullptr);
}

NOINLINE void must_not_throw() noexcept
{
	leave();
	BARRIER();
}

static void *exit_in_noexcept(void *)
{
	must_not_throw();
	return nullptr;
}

static void *exit_in_catch_all(void *)
{
	try {
		leave();
	} catch (...) {
		BARRIER();
	}
	return nullptr;
}

NOINLINE void *update(void *crashes)
{
	stage++;
	while (stage < 2 || !crashes)
		BARRIER();
	return (void *)(long)*HIDE((volatile int *)nullptr);
}

int main(int argc, char **argv)
{
	if (is_mode(argc, argv, "exit")) {
		pthread_create(&worker, nullptr, use_settings, nullptr);
		return atexit(drop_settings);
	}
	if (is_mode(argc, argv, "exit-joins")) {
		pthread_create(&worker, nullptr, use_settings_when_joined, nullptr);
		return atexit(join_worker);
	}
	if (is_mode(argc, argv, "setenv")) {
		pthread_create(&worker, nullptr, look_up, (void *)"UNSET");
		stall_realloc = true;
		setenv("NEW_NAME", "1", 1);
	} else if (is_mode(argc, argv, "setenv-done")) {
		environ = stale;
		pthread_create(&worker, nullptr, look_up, (void *)"UNSET");
	} else if (is_mode(argc, argv, "getenv-null")) {
		pthread_create(&worker, nullptr, look_up, nullptr);
	} else if (is_mode(argc, argv, "noexcept")) {
		pthread_create(&worker, nullptr, exit_in_noexcept, nullptr);
	} else if (is_mode(argc, argv, "catch-all")) {
		pthread_create(&worker, nullptr, exit_in_catch_all, nullptr);
	} else if (is_mode(argc, argv, "same-function")) {
		pthread_create(&worker, nullptr, update, &worker);
		update(nullptr);
	}
	stage = 1;
	return pthread_join(worker, nullptr);
}
