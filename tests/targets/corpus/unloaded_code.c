// flags: -ldl
// cause: library-unloaded
// says: zlibVersion
// only: glibc, since musl's dlclose() unloads nothing
#include "../common.h"
#include <dlfcn.h>
NOINLINE int call_unloaded(const char *(*version)(void))
{
	return version() != NULL;
}
int main(void)
{
	void *library = dlopen("libz.so.1", RTLD_NOW), *version = dlsym(library, "zlibVersion");
	dlclose(library);
	return call_unloaded(version) + 1;
}
