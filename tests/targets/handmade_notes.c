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

__asm__(".text\n.globl fire\nfire:\n"
	"sub $40, %rsp\nmovq $41, (%rsp)\nmovl $-42, 24(%rsp)\n"
	"mov $0x1234f2f1, %eax\nlea table(%rip), %rdx\nmov $2, %ecx\n" NOTE("stack",
									    "8@(%rsp) -4@24(%rsp)")
		NOTE("vector", "-4@%ecx 8f@%xmm0 8@$7") NOTE("high", "1@%ah -1@%ah -2@%ax")
			NOTE("indexed", "8@-8(%rdx,%rcx,8) 8@table+8(%rip) 8@16+table(%rip)") NOTE(
				"intel", "8@QWORD PTR [rsp] -4@dword ptr [rsp + 24] 8@QWORD "
					 "PTR table[rip+8] -4@ecx -4@-5") NOTE("unsized", "%rcx $9")
				NOTE("nonsense",
				     "8@%nosuch 8@missing(%rip) 8@8(%rcx) "
				     "-4@%ecx") ".rept " SITES
						"\n" NOTE("many", "") ".endr\n"
								      "add $40, %rsp\nret\n");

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
