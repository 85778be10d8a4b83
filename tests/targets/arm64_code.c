/* Functions in forms that only arm64 has, some of which a careless probe would harm; and tags. */
#include "common.h"
#include <sys/sdt.h>

#define FUNCTION(name, code)                                                  \
	long name(long);                                                      \
	__asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name \
		":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name "\n")

long counter;

/* clang-format off */
FUNCTION(form_landing_pad, "hint #34; add x0, x0, #1; ret");
FUNCTION(form_page, "adrp x1, counter; ldr x1, [x1, :lo12:counter]; add x0, x0, x1; ret");
/* The store comes first, so its place says nothing of where the reservation is held. */
FUNCTION(form_exclusive,
	 "adrp x1, counter; add x1, x1, :lo12:counter; b 2f;"
	 "1: nop; stxr w3, x2, [x1]; cbnz w3, 2f; mov x0, x2; ret;"
	 "2: ldxr x2, [x1]; add x2, x2, x0; b 1b");
/* Its constant is the encoding of ret. */
FUNCTION(form_constant, "nop; ldr w0, 1f; ret; 1: .word 0xd65f03c0");
FUNCTION(form_switch,
	 "adr x1, 1f; add x1, x1, x0, lsl #2; mov x0, #40; br x1; 1: add x0, x0, #1;"
	 "add x0, x0, #2; ret");
FUNCTION(form_tail_call, "adr x1, form_landing_pad; mov x16, x1; add x0, x0, #10; br x16");
/* No kernel can probe retaa. Not every CPU has it, so this one is never called. */
FUNCTION(form_checked_return, "hint #25; .inst 0xd65f0bff");
/* clang-format on */

/* These two begin with paciasp, and save a signed return address. */
NOINLINE long signed_inner(long n)
{
	return getppid() ? n + 1 : 0;
}

NOINLINE long signed_outer(long n)
{
	return HIDE(signed_inner(n)) + 1;
}

NOINLINE void pass_tagged(const char *text, const long *number)
{
	DTRACE_PROBE3(test, tagged, text, 6, text);
	/* clang-format off */
	__asm__ volatile(STAP_PROBE_ASM(test, in_memory, -8@[%0]) : : "r"(number) : "memory");
	/* clang-format on */
}

#define TAGGED(pointer) ((void *)((uintptr_t)(pointer) | 0x5aUL << 56))

int main(void)
{
	static const long number = -77;

	printf("%ld ", form_landing_pad(1));
	printf("%ld ", form_exclusive(5));
	printf("%ld ", form_page(2));
	printf("%lx ", form_constant(0));
	printf("%ld ", form_switch(1));
	printf("%ld ", form_tail_call(1));
	printf("%ld\n", signed_outer(1));
	pass_tagged(TAGGED("tagged text"), TAGGED(&number));
	return 0;
}
