// It writes to the stack's guard page, but the stack pointer is far from it.
// cause: wild-pointer
#include "../common.h"
NOINLINE void write_below(char *stack)
{
	stack[-8] = 1;
}
static void *run(void *unused)
{
	pthread_attr_t attributes;
	size_t size;
	void *stack;
	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &stack, &size);
	write_below(stack);
	return NULL;
}
int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, NULL);
	return pthread_join(thread, NULL);
}
