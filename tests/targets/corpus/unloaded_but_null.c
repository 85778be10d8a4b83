// flags: -ldl
// cause: null-dereference
// only: glibc, since musl's dlclose() unloads nothing
#include "../common.h"
#include <dlfcn.h>
NOINLINE char read_after_unload(const char *text)
{
	return *text;
}
int main(void)
{
	dlclose(dlopen("libz.so.1", RTLD_NOW));
	return read_after_unload(HIDE((char *)NULL));
}
