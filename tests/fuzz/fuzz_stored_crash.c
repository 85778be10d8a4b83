/*
 * A crash on its way through the daemon and the fleet. An input that begins with { is a report in
 * the fleet's table. Any other is the worker's answer, which goes on to become such a report.
 */
#include "daemon/metrics.h"
#include "fleet/report_parser.h"
#include "fleet/table.h"
#include "fuzz.h"
#include "model/excerpt.h"
#include "model/records_json.h"
#include "render/crash_tables.h"
#include "render/crashes_html.h"
#include "store/crash_codec.h"

#define MAX_BRIEF_SIZE (16 << 10)

static bool show_record(const char *json, size_t size)
{
	CLEANUP(stored_crash_deinit) struct stored_crash crash = {};
	struct report_parser *parser;
	struct page page = {};
	struct error error;
	bool parsed;

	require(!report_parser_create(&parser, &error));
	parsed = report_parse(parser, json, size, &crash);
	free(parser);
	if (!parsed)
		return false;
	stored_crash_finish(&crash);
	crash_line(&page, &crash.report, true);
	crashes_html_report(&page.text, &crash.report, true, true);
	report_to_json(&page.text, &crash.report);
	require(!strpbrk(strbuf_string(&page.text), "\a\033"));
	strbuf_deinit(&page.text);
	return true;
}

static void file(const struct report *report)
{
	struct store_entry *entry = store_entry_create(report, "boot");
	struct metrics metrics;

	require(entry->brief.size <= MAX_BRIEF_SIZE);
	metrics_init(&metrics);
	metrics_count_crash(&metrics, entry);
	metrics_deinit(&metrics);
	store_entry_destroy(entry);
}

static void take_answer(unsigned int version, const uint8_t *data, size_t size)
{
	CLEANUP(stored_crash_deinit) struct stored_crash crash = {};
	CLEANUP(stored_crash_deinit) struct stored_crash duplicate = {};
	AUTO_STRBUF record = {};
	AUTO_STRBUF row = {};

	if (!crash_decode(version, data, size, &crash.snapshot, &crash.report))
		return;
	file(&crash.report);
	excerpt_duplicate(&crash.report, &duplicate);
	file(&duplicate.report);
	fleet_table_row(&row, &crash, size % (EXCERPT_ALL + 1));
	require(strchr(strbuf_string(&row), '\n') == row.data + row.size - 1);
	report_to_json(&record, &crash.report);
	require(show_record(record.data, record.size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size && data[0] == '{')
		show_record((const char *)data, size);
	else
		for (unsigned int version = 1; version <= CRASH_FILE_VERSION; version++)
			take_answer(version, data, size);
	return 0;
}
