#include "diagnose/bad_value.h"
#include "elf/symtab.h"
#include "model/report.h"
#include "store/crash_codec.h"
#include "unit.h"

static void memory_reads_back_overlapping_parts_in_any_order(void **state)
{
	uint64_t seed = 4;
	uint8_t truth[256];

	array_for_each(byte, truth)
		*byte = next_random(&seed);
	for (int round = 0; round < 200; round++) {
		CLEANUP(memory_deinit) struct memory memory = {};
		bool copied[sizeof(truth) + 1] = {};

		for (int part = 0; part < 8; part++) {
			size_t start = next_random(&seed) % 200, size = next_random(&seed) % 56;

			memory_add(&memory, 0x1000 + start, truth + start, size);
			memset(copied + start, true, size);
		}
		memory_finish(&memory);
		for (size_t at = 0; at < sizeof(truth); at++) {
			const uint8_t *bytes;
			size_t size = memory_view(&memory, 0x1000 + at, &bytes);

			assert_int_equal(size, strlen((const char *)copied + at));
			if (size)
				assert_memory_equal(bytes, truth + at, size);
		}
	}
}

static void a_name_comes_only_from_a_symbol_that_contains_the_address(void **state)
{
	CLEANUP(symtab_deinit) struct symtab table = {};

	vec_push(&table.symbols, { 0x100, 0x100, "outer" });
	vec_push(&table.symbols, { 0x120, 0x10, "__inner_alias" });
	vec_push(&table.symbols, { 0x120, 0x10, "inner" });
	vec_push(&table.symbols, { 0x300, 0, "label" });
	symtab_finish(&table);
	assert_string_equal(symtab_at(&table, 0x12f)->name, "inner");
	assert_string_equal(symtab_at(&table, 0x130)->name, "outer");
	assert_null(symtab_at(&table, 0xff));
	assert_null(symtab_at(&table, 0x200));
	assert_null(symtab_at(&table, 0x300));
}

static void ordinary_addresses_are_neither_poison_nor_certainly_text(void **state)
{
	uint64_t seed = 5;

	for (int i = 0; i < 100000; i++) {
		uint64_t address = 0x550000000000 + (next_random(&seed) << 6) % 0x2b0000000000;
		struct value_text text;

		assert_null(value_poison(address));
		assert_false(value_as_text(address, &text) && text.certain);
	}
}

static void text_survives_an_offset_in_its_first_character(void **state)
{
	struct value_text text;

	assert_true(value_as_text(0x3031406576616c73 + 0x70, &text));
	assert_string_equal(text.text, "lave@10");
}

static void long_names_lose_only_their_template_arguments(void **state)
{
	static const char *const cases[][2] = {
		{ "std::map<int, std::pair<a, b> >::find", "std::map<...>::find" },
		{ "a<b>::operator<", "a<...>::operator<" },
		{ "a<b>::operator->", "a<...>::operator->" },
		{ "<m::Cell<u8> as m::Read>::read", "<m::Cell<...> as m::Read>::read" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_STRBUF out = {};

		function_abbreviate(&out, cases[i][0], 0);
		assert_string_equal(strbuf_string(&out), cases[i][1]);
	}
}

static void archive_reads_what_it_wrote_and_refuses_less(void **state)
{
	static const uint64_t numbers[] = { 0, 127, 128, 1ULL << 63, UINT64_MAX };
	AUTO_STRBUF bytes = {};
	struct archive archive = { .out = &bytes };

	array_for_each(number, numbers)
		archive_number(&archive, *number, UINT64_MAX);
	for (size_t missing = 0; missing < 2; missing++) {
		archive = (struct archive){ .in = cursor_over(bytes.data, bytes.size - missing) };
		array_for_each(number, numbers) {
			uint64_t read = archive_number(&archive, 0, UINT64_MAX);

			assert_int_equal(read, archive.in.failed ? 0 : *number);
		}
		assert_int_equal(archive.in.failed, missing);
	}
}

static void a_frame_keeps_its_language_when_saved(void **state)
{
	CLEANUP(snapshot_deinit) struct snapshot snapshot = {}, snapshot_again = {};
	CLEANUP(report_deinit) struct report report = {}, again = {};
	AUTO_STRBUF bytes = {};

	snapshot =
		(struct snapshot){ .arch = arch_by_name("x86_64"), .page_size = 65536, .id = "" };
	report = (struct report){ .snapshot = &snapshot,
				  .signature = "",
				  .thread_name = "",
				  .cause = { .summary = "", .next_step = "" } };
	vec_push(&report.backtrace.frames, { .language = LANGUAGE_RUBY });
	vec_push(&report.backtrace.frames, { .withheld = true });
	crash_encode(&report, &bytes);
	assert_true(
		crash_decode(CRASH_FILE_VERSION, bytes.data, bytes.size, &snapshot_again, &again));
	assert_int_equal(snapshot_again.page_size, 65536);
	assert_int_equal(again.backtrace.frames.items[0].language, LANGUAGE_RUBY);
	assert_int_equal(again.backtrace.frames.items[1].language, LANGUAGE_NATIVE);
	assert_true(again.backtrace.frames.items[1].withheld);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_reads_back_overlapping_parts_in_any_order),
		cmocka_unit_test(a_name_comes_only_from_a_symbol_that_contains_the_address),
		cmocka_unit_test(ordinary_addresses_are_neither_poison_nor_certainly_text),
		cmocka_unit_test(text_survives_an_offset_in_its_first_character),
		cmocka_unit_test(long_names_lose_only_their_template_arguments),
		cmocka_unit_test(archive_reads_what_it_wrote_and_refuses_less),
		cmocka_unit_test(a_frame_keeps_its_language_when_saved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
