#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "unit.h"

static void map_agrees_with_an_array(void **state)
{
	static char present[512];
	uint64_t seed = 1;
	AUTO_MAP map = {};
	size_t count = 0;

	for (int i = 0; i < 20000; i++) {
		uint32_t key = next_random(&seed) % sizeof(present);

		assert_ptr_equal(map_get(&map, KEY(key)), present[key] ? &present[key] : NULL);
		if (present[key])
			map_remove(&map, KEY(key));
		else
			map_put(&map, KEY(key), &present[key]);
		present[key] ^= 1;
		count += present[key] ? 1 : -1;
	}
	assert_int_equal(map.count, count);
	map_for_each(entry, &map) {
		map_remove(&map, entry->key, entry->key_size);
		count--;
	}
	assert_int_equal(count, 0);
}

static void vec_rank_counts_items_at_or_below_a_key(void **state)
{
	AUTO_VEC VEC(struct { uint64_t start; }) items = {};

	assert_int_equal(vec_rank(&items, start, 5), 0);
	for (uint64_t start = 10; start <= 30; start += 10)
		vec_push(&items, { start });
	assert_int_equal(vec_rank(&items, start, 9), 0);
	assert_int_equal(vec_rank(&items, start, 20), 2);
	assert_int_equal(vec_rank(&items, start, UINT64_MAX), 3);
}

static void any_bytes_become_printable_json_and_text(void **state)
{
	uint64_t seed = 2;

	for (int i = 0; i < 5000; i++) {
		AUTO_STRBUF out = {};
		char bytes[12];

		array_for_each(byte, bytes)
			*byte = (char)next_random(&seed);
		json_bytes(&out, NULL, bytes, sizeof(bytes));
		text_quote(&out, bytes, sizeof(bytes));
		assert_true(text_is_printable(out.data, out.size));
		assert_int_equal(strcspn(strbuf_string(&out), "\n\r\t"), out.size);
	}
}

static void overlong_and_surrogate_utf8_is_invalid(void **state)
{
	static const char *const invalid[] = { "\xc0\xaf",	   "\xe0\x80\xaf", "\xed\xa0\x80",
					       "\xf4\x90\x80\x80", "\xe2\x82",	   "\x80" };
	uint32_t code_point;

	array_for_each(text, invalid)
		assert_int_equal(utf8_decode(*text, strlen(*text), &code_point), 0);
	assert_int_equal(utf8_decode("\xf0\x9f\x98\x80", 4, &code_point), 4);
	assert_int_equal(code_point, 0x1f600);
}

static void json_numbers_that_a_double_cannot_hold_are_strings(void **state)
{
	AUTO_STRBUF out = {};

	json_int(&out, NULL, -(1LL << 53));
	json_int(&out, NULL, INT64_MIN);
	json_uint(&out, NULL, (1ULL << 53) + 1);
	json_float(&out, NULL, 0.1F, true);
	json_float(&out, NULL, 0.1 + 0.2, false);
	json_time(&out, NULL, 86400000000005);
	assert_string_equal(strbuf_string(&out),
			    "-9007199254740992,\"-9223372036854775808\",\"9007199254740993\",0.1,0."
			    "30000000000000004,\"1970-01-02T00:00:00.000000005Z\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(vec_rank_counts_items_at_or_below_a_key),
		cmocka_unit_test(any_bytes_become_printable_json_and_text),
		cmocka_unit_test(overlong_and_surrogate_utf8_is_invalid),
		cmocka_unit_test(json_numbers_that_a_double_cannot_hold_are_strings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
