/*
 * The decoders of interpreters' frames, on a heap that is corrupt. At the start, build/faulttrace
 * saves a real crash of each runtime, which takes root. An input is then a list of damages to the
 * words that the decoder read in one of those. So a runtime needs only its line here, and no seed.
 */
#include "base/text.h"
#include "saved_crash.h"
#include "stack/scripts.h"

/* Each dies with frames of its own. They run at the top of the checkout. */
static const char *const commands[] = {
	"/usr/bin/python3 tests/targets/python/shop.py fault",
	("/usr/lib/jvm/default-java/bin/java -Xbatch -XX:+SuppressFatalErrorMessage "
	 "'-XX:CompileCommand=dontinline,*Poke.poke' tests/targets/java/Poke.java"),
	"/usr/bin/ruby -e 'def a = [1].each { Process.kill(:SEGV, $$); sleep }; a'",
	"env ORACLE=/dev/null /usr/bin/php tests/targets/php/shop.php callback",
	"env ORACLE=/dev/null /usr/bin/perl tests/targets/perl/shop.pl callback",
	"/usr/bin/node --allow-natives-syntax tests/targets/node/tiers.js",
};

#define MAX_FRAMES 512
#define MAX_DAMAGES 16

enum harm {
	HARM_SET,
	HARM_FLIP_BIT,
	HARM_ADD_LITTLE,
	HARM_COPY_WORD, /* which makes loops, and gives an object another's type */
	HARM_LEAVE_OUT,
	HARMS,
};

struct damage {
	uint8_t harm;
	uint16_t word;
	uint64_t value;
} __attribute__((packed));

struct sample {
	struct saved_sample crash;
	struct layout layout;
	VEC(uint64_t) words; /* the addresses that are read while nothing is damaged */
};

/* What a reader reads from. */
struct source {
	struct sample *sample;
	struct map *seen; /* while the words are being listed */
	uint64_t left_out[MAX_DAMAGES];
};

static struct sample samples[ARRAY_SIZE(commands)];

static uint8_t *word_at(const struct sample *sample, uint64_t address)
{
	const uint8_t *bytes;

	return memory_view(&sample->crash.snapshot.memory, address, &bytes) >= sizeof(uint64_t)
		       ? (uint8_t *)bytes
		       : NULL;
}

static bool read_source(const void *context, uint64_t address, void *buffer, size_t size)
{
	const struct source *source = context;

	array_for_each(word, source->left_out)
		if (*word && *word - address < size)
			return false;
	for (uint64_t word = address; source->seen && word < address + size; word += sizeof(word)) {
		if (word_at(source->sample, word) && !map_get(source->seen, KEY(word))) {
			map_put(source->seen, KEY(word), source->sample);
			vec_push(&source->sample->words, word);
		}
	}
	return memory_read(&source->sample->crash.snapshot.memory, address, buffer, size);
}

/* Returns the number of frames. */
static size_t decode(const struct source *source)
{
	const struct sample *sample = source->sample;
	struct address_space space = { .layout = &sample->layout,
				       .memory = &sample->crash.snapshot.memory,
				       .arch = sample->crash.snapshot.arch };
	struct reader reader = reader_of_copy(space.memory, space.layout);
	CLEANUP(scripts_deinit) struct scripts scripts = {};
	CLEANUP(stack_deinit) struct stack stack = {};
	AUTO_ARENA arena = {};
	size_t last = 0;

	reader.read = read_source;
	reader.source = source;
	unwind(&space, &sample->crash.report.fault.regs, MAX_FRAMES, &stack);
	scripts_read(&scripts, reader, &stack, MAX_FRAMES, &arena);
	vec_for_each(frame, &scripts.frames) {
		require(frame->native >= last && frame->native <= stack.frames.count);
		require(strlen(frame->function ?: "") + strlen(frame->file ?: "") < 1 << 16);
		last = frame->native;
	}
	return scripts.frames.count;
}

static void prepare(struct sample *sample, const char *command)
{
	AUTO_MAP seen = {};

	saved_sample_make(&sample->crash, "--no-probes", command);
	vec_for_each(mapping, &sample->crash.snapshot.mappings) {
		const struct snapshot_file *file =
			snapshot_file_of(&sample->crash.snapshot, mapping);
		struct module **modules = sample->crash.found.files.modules;

		if (mapping->flags & FT_MAP_EXEC)
			vec_push(&sample->layout.ranges,
				 { .start = mapping->start,
				   .end = mapping->end,
				   .bias = mapping->bias,
				   .path = file ? file->path : NULL,
				   .module = file ? modules[mapping->file - 1] : NULL,
				   .generated = !file || file->not_elf });
	}
	require(decode(&(struct source){ .sample = sample, .seen = &seen }) > 0);
}

/* Returns the word's new value. */
static uint64_t harm(const struct sample *sample, const struct damage *damage, uint64_t word)
{
	switch (damage->harm % HARMS) {
	case HARM_SET:
		return damage->value;
	case HARM_FLIP_BIT:
		return word ^ 1ULL << damage->value % 64;
	case HARM_ADD_LITTLE:
		return word + (int8_t)damage->value;
	case HARM_COPY_WORD:
		memcpy(&word,
		       word_at(sample, sample->words.items[damage->value % sample->words.count]),
		       sizeof(word));
	}
	return word;
}

/* Makes each damage in turn, decodes, and mends them in reverse. */
static void decode_damaged(struct source *source, const struct damage *damages, size_t count)
{
	const struct sample *sample = source->sample;
	uint64_t address, sound, damaged;

	if (!count) {
		decode(source);
		return;
	}
	address = sample->words.items[damages->word % sample->words.count];
	if (damages->harm % HARMS == HARM_LEAVE_OUT)
		source->left_out[count - 1] = address;
	memcpy(&sound, word_at(sample, address), sizeof(sound));
	damaged = harm(sample, damages, sound);
	memcpy(word_at(sample, address), &damaged, sizeof(damaged));
	decode_damaged(source, damages + 1, count - 1);
	memcpy(word_at(sample, address), &sound, sizeof(sound));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		prepare(&samples[i], commands[i]);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size)
		decode_damaged(&(struct source){ .sample = &samples[*data % ARRAY_SIZE(samples)] },
			       (const struct damage *)(data + 1),
			       MIN((size - 1) / sizeof(struct damage), MAX_DAMAGES));
	return 0;
}
