#include "diagnose/signature/signature.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "diagnose/signature/parts.h"
#include "model/signals.h"

#define METHOD "v2"
#define RECURSION_REPEATS 3

/* With no names, nothing shows where a logger's frames end, or those that start a Rust panic. */
#define NAMELESS_FRAMES_OF_ABORT 8
#define NAMELESS_FRAMES_OF_PANIC 20
#define MAX_KEYS 64
/* This many frames with other names may lie between two of a logger's. */
#define MAX_REPORTER_GAP 2

#define REPORTING_WORDS                                                                            \
	"log logger logging fatal fatalf abort panic panicf assert assertion fail failed failure " \
	"die check must throw raise terminate error bug crash unreachable"
#define ENDLESS_RECURSION "RecursionError *StackOverflowError SystemStackError"
#define INTERPRETERS "python* ruby* perl* php* node nodejs java sh bash dash tclsh* lua*"

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool signature_add_recurring(uint64_t *hash, string_vec *texts)
{
	bool found = false;
	size_t run = 0;

	vec_sort(texts, by_text);
	vec_for_each(text, texts) {
		run = text > texts->items && streq(text[-1], *text) ? run + 1 : 1;
		if (run == RECURSION_REPEATS) {
			*hash = signature_add(*hash, *text);
			found = true;
		}
	}
	return found;
}

/* For an interpreter, its first argument that is not an option is the real program. */
static uint64_t add_program(uint64_t hash, const struct snapshot *snapshot, struct arena *arena)
{
	const char *name = plain_file_name(snapshot->exe, arena);

	hash = signature_add(hash, name);
	for (size_t i = 1; matches_any(name, INTERPRETERS) && i < snapshot->argv.count; i++)
		if (snapshot->argv.items[i][0] != '-')
			return signature_add(hash, plain_file_name(snapshot->argv.items[i], arena));
	return hash;
}

/* Whether one of the words of a name, in snake_case or CamelCase, is about reporting an error. */
static bool sounds_like_reporter(const struct frame_key *key)
{
	char word[16];
	size_t length = 0;

	for (const char *at = key->text; key->kind == KEY_NAMED; at++) {
		bool letter = isalpha((unsigned char)*at);

		if (!letter ||
		    (length && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))) {
			word[length] = '\0';
			if (matches_any(word, REPORTING_WORDS))
				return true;
			length = 0;
		}
		if (!*at)
			break;
		if (letter && length < sizeof(word) - 1)
			word[length++] = (char)tolower((unsigned char)*at);
	}
	return false;
}

/*
 * A program's own logger is in no list. So the top frames whose names sound like one's do not count
 * towards the three. They are still hashed, so a name that only sounds like one merges no bugs.
 */
static size_t count_reporters(const frame_key_vec *keys)
{
	size_t count = 0;

	for (size_t i = 0; i < keys->count && i <= count + MAX_REPORTER_GAP; i++)
		if (sounds_like_reporter(&keys->items[i]))
			count = i + 1;
	return count;
}

/* Shape::Shape or Shape::~Shape */
static bool is_constructor_or_destructor(const char *function)
{
	const char *colon = strrchr(function, ':'), *name, *type;

	if (!colon)
		return false;
	name = colon + 1 + (colon[1] == '~');
	for (type = MAX(colon - 1, function); type > function && type[-1] != ':';)
		type--;
	return starts_with(type, name) && strspn(type + strlen(name), ":<");
}

/* Among callers, these are the likeliest to be inlined in one build and not in the next. */
static void drop_constructors(frame_key_vec *keys)
{
	for (size_t i = count_reporters(keys) + 1; i < keys->count;) {
		if (keys->items[i].kind == KEY_NAMED &&
		    is_constructor_or_destructor(keys->items[i].text))
			vec_erase(keys, i, 1);
		else
			i++;
	}
}

static bool is_script(const struct frame_key *key)
{
	return key->kind == KEY_SCRIPT || key->kind == KEY_LIBRARY_SCRIPT;
}

/* How many of the first keys, which are native, the signature takes. */
static size_t native_depth(enum cause_kind kind, const frame_key_vec *keys)
{
	bool gave_up = kind == CAUSE_ABORT || kind == CAUSE_PANIC || kind == CAUSE_FAILED_EXIT ||
		       kind == CAUSE_UNCAUGHT_EXCEPTION;
	size_t wanted = kind == CAUSE_STACK_SMASHING ? 1 : SIGNATURE_FRAMES, depth = 0;

	if (gave_up)
		wanted += count_reporters(keys);
	if (gave_up && keys->count && keys->items[0].kind == KEY_NAMELESS)
		wanted = MAX(wanted, kind == CAUSE_PANIC ? NAMELESS_FRAMES_OF_PANIC
							 : NAMELESS_FRAMES_OF_ABORT);
	while (depth < MIN(wanted, keys->count) && !is_script(&keys->items[depth]))
		depth++;
	return depth;
}

