/* The names of signals and of their si_code values. */
#pragma once

#include <signal.h>

#ifndef SYS_SECCOMP
#define SYS_SECCOMP 1 /* a code of SIGSYS that older C libraries lack */
#endif

struct signal_name {
	char text[16];
};

/* "SIGSEGV", "SIGRTMIN+3" */
struct signal_name signal_name(int signal);
/* The reverse, or 0. */
int signal_parse(const char *name);
/* "SEGV_MAPERR", or NULL. */
const char *signal_code_name(int signal, int code);
