#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int library_load(const char *file, const char *package, const char *names, void *pointers,
		 struct error *error)
{
	void *library = dlopen(file, RTLD_LAZY);
	void **pointer = pointers;

	while (library && *names && (*pointer++ = dlsym(library, names)))
		names += strlen(names) + 1;
	if (library && !*names)
		return 0;
	error_set(error, ELIBACC, "cannot load %s: %s", file, dlerror());
	error_hint(error, "install it; Debian's package is %s", package);
	return -ELIBACC;
}

bool library_is_static(void)
{
	return false;
}
