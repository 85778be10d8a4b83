// Crashes in the places where arm64 has a return address somewhere else than in a frame record.
#include <time.h>

#include "common.h"

// A leaf, which leaves its return address in the link register.
NOINLINE int leaf(const int *value)
{
	return *value;
}

// With no tables, and with its record at the bottom of a frame whose size the record does not say.
int without_tables(int (*function)(const int *), const int *value);
__asm__(".text\n.type without_tables, %function\nwithout_tables:\n"
	"stp x29, x30, [sp, -96]!\nmov x29, sp\nmov x2, x0\nmov x0, x1\nblr x2\n"
	"1: cbnz x0, 1b\nldp x29, x30, [sp], 96\nret\n.size without_tables, .-without_tables");

// With no tables, no record and no return, as musl's __stack_chk_fail() in a static program.
void stops(void);
__asm__(".text\n.type stops, %function\nstops:\n"
	"sub sp, sp, 32\nmov x0, 0\nstr x0, [x0]\nbrk 1\n.size stops, .-stops");

// LLVM leaves the link register unsaved in a function that cannot return, so its caller is lost.
void loses_caller(void);
__asm__(".text\n.type loses_caller, %function\nloses_caller:\n.cfi_startproc\n"
	"bl abort\nbrk 1\n.cfi_endproc\n.size loses_caller, .-loses_caller");

static void on_signal(int number)
{
	leaf(HIDE((int *)0));
	BARRIER();
}

// The signal arrives while the only copy of this function's return address is in a register.
NOINLINE void interrupted_leaf(void)
{
	for (;;)
		BARRIER();
}

NOINLINE int middle(int argc, char **argv)
{
	if (is_mode(argc, argv, "signal")) {
		signal(SIGALRM, on_signal);
		ualarm(100000, 0);
		interrupted_leaf();
	} else if (is_mode(argc, argv, "tables")) {
		without_tables(leaf, NULL);
	} else if (is_mode(argc, argv, "stops")) {
		stops();
	} else if (is_mode(argc, argv, "lost")) {
		loses_caller();
	} else if (is_mode(argc, argv, "vdso")) {
		clock_gettime(CLOCK_MONOTONIC_COARSE, HIDE((struct timespec *)8));
	} else if (is_mode(argc, argv, "divide")) {
		exit(HIDE(7) / HIDE(0));
	}
	return leaf(HIDE((int *)0)) + 1;
}

NOINLINE int outer(int argc, char **argv)
{
	return middle(argc, argv) + 1;
}

int main(int argc, char **argv)
{
	return outer(argc, argv) + 1;
}
