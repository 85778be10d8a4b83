/*
 * pprof's profile.proto, gzipped. A repeated field may be spread over the message, so each string,
 * mapping, function and location is written when it is first needed.
 */
#include <zlib.h>

#include "base/clock.h"
#include "profile/call_tree.h"
#include "profile/formats.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_CHUNK (64 << 10)

enum {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2
};

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
};

enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};

struct writer {
	struct strbuf out;
	struct map strings, mappings, functions, locations; /* each to its number, from 1 */
};

static void put_varint(struct strbuf *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		strbuf_putc(out, (char)(value | 0x80));
	strbuf_putc(out, (char)value);
}

static void put_number(struct strbuf *out, unsigned int field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_NUMBER);
	put_varint(out, value);
}

static void put_bytes(struct strbuf *out, unsigned int field, const struct strbuf *bytes)
{
	put_varint(out, field << 3 | WIRE_BYTES);
	put_varint(out, bytes->size);
	strbuf_put(out, bytes->data, bytes->size);
}

/* A message whose fields are all numbers, given in the order of their tags from 1. */
static void put_numbers(struct strbuf *out, unsigned int field, const uint64_t *values,
			size_t count)
{
	AUTO_STRBUF message = {};

	for (size_t i = 0; i < count; i++)
		if (values[i])
			put_number(&message, i + 1, values[i]);
	put_bytes(out, field, &message);
}

#define PUT_MESSAGE(out, field, ...)                                 \
	do {                                                         \
		const uint64_t values[] = { __VA_ARGS__ };           \
		put_numbers(out, field, values, ARRAY_SIZE(values)); \
	} while (0)

/* Gives a key its number, and says whether it had none before. */
static bool number_anew(struct map *map, const void *key, size_t size, uint64_t *number)
{
	*number = (uintptr_t)map_get(map, key, size);
	if (*number)
		return false;
	*number = map->count + 1;
	map_put(map, key, size, (void *)(uintptr_t)*number);
	return true;
}

/* A string has to be UTF-8, and pprof prints it as it is. */
static uint64_t string_index(struct writer *w, const char *text)
{
	AUTO_STRBUF escaped = {};
	uint64_t number;

	text = text ?: "";
	if (number_anew(&w->strings, text, strlen(text), &number)) {
		text_escape_string(&escaped, text);
		put_bytes(&w->out, PROFILE_STRING, &escaped);
	}
	return number - 1;
}

static uint64_t mapping_id(struct writer *w, const struct code_module *module)
{
	uint64_t id = 0;

	/* The last four say that the names are here, so that pprof does not look for the file. */
	if (module && number_anew(&w->mappings, KEY(module), &id))
		PUT_MESSAGE(&w->out, PROFILE_MAPPING, id, module->start, module->end,
			    module->offset, string_index(w, module->path),
			    string_index(w, module->build_id), true, true, true, true);
	return id;
}

static uint64_t function_id(struct writer *w, const struct place *place, size_t index)
{
	AUTO_STRBUF name = {};
	uint64_t key[2], id;

	place_label(&name, place, index);
	key[0] = string_index(w, strbuf_string(&name));
	key[1] = string_index(w, place->frames[index].file);
	if (number_anew(&w->functions, KEY(key), &id))
		PUT_MESSAGE(&w->out, PROFILE_FUNCTION, id, key[0], 0, key[1]);
	return id;
}

static uint64_t location_id(struct writer *w, const struct place *place)
{
	AUTO_STRBUF message = {};
	uint64_t id;

	if (!number_anew(&w->locations, KEY(place), &id))
		return id;
	put_number(&message, LOCATION_ID, id);
	put_number(&message, LOCATION_MAPPING, mapping_id(w, place->module));
	put_number(&message, LOCATION_ADDRESS,
		   place->address - place->return_address +
			   (place->module ? place->module->bias : 0));
	for (size_t i = 0; i < place->count; i++)
		PUT_MESSAGE(&message, LOCATION_LINE, function_id(w, place, i),
			    place->frames[i].line);
	put_bytes(&w->out, PROFILE_LOCATION, &message);
	return id;
}

