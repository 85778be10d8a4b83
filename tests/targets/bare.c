/*
 * Needs no C library, so it builds for 32 bits too, and serves as a loader that never lists.
 * It faults in a function that it calls; with -DRECURSE, on overflowing its stack.
 */
__attribute__((noipa)) int fault(volatile int *pointer)
{
#ifdef RECURSE
	volatile int room = 0;

	return fault(&room) + *pointer;
#else
	return *pointer + 1;
#endif
}

__attribute__((used)) static void begin(long *stack)
{
#ifdef __x86_64__
	/* As a loader it has arguments, and then pauses. */
	if (stack[0] > 1)
		__asm__ volatile("syscall" : : "a"(34) : "rcx", "r11");
#endif
	fault(0);
	__builtin_trap();
}

#ifdef __x86_64__
__asm__(".globl _start; _start: mov %rsp, %rdi; call begin");
#else
__asm__(".globl _start; _start: call begin");
#endif
