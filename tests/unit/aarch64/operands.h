/* arm64's part of test_usdt.c. */
#pragma once

#include "../unit.h"
#include "arch/operand.h"

static const char *const unreadable[] = {
	"",
	"v0",
	"d31",
	"v1.2d",
	"x31",
	"1.5e+0",
	"x0+8",
	"[x0",
	"[w0]",
	"[xzr]",
	"[x0], 8",
	"[x0, 8]!",
	"[x0, w1]",
	"[x0, sp]",
	"[x0, x1, sxtw]",
	"[x0, w1, lsl 2]",
	"[x0, x1, lsl 5]",
	"[x0, sym]",
	"[x0, #:got_lo12:sym]",
	"[x0, #:tprel_lo12_nc:sym]",
	"[x0, #1, mul vl]",
	"a+b",
	"99999999999999999999",
};

static const char *const parts[] = { "x0", "w30", "sp",	 "[x1",	   "]",	      ", ",    "#",
				     "-",  "8",	  "sym", ":lo12:", ", lsl 3", ", sxtw" };

static void operands_are_read(void **state)
{
	static const struct {
		const char *text;
		struct operand expected;
	} cases[] = {
#define OPERAND(what, number, first, ...) \
	{ .kind = OPERAND_##what, .displacement = number, .base = first, __VA_ARGS__ }
#define PLAIN(what, number, first, ...) OPERAND(what, number, first, .index = FT_ZERO, __VA_ARGS__)
#define INDEXED(factor, width) \
	OPERAND(MEMORY, 0, FT_X(2), .index = FT_X(1), .scale = factor, .index_width = width)
		{ "-1", PLAIN(CONSTANT, -1, FT_ZERO) },
		{ "#0x10", PLAIN(CONSTANT, 16, FT_ZERO) },
		{ "name+4", PLAIN(CONSTANT, 4, FT_ZERO, .symbol = "name") },
		{ "x19", PLAIN(REGISTER, 0, FT_X(19), .register_size = 8) },
		{ "w0", PLAIN(REGISTER, 0, FT_X(0), .register_size = 4) },
		{ "xzr", PLAIN(REGISTER, 0, FT_ZERO, .register_size = 8) },
		{ "lr", PLAIN(REGISTER, 0, FT_LINK, .register_size = 8) },
		{ "[sp]", PLAIN(MEMORY, 0, FT_SP) },
		{ "[sp, 16]", PLAIN(MEMORY, 16, FT_SP) },
		{ "[x29, #-8]", PLAIN(MEMORY, -8, FT_FP) },
		{ "[x2, x1]", INDEXED(1, INDEX_WHOLE) },
		{ "[x2, x1, lsl 3]", INDEXED(8, INDEX_WHOLE) },
		{ "[x2, w1, sxtw]", INDEXED(1, INDEX_SIGNED_32) },
		{ "[x2, w1, uxtw #2]", INDEXED(4, INDEX_UNSIGNED_32) },
		{ "[x0, #:lo12:.LANCHOR0+8]",
		  PLAIN(MEMORY, 8, FT_X(0), .within_page = true, .symbol = ".LANCHOR0") },
	};

	array_for_each(example, cases) {
		const struct operand *expected = &example->expected;
		struct operand operand;

		if (!operand_parse(example->text, &operand))
			fail_msg("%s was refused", example->text);
		assert_int_equal(operand.kind, expected->kind);
		assert_int_equal(operand.displacement, expected->displacement);
		assert_int_equal(operand.base, expected->base);
		assert_int_equal(operand.index, expected->index);
		assert_int_equal(operand.scale, expected->scale);
		assert_int_equal(operand.index_width, expected->index_width);
		assert_int_equal(operand.within_page, expected->within_page);
		assert_string_equal(operand.symbol, expected->symbol);
		if (operand.kind == OPERAND_REGISTER)
			assert_int_equal(operand.register_size, expected->register_size);
	}
}
