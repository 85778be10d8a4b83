/* x86-64's part of test_usdt.c. */
#pragma once

#include "../unit.h"
#include "arch/operand.h"

static const char *const unreadable[] = { "",	    "$",       "%xmm0",		"xmm3",
					  "%st(0)", "8(%rip)", "(%rax",		"(%eax)",
					  "a+b",    "-%rax",   "(%rax,%rbx,3)", "x@GOTPCREL(%rip)",
					  "%gs:8",  "$%rax",   "4%rax" };

static const char *const parts[] = { "%rax", "%ah",    "%rip", "rbx", "(",	   ")", "[",
				     "]",    ",",      "*",    "-",   "+",	   "$", "8",
				     "sym",  "@tpoff", "%fs:", " ",   "QWORD PTR " };

/* Each in both syntaxes. */
static void operands_are_read(void **state)
{
	static const struct {
		const char *att, *intel;
		struct operand expected;
	} cases[] = {
		{ "$-1", "-1", { OPERAND_CONSTANT, -1, FT_ZERO, FT_ZERO } },
		{ "%r9d", "r9d", { OPERAND_REGISTER, 0, FT_R9, FT_ZERO } },
		{ "-0x14(%rbp)", "DWORD PTR -20[rbp]", { OPERAND_MEMORY, -20, FT_RBP, FT_ZERO } },
		{ "8(%rax,%rbx,4)",
		  "dword ptr [rax + 4*rbx + 8]",
		  { OPERAND_MEMORY, 8, FT_RAX, FT_RBX, 4 } },
		{ "(%rax,%rbx)", "BYTE PTR [rax+rbx]", { OPERAND_MEMORY, 0, FT_RAX, FT_RBX, 1 } },
		{ "t(,%rdi,8)",
		  "QWORD PTR t[0+rdi*8]",
		  { OPERAND_MEMORY, 0, FT_ZERO, FT_RDI, 8, .symbol = "t" } },
		{ "40+s.0(%rip)",
		  "DWORD PTR s.0[rip+40]",
		  { OPERAND_MEMORY, 40, FT_ZERO, FT_ZERO, .symbol = "s.0" } },
		{ "$name+4",
		  "OFFSET FLAT:name+4",
		  { OPERAND_CONSTANT, 4, FT_ZERO, FT_ZERO, .symbol = "name" } },
		{ "%fs:v@tpoff",
		  "QWORD PTR fs:v@tpoff",
		  { OPERAND_MEMORY, 0, FT_ZERO, FT_ZERO, .thread_local = true, .symbol = "v" } },
	};

	array_for_each(example, cases) {
		for (int intel = 0; intel < 2; intel++) {
			const char *text = intel ? example->intel : example->att;
			struct operand operand;

			if (!operand_parse(text, &operand))
				fail_msg("%s was refused", text);
			assert_int_equal(operand.kind, example->expected.kind);
			assert_int_equal(operand.displacement, example->expected.displacement);
			assert_int_equal(operand.base, example->expected.base);
			assert_int_equal(operand.index, example->expected.index);
			assert_int_equal(operand.scale, example->expected.scale);
			assert_int_equal(operand.thread_local, example->expected.thread_local);
			assert_string_equal(operand.symbol, example->expected.symbol);
		}
	}
}
