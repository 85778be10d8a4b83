// The stack runs out as the kernel builds a signal's frame on it.
// cause: stack-overflow
#include "../common.h"
#include <sys/syscall.h>
static sigset_t only;
static void on_signal(int number)
{
	BARRIER();
}
NOINLINE long signal_deeper(long pid)
{
#ifdef __x86_64__
	long result = SYS_kill;
	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(pid), "S"(SIGUSR1)
			 : "rcx", "r11", "memory");
#else
	register long result __asm__("x0") = pid, signal __asm__("x1") = SIGUSR1;
	register long number __asm__("x8") = SYS_kill;
	__asm__ volatile("svc #0" : "+r"(result) : "r"(signal), "r"(number) : "memory");
#endif
	return result ? 0 : HIDE(signal_deeper(pid)) + 1;
}
static void *run(void *unused)
{
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	return (void *)signal_deeper(getpid());
}
int main(void)
{
	struct sigaction action = { .sa_handler = on_signal };
	pthread_attr_t small;
	pthread_t thread;
	sigaction(SIGUSR1, &action, NULL);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	sigemptyset(&only);
	sigaddset(&only, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &only, NULL);
	pthread_create(&thread, &small, run, NULL);
	return pthread_join(thread, NULL);
}
