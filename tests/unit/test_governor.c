#include "base/clock.h"
#include "unit.h"
#include "usdt/governor.h"

#define MINUTE_MS 60000

/* Gives, for each of the rates, after how many milliseconds it was disarmed; or MINUTE_MS. */
static void run_for_a_minute(const uint64_t *rates, size_t count, int *armed_for)
{
	struct governor governor = {};

	for (size_t i = 0; i < count; i++)
		armed_for[i] = MINUTE_MS;
	for (int ms = 0; ms < MINUTE_MS; ms += GOVERNOR_INTERVAL_MS) {
		for (size_t i = 0; i < count; i++)
			if (armed_for[i] == MINUTE_MS)
				governor_charge(&governor, i, rates[i] * ms / 1000);
		governor_pay(&governor, (ms + 1) * NS_PER_MS);
		for (int id; (id = governor_choose(&governor)) >= 0;)
			armed_for[id] = ms;
	}
	governor_deinit(&governor);
}

static int alone_for(uint64_t rate)
{
	int ms;

	run_for_a_minute(&rate, 1, &ms);
	return ms;
}

static void probe_is_disarmed_sooner_the_more_it_costs(void **state)
{
	assert_int_equal(alone_for(4000), MINUTE_MS);
	assert_in_range(alone_for(5000), 4000, 4020);
	assert_in_range(alone_for(20000), 1000, 1020);
	assert_int_equal(alone_for(2000000), GOVERNOR_INTERVAL_MS);
}

static void bursts_that_are_paid_off_cost_nothing(void **state)
{
	struct governor governor = {};

	for (uint64_t ms = 1; ms < MINUTE_MS; ms += GOVERNOR_INTERVAL_MS) {
		governor_charge(&governor, 0, (ms + 5000) / 6000 * 19000);
		governor_pay(&governor, ms * NS_PER_MS);
		assert_int_equal(governor_choose(&governor), -1);
	}
	governor_deinit(&governor);
}

static void cheap_probe_outlives_a_flood_beside_it(void **state)
{
	int ms[3];

	run_for_a_minute((uint64_t[]){ 3000, 2000000, 500 }, 3, ms);
	assert_int_equal(ms[0], MINUTE_MS);
	assert_int_equal(ms[1], GOVERNOR_INTERVAL_MS);
	assert_int_equal(ms[2], MINUTE_MS);
}

static void probes_that_are_costly_only_together_go_until_the_rest_fit(void **state)
{
	uint64_t rates[40];
	int ms[ARRAY_SIZE(rates)], left = 0;

	array_for_each(rate, rates)
		*rate = 900;
	run_for_a_minute(rates, ARRAY_SIZE(rates), ms);
	array_for_each(time, ms)
		left += *time == MINUTE_MS;
	assert_int_equal(left, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(probe_is_disarmed_sooner_the_more_it_costs),
		cmocka_unit_test(bursts_that_are_paid_off_cost_nothing),
		cmocka_unit_test(cheap_probe_outlives_a_flood_beside_it),
		cmocka_unit_test(probes_that_are_costly_only_together_go_until_the_rest_fit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
