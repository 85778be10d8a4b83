/* The names that other systems have for their system calls, and Linux on other CPUs. */
#pragma once

#include "dlang/script.h"

struct d_foreign_syscall {
	const char *names;     /* with spaces between */
	const char *calls;     /* Linux's, likewise; "" if it has none */
	const char *condition; /* D text over the registers, for a call that does more; or NULL */
	/* A digit for each, which is its place in Linux's call. The rest follow the last. */
	const char *arguments;
	bool is_redundant; /* the script has Linux's name too, and so needs no stand-in */
};

/* `names` is NULL if no other system has that name, or if this one has. */
struct d_foreign_syscall d_foreign_syscall(const char *name, struct d_script *script);
