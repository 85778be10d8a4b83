/* Joins a crash to the probe events that had to do with its bad pointer. */
#include "diagnose/rules/rules.h"

#define MAX_RELATED 3
#define LOWEST_OBJECT 65536
#define BLOCK_ALIGNMENT 16ULL
#define UNUSED_SIZE_BIT 8
#define MAX_BLOCK_SIZE 4096

/*
 * Whether the heap block at an address has the bad pointer in it now. glibc's size word, just
 * before the block, keeps the search out of its neighbours.
 */
static bool block_holds_pointer(const struct scene *s, uint64_t block)
{
	uint64_t size, word;

	if (s->pointer < LOWEST_OBJECT || block % BLOCK_ALIGNMENT ||
	    !memory_word(s->space->memory, block - sizeof(size), &size) || size & UNUSED_SIZE_BIT ||
	    size > MAX_BLOCK_SIZE)
		return false;
	size &= -BLOCK_ALIGNMENT;
	for (uint64_t at = 0;
	     at + sizeof(size) < size && memory_word(s->space->memory, block + at, &word);
	     at += sizeof(word))
		if (word == s->pointer)
			return true;
	return false;
}

/* How an event's argument bears on the crash, as the start of a sentence; or NULL. */
static const char *relation(const struct scene *s, const struct probe_arg *arg)
{
	const char *text = s->report->cause.text;

	if (!arg->known && arg->type != VALUE_STRING)
		return NULL;
	if (text && arg->text && memmem(arg->text, arg->size, text, strlen(text)))
		return arena_printf(s->arena, "Text containing %s", phrase_quote(s, text));
	if (s->bad_access && arg->bits >= LOWEST_OBJECT) {
		if (arg->bits == s->pointer || arg->bits == s->address)
			return arena_printf(s->arena, "0x%" PRIx64, arg->bits);
		if (arg->bits == s->trace.holder ||
		    (!s->trace.holder && arg->type != VALUE_STRING &&
		     block_holds_pointer(s, arg->bits)))
			return arena_printf(s->arena, "0x%" PRIx64 " (its holder)", arg->bits);
	}
	return NULL;
}

void remark_related_events(struct scene *s)
{
	struct report *report = s->report;

	for (size_t i = report->timeline.count; i-- && report->cause.related.count < MAX_RELATED;) {
		const struct event *event = &report->timeline.items[i];
		const char *what = NULL;

		for (size_t arg = 0; arg < event->arg_count && !what; arg++)
			what = relation(s, &event->args[arg]);
		if (!what)
			continue;
		cite(s, "%s was passed to %s:%s %s earlier, by thread %s", what, event->provider,
		     event->name, phrase_duration(s, s->fault->time - event->time), event->comm);
		vec_push(&report->cause.related, i);
	}
	for (size_t i = 0, j = report->cause.related.count; i + 1 < j; i++, j--) {
		uint32_t *related = report->cause.related.items, newer = related[i];

		related[i] = related[j - 1];
		related[j - 1] = newer;
	}
}
