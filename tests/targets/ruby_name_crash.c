/* Preloaded into Ruby, it crashes when a probe's arguments need the name of the method gcd. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "common.h"

const char *rb_id2name(unsigned long id)
{
	const char *name = ((typeof(&rb_id2name))dlsym(RTLD_NEXT, "rb_id2name"))(id);
	Dl_info caller;

	if (name && !strcmp(name, "gcd") && dladdr(__builtin_return_address(0), &caller) &&
	    caller.dli_sname && !strcmp(caller.dli_sname, "rb_dtrace_setup"))
		*HIDE((int *)NULL) = 1;
	return name;
}
