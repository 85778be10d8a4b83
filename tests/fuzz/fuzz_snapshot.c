/*
 * A saved crash, past its header and checksum, through analysis to every kind of output. No file
 * that it names is opened, so its code is what it holds in memory.
 */
#include "diagnose/analyse.h"
#include "fuzz.h"
#include "model/records_json.h"
#include "render/crash_text.h"
#include "render/crashes_html.h"
#include "render/stacks_text.h"
#include "store/core_file.h"
#include "store/crash_codec.h"

#define VERSION_OFFSET 8
#define FILE_HEADER_SIZE 24

static void require_lines_of_text(const struct strbuf *text)
{
	for (size_t at = 0, length; at < text->size; at += length) {
		uint32_t c = (uint8_t)text->data[at];

		length = c < 0x80 ? 1 : utf8_decode(text->data + at, text->size - at, &c);
		require(length &&
			(c == '\n' || (c >= ' ' && c <= '~') || !is_control_character(c)));
	}
}

/* Each kind takes a good part of a run, so the bytes of the header choose one. */
static void render(const struct report *report, size_t choice)
{
	struct page page = { .verbose = choice % 5 == 1 };
	struct strbuf *out = &page.text;

	switch (choice % 5) {
	case 2:
		report_to_json(out, report);
		require(memchr(out->data, '\n', out->size) == out->data + out->size - 1);
		break;
	case 3:
		crashes_html_report(out, report, true, true);
		break;
	case 4:
		core_file_build(report, out);
		out->size = 0;
		break;
	default:
		(report->snapshot->trigger == TRIGGER_LIVE ? stacks_text : crash_text)(&page,
										       report);
	}
	require_lines_of_text(out);
	strbuf_deinit(out);
}

static void require_readable_again(const struct report *report)
{
	CLEANUP(snapshot_deinit) struct snapshot snapshot = {};
	CLEANUP(report_deinit) struct report again = {};
	AUTO_STRBUF bytes = {};

	crash_encode(report, &bytes);
	require(crash_decode(CRASH_FILE_VERSION, bytes.data, bytes.size, &snapshot, &again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(snapshot_deinit) struct snapshot snapshot = {};
	CLEANUP(report_deinit) struct report saved = {};
	CLEANUP(report_deinit) struct report fresh = {};
	AUTO_FREE struct module **none = NULL;
	size_t choice = 0;

	if (size < FILE_HEADER_SIZE || !crash_decode(data[VERSION_OFFSET], data + FILE_HEADER_SIZE,
						     size - FILE_HEADER_SIZE, &snapshot, &saved))
		return 0;
	for (size_t i = 0; i < FILE_HEADER_SIZE; i++)
		choice += data[i];
	none = must_calloc(snapshot.files.count, sizeof(*none));
	analyse_improve_names(&(struct crash_files){ none }, &saved);
	render(&saved, choice);
	if (analyse_crash(&snapshot, &(struct crash_files){ none }, &fresh)) {
		render(&fresh, choice / 5);
		require_readable_again(&fresh);
	}
	return 0;
}
