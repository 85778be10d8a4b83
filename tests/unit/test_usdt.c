#include "arch/operand.h"
#include "base/strbuf.h"
#include "unit.h"
#include "usdt/spec.h"

#ifdef __aarch64__
#include "aarch64/operands.h"
#else
#include "x86_64/operands.h"
#endif

static void operands_that_cannot_be_read_are_refused(void **state)
{
	struct operand operand;

	array_for_each(text, unreadable)
		if (operand_parse(*text, &operand))
			fail_msg("%s was accepted", *text);
}

static void any_operand_that_is_accepted_names_real_registers(void **state)
{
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
			    operand.scale <= 16);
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
		cmocka_unit_test(operands_are_read),
		cmocka_unit_test(operands_that_cannot_be_read_are_refused),
		cmocka_unit_test(any_operand_that_is_accepted_names_real_registers),
		cmocka_unit_test(spec_takes_globs_and_either_spelling_of_a_dash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
