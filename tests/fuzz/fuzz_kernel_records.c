/*
 * The kernel side's records, through a watch and through the history of code that a profile keeps.
 * The input is a run of: a byte for the type, one for the process, two for the size, and the rest
 * of the record after its header. It needs root, for a tracer whose table stays empty.
 */
#include "base/cursor.h"
#include "base/text.h"
#include "fuzz.h"
#include "target/process_history.h"
#include "watch/state.h"

/* Above any real pid, so that nothing of this machine is looked at. */
#define FIRST_PID (1U << 30)
#define RECORD_PREFIX 8

static struct tracer *tracer;
static uint64_t consumed, produced[FT_STREAMS];

static void fill_ring(enum ft_stream stream, const uint8_t *bytes, size_t size)
{
	produced[stream] = size + -size % RECORD_PREFIX;
	*tracer_ring(tracer, stream) = (struct ring){ .fd = -1,
						      .size = 1 << 20,
						      .consumer = &consumed,
						      .producer = &produced[stream],
						      .window = bytes,
						      .window_end = UINT64_MAX };
}

static void create_tracer(void)
{
	struct error error;

	require(!tracer_create(&(struct tracer_options){ .no_crashes = true }, &tracer, &error));
	for (enum ft_stream stream = 0; stream < FT_STREAMS; stream++)
		fill_ring(stream, (const uint8_t *)"", 0);
}

static void add_site(struct usdt_registry *registry)
{
	static struct usdt_probe probe = { 0, "test", "fire", "test:fire" };
	static struct usdt_site site = {
		1,
		&probe,
		.arguments = { .kernel.arg_count = 3, .types = { VALUE_STRING, 0, VALUE_STRING } },
	};

	registry->sites[site.id] = &site;
	registry->site_count = site.id;
}

/* Each record has a block of its own size, so that a read past its end is caught. */
static void deliver(struct watch *s, struct processes *history, const struct ft_header *header,
		    const void *body, size_t body_size)
{
	uint64_t size = sizeof(*header) + body_size;
	AUTO_FREE uint8_t *bytes = must_calloc(1, RECORD_PREFIX + size);
	enum ft_stream stream = header->type == FT_PROBE ? FT_STREAM_PROBES
				: header->type >= FT_DEATH && header->type < FT_CODE_FILE
					? FT_STREAM_CRASHES
					: FT_STREAM_LIFECYCLE;

	memcpy(bytes, &size, RECORD_PREFIX);
	memcpy(bytes + RECORD_PREFIX, header, sizeof(*header));
	memcpy(bytes + RECORD_PREFIX + sizeof(*header), body, body_size);
	fill_ring(stream, bytes, RECORD_PREFIX + size);
	require(stream_advance(s, header->time) == STREAM_CAUGHT_UP);
	if (stream == FT_STREAM_LIFECYCLE) {
		fill_ring(stream, bytes, RECORD_PREFIX + size);
		process_history_follow(history);
	}
	fill_ring(stream, (const uint8_t *)"", 0);
}

static void require_plain_text(const struct strbuf *text)
{
	require(text_is_printable(text->data, text->size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct watch_options options = { .history_size = 8 };
	struct watch s = { &options, .target.command.channel = -1, .tracing.search.offline = true };
	struct cursor input = cursor_over(data, size);
	struct processes history;

	if (!tracer)
		create_tracer();
	s.tracing.tracer = tracer;
	s.tracing.cache = file_cache_create(tracer, &s.tracing.search);
	s.tracing.processes = (struct processes){ tracer, s.tracing.cache, options.history_size };
	s.output.json = size % 2;
	usdt_registry_init(&s.registry, tracer);
	add_site(&s.registry);
	history = (struct processes){ tracer, s.tracing.cache, .keeps_past = true };

	for (uint64_t time = 1; input.left >= 4; time++) {
		struct ft_header header = { time, cursor_uint(&input, 1), .comm = "fuzz" };
		size_t who = cursor_uint(&input, 1), wanted = cursor_uint(&input, 2);
		size_t length = MIN(wanted, input.left);

		header.pid = FIRST_PID + who % 2;
		header.tid = FIRST_PID + who % 8;
		deliver(&s, &history, &header, cursor_take(&input, length), length);
	}
	if (!s.output.json)
		require_plain_text(&s.output.page.text);
	processes_deinit(&history);
	s.tracing.tracer = NULL;
	watch_deinit(&s);
	return 0;
}
