// cause: stack-overflow
// says: recursed
#include "../common.h"
NOINLINE long is_odd(long number);
NOINLINE long is_even(long number)
{
	volatile char buffer[3000];
	buffer[0] = 1;
	return (HIDE(number) < 0 ? 0 : is_odd(number + 1)) + buffer[0];
}
NOINLINE long is_odd(long number)
{
	return HIDE(is_even(number + 1)) + 1;
}
static void *run(void *unused)
{
	return (void *)is_even(0);
}
int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, NULL);
	return pthread_join(thread, NULL);
}