static void put_sample(struct writer *w, struct counted_stack counted, uint64_t period)
{
	AUTO_STRBUF message = {};
	AUTO_STRBUF packed = {};

	for (size_t i = 0; i < counted.depth; i++)
		put_varint(&packed, location_id(w, counted.stack->places[i]));
	put_bytes(&message, SAMPLE_LOCATIONS, &packed);
	put_number(&message, SAMPLE_VALUES, counted.count);
	put_number(&message, SAMPLE_VALUES, counted.count * period);
	PUT_MESSAGE(&message, SAMPLE_LABEL, string_index(w, "thread"),
		    string_index(w, counted.stack->thread));
	put_bytes(&w->out, PROFILE_SAMPLE, &message);
}

/* pprof takes the first mapping for the program's. We give it the one in the commonest stack. */
static void put_main_mapping(struct writer *w, const struct profile *profile)
{
	const struct code_module *program = NULL;
	uint64_t most = 0;

	map_for_each(entry, &profile->stacks) {
		struct counted_stack counted = profile_stack_of(entry);

		for (size_t i = counted.depth; counted.count > most && i--;) {
			if (place_kind(counted.stack->places[i]) == FUNCTION_PROGRAM) {
				program = counted.stack->places[i]->module;
				most = counted.count;
			}
		}
	}
	mapping_id(w, program);
}

static void put_header(struct writer *w, const struct profile *profile, uint64_t period)
{
	const char *clock = profile->wall ? "wall" : "cpu";
	AUTO_VEC string_vec comments = {};
	AUTO_STRBUF summary = {};
	AUTO_ARENA arena = {};

	string_index(w, "");
	PUT_MESSAGE(&w->out, PROFILE_SAMPLE_TYPE, string_index(w, "samples"),
		    string_index(w, "count"));
	PUT_MESSAGE(&w->out, PROFILE_SAMPLE_TYPE, string_index(w, clock),
		    string_index(w, "nanoseconds"));
	PUT_MESSAGE(&w->out, PROFILE_PERIOD_TYPE, string_index(w, clock),
		    string_index(w, "nanoseconds"));
	put_number(&w->out, PROFILE_PERIOD, period);
	put_number(&w->out, PROFILE_TIME, profile->start_time);
	put_number(&w->out, PROFILE_DURATION, profile->duration);
	strbuf_printf(&summary, "%s: ", profile->target);
	profile_summary(profile, &summary);
	vec_push(&comments, strbuf_string(&summary));
	profile_notes(profile, &arena, &comments);
	vec_for_each(comment, &comments)
		put_number(&w->out, PROFILE_COMMENT, string_index(w, *comment));
}

/* zlib fails only for lack of memory, where our own allocators abort too. */
static void gzip(struct strbuf *out, const struct strbuf *bytes)
{
	z_stream stream = { .next_in = (Bytef *)bytes->data };
	int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
				  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);

	while (result == Z_OK) {
		size_t left = bytes->size - stream.total_in;

		stream.avail_in = MIN(left, GZIP_CHUNK);
		stream.next_out = (Bytef *)strbuf_reserve(out, GZIP_CHUNK);
		stream.avail_out = GZIP_CHUNK;
		result = deflate(&stream, left <= GZIP_CHUNK ? Z_FINISH : Z_NO_FLUSH);
		out->size += GZIP_CHUNK - stream.avail_out;
	}
	if (result != Z_STREAM_END)
		abort();
	deflateEnd(&stream);
}

void profile_write_pprof(struct page *page, const struct profile *profile)
{
	uint64_t period = NS_PER_SECOND / profile->frequency;
	struct writer w = {};

	put_header(&w, profile, period);
	put_main_mapping(&w, profile);
	map_for_each(entry, &profile->stacks)
		put_sample(&w, profile_stack_of(entry), period);
	gzip(&page->text, &w.out);
	strbuf_deinit(&w.out);
	map_deinit(&w.strings);
	map_deinit(&w.mappings);
	map_deinit(&w.functions);
	map_deinit(&w.locations);
}
