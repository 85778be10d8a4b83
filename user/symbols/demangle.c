/*
 * A demangler cannot be told to stop, so we jump out of it: from its callback, or, when it loops
 * and writes nothing, from a timer's handler. Those that take a callback keep all their state on
 * the stack, but for one buffer that Rust's allocates straight after a call to it.
 */
#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"

#define MAX_MANGLED_SIZE 16384
#define MAX_DEMANGLED_SIZE 65536
#define TICK_NS (100 * NS_PER_MS)
#define TICK_SIGNAL SIGVTALRM

typedef int demangler(const char *mangled, int options, demangle_callbackref put, void *opaque);

struct attempt {
	sigjmp_buf way_out;
	volatile sig_atomic_t running, late;
	size_t size;
	char text[MAX_DEMANGLED_SIZE];
};

static void put(const char *text, size_t size, void *opaque)
{
	struct attempt *attempt = opaque;

	if (attempt->late || size > sizeof(attempt->text) - attempt->size)
		siglongjmp(attempt->way_out, 1);
	if (size)
		memcpy(attempt->text + attempt->size, text, size);
	attempt->size += size;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
	struct attempt *attempt = info->si_value.sival_ptr;

	if (info->si_code != SI_TIMER || !attempt->running)
		return;
	if (attempt->late)
		siglongjmp(attempt->way_out, 1);
	attempt->late = true;
}

/* The daemon's worker may make no timer, and needs none: it is killed if it takes too long. */
static bool start_ticks(struct attempt *attempt, timer_t *timer)
{
	const struct sigaction action = { .sa_sigaction = on_tick,
					  .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER };
	const struct itimerspec period = { { 0, TICK_NS }, { 0, TICK_NS } };
	struct sigevent event = { .sigev_value.sival_ptr = attempt,
				  .sigev_signo = TICK_SIGNAL,
				  .sigev_notify = SIGEV_THREAD_ID,
				  ._sigev_un._tid = gettid() };

	if (sigaction(TICK_SIGNAL, &action, NULL) ||
	    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer))
		return false;
	timer_settime(*timer, 0, &period, NULL);
	return true;
}

static bool run(struct attempt *attempt, demangler *function, const char *mangled, int options)
{
	if (sigsetjmp(attempt->way_out, false))
		return false;
	attempt->running = true;
	return function(mangled, options, put, attempt);
}

static const char *demangle(demangler *function, const char *mangled, int options,
			    struct arena *arena)
{
	struct attempt attempt;
	sigset_t tick, mask;
	bool timed, done;
	timer_t timer;

	if (strnlen(mangled, MAX_MANGLED_SIZE) == MAX_MANGLED_SIZE)
		return NULL;
	attempt.size = attempt.running = attempt.late = 0;
	sigemptyset(&tick);
	sigaddset(&tick, TICK_SIGNAL);
	timed = start_ticks(&attempt, &timer);
	pthread_sigmask(SIG_UNBLOCK, &tick, &mask);
	done = run(&attempt, function, mangled, options);
	attempt.running = false;
	if (timed)
		timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return done ? arena_copy(arena, attempt.text, attempt.size) : NULL;
}

/* Rust's older scheme is valid C++ too, so it goes first. */
static int any_symbol(const char *mangled, int options, demangle_callbackref callback, void *opaque)
{
	struct attempt *attempt = opaque;

	if (rust_demangle_callback(mangled, options, callback, attempt))
		return true;
	attempt->size = 0;
	return cplus_demangle_v3_callback(mangled, options, callback, attempt);
}

const char *demangle_symbol(const char *mangled, struct arena *arena)
{
	return demangle(any_symbol, mangled, DMGL_AUTO, arena);
}

const char *demangle_type(const char *mangled, struct arena *arena)
{
	return demangle(cplus_demangle_v3_callback, mangled, DMGL_TYPES, arena);
}
