/* Notes written by hand, for forms that compilers emit only now and then, and for many sites. */
#include "common.h"

#define NOTE(name, arguments)                                \
	"990: nop\n"                                         \
	".pushsection .note.stapsdt,\"\",\"note\"\n"         \
	".balign 4\n.4byte 992f-991f, 994f-993f, 3\n"        \
	"991: .asciz \"stapsdt\"\n992: .balign 4\n"          \
	"993: .8byte 990b, 0, 0\n"                           \
	".asciz \"test\", \"" name "\", \"" arguments "\"\n" \
	"994: .balign 4\n.popsection\n"

#ifndef SITES
#define SITES "1"
#endif

long table[] = { 100, 200, 300 };

/* clang-format off */
#ifdef __x86_64__
#define BEFORE                                                                                 \
	"sub $40, %rsp\nmovq $41, (%rsp)\nmovl $-42, 24(%rsp)\n"                               \
	"mov $0x1234f2f1, %eax\nlea table(%rip), %rdx\nmov $2, %ecx\n"                         \
	NOTE("stack", "8@(%rsp) -4@24(%rsp)")                                                  \
	NOTE("vector", "-4@%ecx 8f@%xmm0 8@$7")                                                \
	NOTE("high", "1@%ah -1@%ah -2@%ax")                                                    \
	NOTE("indexed", "8@-8(%rdx,%rcx,8) 8@table+8(%rip) 8@16+table(%rip)")                  \
	NOTE("intel", "8@QWORD PTR [rsp] -4@dword ptr [rsp + 24] 8@QWORD PTR table[rip+8] "    \
		      "-4@ecx -4@-5")                                                          \
	NOTE("unsized", "%rcx $9 16(%rdx)")                                                    \
	NOTE("nonsense", "8@%nosuch 8@missing(%rip) 8@8(%rcx) -4@%ecx")
#define AFTER "add $40, %rsp\nret\n"
#else
#define BEFORE                                                                                 \
	"sub sp, sp, #32\nmov x0, #41\nstr x0, [sp]\nmov w0, #-42\nstr w0, [sp, #24]\n"        \
	"mov w0, #0xf2f1\nmov x1, #1\nmov x2, #2\nmov w3, #-1\n"                               \
	"adrp x4, table\nadd x5, x4, :lo12:table\nadd x6, x5, #16\n"                           \
	"adrp x7, table + 8\nadrp x8, table + 16\n"                                            \
	NOTE("stack", "8@[sp] -4@[sp, 24]")                                                    \
	NOTE("vector", "-4@x2 8f@v0 8@7")                                                      \
	NOTE("narrow", "1@x0 -1@w0 -2@x0 8@xzr")                                               \
	NOTE("indexed", "8@[x5, x1, lsl 3] 8@[x7, #:lo12:table+8] 8@[x8, :lo12:table+16]")     \
	NOTE("extended", "8@[x6, w3, sxtw #3] 8@[x5, w2, uxtw 3] 8@[x6, #-16] -4@-5")          \
	NOTE("unsized", "x2 9 [x5, 16]")                                                       \
	NOTE("nonsense", "8@x31 8@[x4, :lo12:missing] 8@[x2, 8] -4@w2")
#define AFTER "add sp, sp, #32\nret\n"
#endif

__asm__(".text\n.globl fire\nfire:\n" BEFORE ".rept " SITES "\n" NOTE("many", "") ".endr\n" AFTER);
/* clang-format on */

void fire(void);

int main(int argc, char **argv)
{
	if (is_mode(argc, argv, "wait"))
		wait_for_go();
	fire();
	if (is_mode(argc, argv, "wait"))
		wait_for_go();
	return 0;
}
