/* Faults that go to a handler, and what the handler then does. */
#include "common.h"
#include <setjmp.h>
#include <sys/sdt.h>
#include <sys/time.h>

static const char *action = "";
static sigjmp_buf recovery;
static char *guarded;
static int helper_pipe[2];

static int is(const char *name)
{
	return strcmp(action, name) == 0;
}

NOINLINE void third(int *value)
{
	*value = 1;
}
NOINLINE void second(int *value)
{
	third(value);
	BARRIER();
}
NOINLINE void first(int *value)
{
	second(value);
	BARRIER();
}
NOINLINE void touch(char *byte)
{
	*byte = 1;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	if (info->si_addr == guarded) {
		mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
		return;
	}
	if (is("chatter"))
		for (int i = 0; i < 500; i++)
			DTRACE_PROBE1(test, after, i);
	/* As a JVM does while it writes its own report. */
	for (int i = 0; is("probe-memory") && i < 20; i++) {
		mprotect(guarded, PAGE, PROT_NONE);
		touch(guarded);
	}
	if (is("fault-again"))
		touch(HIDE((char *)0x40));
	if (is("exit"))
		_exit(7);
	if (is("exit-zero"))
		_exit(0);
	if (is("kill"))
		kill(getpid(), SIGKILL);
	if (is("term"))
		kill(getpid(), SIGTERM);
	if (is("helper") && write(helper_pipe[1], "", 1) == 1)
		pause();
	if (is("jump"))
		siglongjmp(recovery, 1);
	if (!is("return") && !is("raise"))
		abort();
	signal(number, SIG_DFL);
	if (is("raise"))
		raise(number);
}

static void *helper(void *unused)
{
	char byte;

	if (read(helper_pipe[0], &byte, 1) != 1)
		return NULL;
	wait_for_paused_threads(1);
	_exit(9);
}

/* Exits from deeper than any handler ran, over stack that still holds their stale frames. */
NOINLINE void exit_from_deep(int status)
{
	volatile char untouched[32768];

	untouched[0] = 0;
	_exit(status + untouched[0]);
}

static void crash_in_handler(int number)
{
	first(HIDE((int *)0x18));
	BARRIER();
}

NOINLINE void wait_for_alarm(void)
{
	ualarm(1000, 0);
	pause();
	BARRIER();
}

/* Usage: handlers ACTION same|alternate|nodefer [RECOVERED_FAULTS] */
int main(int argc, char **argv)
{
	struct sigaction handler = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	int recoveries = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
	pthread_t thread;

	action = argv[1];
	guarded = map_pages(1, PROT_NONE);
	sigaltstack(&stack, NULL);
	handler.sa_flags |= strcmp(argv[2], "alternate") == 0 ? SA_ONSTACK : 0;
	handler.sa_flags |= strcmp(argv[2], "nodefer") == 0 || is("probe-memory") ? SA_NODEFER : 0;
	if (is("alarm")) {
		handler.sa_handler = crash_in_handler;
		sigaction(SIGALRM, &handler, NULL);
		wait_for_alarm();
	}
	sigaction(SIGSEGV, &handler, NULL);
	if (is("helper") && pipe(helper_pipe) == 0)
		pthread_create(&thread, NULL, helper, NULL);
	for (int i = 0; i < recoveries; i++) {
		mprotect(guarded, PAGE, PROT_NONE);
		touch(guarded);
	}
	for (int i = 0; i < 3; i++)
		DTRACE_PROBE1(test, before, i);
	if (!is("none") && !sigsetjmp(recovery, 0))
		first(HIDE((int *)0x18));
	exit_from_deep(3);
}