/* The innermost, which may be a library's, and then the user's own. Returns how many are those. */
static size_t add_script_frames(uint64_t *hash, const frame_key_vec *keys, size_t wanted)
{
	size_t own = 0, all = 0;

	vec_for_each(key, keys) {
		if (!is_script(key) || own == wanted)
			continue;
		if (!all++ || key->kind == KEY_SCRIPT)
			*hash = signature_add(*hash, key->text);
		own += key->kind == KEY_SCRIPT;
	}
	/* An installed program is all in library folders. */
	all = 0;
	vec_for_each(key, keys)
		if (!own && is_script(key) && all++ < wanted)
			*hash = signature_add(*hash, key->text);
	return own;
}

static uint64_t add_top_frames(uint64_t hash, const struct report *report, enum cause_kind kind,
			       const frame_key_vec *keys, struct arena *arena)
{
	size_t depth = native_depth(kind, keys), own;

	for (size_t i = 0; i < depth; i++)
		hash = signature_add(hash, keys->items[i].text);
	own = add_script_frames(&hash, keys, SIGNATURE_FRAMES - MIN(depth, SIGNATURE_FRAMES - 1));
	/* A library's bug is one bug in all programs, but every program has its own parse(). */
	if (depth && keys->items[depth - 1].module)
		return signature_add(hash, keys->items[depth - 1].module);
	return own ? hash : add_program(hash, report->snapshot, arena);
}

static bool add_recursion(uint64_t *hash, const frame_key_vec *keys)
{
	AUTO_VEC string_vec texts = {};
	const char *module = NULL;

	vec_for_each(key, keys) {
		vec_push(&texts, key->text);
		module = key->module;
	}
	if (!signature_add_recurring(hash, &texts))
		return false;
	/* That of a frame in the cycle, or under it. */
	*hash = signature_add(*hash, module);
	return true;
}

/* Kinds that one bug may have by chance, or by what could be read, count as one. */
static enum cause_kind broad_kind(const struct cause *cause)
{
	switch (cause->kind) {
	case CAUSE_TEXT_AS_POINTER:
	case CAUSE_POISONED_POINTER:
	case CAUSE_WILD_JUMP:
	case CAUSE_USE_AFTER_UNMAP:
		return CAUSE_WILD_POINTER;
	case CAUSE_TRAP:
		return CAUSE_ABORT;
	case CAUSE_ASSERTION:
		return cause->subject ? CAUSE_ASSERTION : CAUSE_ABORT;
	default:
		return cause->kind;
	}
}

static uint64_t hash_report(const struct report *report, const struct address_space *space,
			    struct arena *arena)
{
	const struct cause *cause = &report->cause;
	enum cause_kind kind = broad_kind(cause);
	bool recursed =
		kind == CAUSE_STACK_OVERFLOW || matches_any(cause->subject, ENDLESS_RECURSION);
	uint64_t hash = signature_add(HASH_SEED, cause_kind_name(kind));
	AUTO_VEC frame_key_vec keys = {};

	/* Where these strike is chance, and so is which thread of a deadlock is reported. */
	if (kind == CAUSE_OUT_OF_MEMORY)
		return add_program(hash, report->snapshot, arena);
	hash = signature_add(hash, cause->subject);
	if (kind == CAUSE_DEADLOCK)
		return add_program(hash, report->snapshot, arena);
	if (kind == CAUSE_KILLED || kind == CAUSE_OOM_KILL)
		return add_program(signature_add(hash, signal_name(report->fault.signal).text),
				   report->snapshot, arena);
	if (kind == CAUSE_LIBRARY_OVERWRITTEN)
		return hash;
	if (kind == CAUSE_FAILED_EXIT)
		hash = add_program(hash, report->snapshot, arena);
	frame_keys_list(&report->backtrace, space, recursed ? RECURSION_WINDOW : MAX_KEYS, arena,
			&keys);
	if (recursed && add_recursion(&hash, &keys))
		return hash;
	drop_constructors(&keys);
	return add_top_frames(hash, report, kind, &keys, arena);
}

void signature_set(struct report *report, const struct address_space *space)
{
	AUTO_ARENA scratch = {};

	report->signature = arena_printf(&report->arena, METHOD "-%016" PRIx64,
					 hash_report(report, space, &scratch));
}

void signature_set_former(struct report *report)
{
	const char *former = signature_version_1(report, &report->arena);

	if (former)
		vec_push(&report->former_signatures, former);
}
