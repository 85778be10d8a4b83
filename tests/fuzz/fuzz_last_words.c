/*
 * The readers of what a dying runtime printed, and of its exception's object. At the start,
 * build/faulttrace saves a real crash of each, which takes root. An input's first byte picks one.
 * The rest takes the place of its text, with a \1 at each fatal call; or, if the crash has no text,
 * damages its memory. Every input is also searched as a file for Rust's hook.
 */
#include "elf/rust_symbol.h"
#include "model/records_json.h"
#include "saved_crash.h"

#define SHOP "tests/targets/fatal/"
#define MARK '\1'
#define MAX_DAMAGES 16

static const struct {
	const char *options, *command;
} crashes[] = {
	['a'] = { "--no-probes", "/usr/bin/python3 " SHOP "shop.py throw" },
	['b'] = { "--no-probes", "/usr/bin/ruby " SHOP "shop.rb throw" },
	['c'] = { "--no-probes", "/usr/bin/node " SHOP "shop.js throw" },
	['d'] = { "--no-probes", "/usr/bin/php " SHOP "shop.php throw" },
	['e'] = { "--no-probes", "/usr/lib/jvm/default-java/bin/java " SHOP "Shop.java throw" },
	['f'] = { "--no-probes", "build/fuzz/shop throw" },
	['g'] = { "--no-probes", "/usr/bin/perl -MPOSIX -e 'warn; abort'" },
	['h'] = { "--no-output", "/usr/bin/python3 -c 'open(\"/none\")'" },
	['i'] = { "--no-output", "/usr/bin/php " SHOP "shop.php throw" },
};

#define FIRST 'a'
#define FIRST_WITHOUT_TEXT 'h'

struct damage {
	uint16_t region, offset;
	uint8_t bits;
} __attribute__((packed));

static struct saved_sample samples[ARRAY_SIZE(crashes)];

/* Returns whether it was a crash. */
static bool analyse(const struct saved_sample *sample, const struct snapshot *snapshot)
{
	CLEANUP(report_deinit) struct report report = {};
	AUTO_STRBUF json = {};

	if (!analyse_crash(snapshot, &sample->found.files, &report))
		return false;
	require(report.cause.summary && report.cause.next_step);
	report_to_json(&json, &report);
	require(memchr(json.data, '\n', json.size) == json.data + json.size - 1);
	return true;
}

static void analyse_with_text(const struct saved_sample *sample, const uint8_t *data, size_t size)
{
	struct snapshot snapshot = sample->snapshot;
	AUTO_STRBUF text = {};

	snapshot.calls.marks = (typeof(snapshot.calls.marks)){};
	for (size_t i = 0; i < size; i++) {
		if (data[i] == MARK)
			vec_push(&snapshot.calls.marks, text.size);
		else if (data[i])
			strbuf_putc(&text, (char)data[i]);
	}
	snapshot.output.text = snapshot.output.runs[RUN_AT_END].text = strbuf_string(&text);
	snapshot.calls.text = snapshot.calls.marks.count ? strbuf_string(&text) : NULL;
	analyse(sample, &snapshot);
	vec_free(&snapshot.calls.marks);
}

/* Doing it again mends them. */
static void flip_bits(struct memory *memory, const struct damage *damages, size_t count)
{
	for (const struct damage *damage = damages; damage < damages + count; damage++) {
		struct strbuf *bytes =
			&memory->regions.items[damage->region % memory->regions.count].bytes;

		((uint8_t *)bytes->data)[damage->offset % bytes->size] ^= damage->bits;
	}
}

static void analyse_damaged(struct saved_sample *sample, const uint8_t *data, size_t size)
{
	size_t count = MIN(size / sizeof(struct damage), MAX_DAMAGES);

	flip_bits(&sample->snapshot.calls.memory, (const struct damage *)data, count);
	analyse(sample, &sample->snapshot);
	flip_bits(&sample->snapshot.calls.memory, (const struct damage *)data, count);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	/* NOLINTNEXTLINE(cert-env33-c): the command is our own */
	require(!system("/usr/bin/rustc -o build/fuzz/shop " SHOP "shop.rs"));
	for (size_t i = FIRST; i < ARRAY_SIZE(crashes); i++) {
		saved_sample_make(&samples[i], crashes[i].options, crashes[i].command);
		/* Naming the other threads would take most of each run. */
		samples[i].snapshot.threads.count = 1;
		require(analyse(&samples[i], &samples[i].snapshot));
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = input_file(data, size);

	rust_symbol_find(fd, "rust_panic");
	if (!size || *data < FIRST || *data >= ARRAY_SIZE(crashes))
		return 0;
	if (*data < FIRST_WITHOUT_TEXT)
		analyse_with_text(&samples[*data], data + 1, size - 1);
	else
		analyse_damaged(&samples[*data], data + 1, size - 1);
	return 0;
}
