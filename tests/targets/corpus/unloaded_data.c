// flags: -ldl
// cause: library-unloaded
// says: Used data of libz.so
// only: glibc, since musl's dlclose() unloads nothing
#include "../common.h"
#include <dlfcn.h>
NOINLINE char read_unloaded(const char *text)
{
	return *text;
}
int main(void)
{
	void *library = dlopen("libz.so.1", RTLD_NOW);
	const char *(*version)(void) = dlsym(library, "zlibVersion");
	const char *text = version();
	dlclose(library);
	return read_unloaded(text);
}
