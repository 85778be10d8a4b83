#include "arch/operand.h"
#include "base/strbuf.h"
#include "unit.h"
#include "usdt/spec.h"

static void operands_mean_the_same_in_both_syntaxes(void **state)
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

static void operands_that_cannot_be_read_are_refused(void **state)
{
	static const char *const texts[] = {
		"",	 "$",	   "%xmm0", "xmm3",  "%st(0)",	      "8(%rip)",
		"(%rax", "(%eax)", "a+b",   "-%rax", "(%rax,%rbx,3)", "x@GOTPCREL(%rip)",
		"%gs:8", "$%rax",  "4%rax"
	};
	struct operand operand;

	array_for_each(text, texts)
		if (operand_parse(*text, &operand))
			fail_msg("%s was accepted", *text);
}

static void any_operand_that_is_accepted_names_real_registers(void **state)
{
	static const char *const parts[] = { "%rax", "%ah",    "%rip", "rbx", "(",	   ")", "[",
					     "]",    ",",      "*",    "-",   "+",	   "$", "8",
					     "sym",  "@tpoff", "%fs:", " ",   "QWORD PTR " };
	uint64_t seed = 3;
	int accepted = 0;

	for (int i = 0; i < 50000; i++) {
		AUTO_STRBUF text = {};
		struct operand operand;

		for (uint64_t count = next_random(&seed) % 7; count--;)
			strbuf_puts(&text, parts[next_random(&seed) % ARRAY_SIZE(parts)]);
		if (!operand_parse(strbuf_string(&text), &operand))
			continue;
		accepted++;
		assert_true(operand.base < FT_SLOTS && operand.index < FT_SLOTS &&
			    operand.scale <= 8);
	}
	assert_true(accepted > 100);
}

static void spec_takes_globs_and_either_spelling_of_a_dash(void **state)
{
	struct probe_spec spec;
	struct error error;

	assert_int_equal(probe_spec_parse("ru*:gc__mark-*( hex , str )", &spec, &error), 0);
	assert_true(probe_spec_matches(&spec, "ruby", "gc-mark-end"));
	assert_false(probe_spec_matches(&spec, "ruby", "gc-sweep-end"));
	assert_false(probe_spec_matches(&spec, "php", "gc-mark-end"));
	assert_int_equal(spec.types[0], ARG_HEX);
	assert_int_equal(spec.types[1], ARG_STR);
	assert_int_equal(spec.types[2], ARG_DEFAULT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operands_mean_the_same_in_both_syntaxes),
		cmocka_unit_test(operands_that_cannot_be_read_are_refused),
		cmocka_unit_test(any_operand_that_is_accepted_names_real_registers),
		cmocka_unit_test(spec_takes_globs_and_either_spelling_of_a_dash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
