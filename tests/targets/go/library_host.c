/* Calls the Go library that its argument names. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
	int (*visit)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "Visit");

	return visit() + 1;
}
