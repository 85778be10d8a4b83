/* The names that other systems have for their system calls. */
#pragma once

#include "base/arena.h"

struct d_foreign_syscall {
	const char *names;     /* with spaces between */
	const char *calls;     /* Linux's, likewise; "" if it has none */
	const char *condition; /* D text over the registers, for a call that does more; or NULL */
	bool shifted;	       /* Linux's call has one more argument at the front */
};

/* `names` is NULL if no other system has that name, or if Linux has. */
struct d_foreign_syscall d_foreign_syscall(const char *name, struct arena *arena);
