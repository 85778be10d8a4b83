/* Multiplexing, which a machine with no hardware counters cannot be made to do. */
#include "stat/counts.h"
#include "unit.h"

static const struct counter_event cycles = { "cycles", PERF_TYPE_HARDWARE,
					     PERF_COUNT_HW_CPU_CYCLES };
static const struct counter_event instructions = { "instructions", PERF_TYPE_HARDWARE,
						   PERF_COUNT_HW_INSTRUCTIONS };
static const struct counter_event misses = { "cache-misses", PERF_TYPE_HARDWARE,
					     PERF_COUNT_HW_CACHE_MISSES };

static struct count after(const struct counter_event *event, struct counter_reading reading)
{
	return count_between(event, &(struct counter_reading){}, &reading);
}

static void an_interval_is_scaled_by_its_own_share(void **state)
{
	struct count count = count_between(&cycles, &(struct counter_reading){ 5000, 100, 100 },
					   &(struct counter_reading){ 6000, 200, 125 });

	assert_int_equal(count.raw, 1000);
	assert_int_equal(count.value, 4000);
	assert_float_equal(count.running, 0.25, 1e-9);
}

static void scaling_days_of_counts_does_not_overflow(void **state)
{
	struct count count = after(
		&cycles, (struct counter_reading){ (1ULL << 55) + 1, 3ULL << 50, 1ULL << 50 });

	assert_int_equal(count.value, (3ULL << 55) + 3);
}

static void a_group_that_never_ran_counted_zero(void **state)
{
	struct count count = after(&cycles, (struct counter_reading){});

	assert_true(count.known);
	assert_int_equal(count.value, 0);
	assert_float_equal(count.running, 1, 1e-9);
}

static void shares_and_events_that_had_no_turn_are_shown(void **state)
{
	struct counts counts = { "app", .until = 1000000000 };
	struct page page = {};

	vec_push(&counts.counts, after(&cycles, (struct counter_reading){ 1000000, 100, 50 }));
	vec_push(&counts.counts, after(&instructions, (struct counter_reading){ 750000, 100, 25 }));
	vec_push(&counts.counts, after(&misses, (struct counter_reading){ 0, 100, 0 }));
	counts_text(&page, &counts);
	assert_string_equal(
		strbuf_string(&page.text),
		"app, for 1.000 s\n"
		"               VALUE  EVENT                         RUNNING\n"
		"           2,000,000  cycles                          50.0%  2,000,000 a second\n"
		"           3,000,000  instructions                    25.0%  1.50 a cycle\n"
		"         not counted  cache-misses                     0.0%\n");
	page.text.size = 0;
	counts_json(&page.text, &counts);
	assert_non_null(strstr(strbuf_string(&page.text),
			       "\"value\":3000000,\"raw\":750000,\"running\":0.25,"));
	assert_non_null(strstr(page.text.data,
			       "\"value\":null,\"raw\":null,\"running\":0,\"supported\":true"));
	vec_free(&counts.counts);
	strbuf_deinit(&page.text);
}

static void names_have_the_numbers_of_the_kernel_interface(void **state)
{
	AUTO_VEC counter_event_vec events = {};
	struct error error;

	assert_int_equal(counter_events_parse("LLC-load-misses,dTLB-stores,branch-misses:u",
					      &events, &error),
			 0);
	assert_int_equal(events.items[0].type, 3);
	assert_int_equal(events.items[0].config, 0x10002);
	assert_int_equal(events.items[1].config, 0x103);
	assert_int_equal(events.items[2].type, 0);
	assert_int_equal(events.items[2].config, 5);
	assert_true(counter_event_attr(&events.items[2]).exclude_kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interval_is_scaled_by_its_own_share),
		cmocka_unit_test(scaling_days_of_counts_does_not_overflow),
		cmocka_unit_test(a_group_that_never_ran_counted_zero),
		cmocka_unit_test(shares_and_events_that_had_no_turn_are_shown),
		cmocka_unit_test(names_have_the_numbers_of_the_kernel_interface),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
