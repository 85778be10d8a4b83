/* Joins a crash to the probe events that had to do with its bad pointer. */
#include "diagnose/rules.h"

#define MAX_RELATED 4
#define LOWEST_OBJECT 65536

/* How an event's argument bears on the crash, as the start of a sentence; or NULL. */
static const char *relation(const struct scene *s, const struct probe_arg *arg)
{
	const char *text = s->report->cause.text;

	if (!arg->known && arg->type != VALUE_STRING)
		return NULL;
	if (s->misstep && arg->bits >= LOWEST_OBJECT) {
		if (arg->bits == s->pointer || arg->bits == s->address)
			return arena_printf(s->arena, "0x%" PRIx64, arg->bits);
		if (arg->bits == s->trace.holder)
			return arena_printf(s->arena, "0x%" PRIx64 ", which held the pointer,",
					    arg->bits);
	}
	if (text && arg->text && memmem(arg->text, arg->size, text, strlen(text)))
		return arena_printf(s->arena, "Text containing %s", phrase_quote(s, text));
	return NULL;
}

void remark_related_events(struct scene *s)
{
	struct report *report = s->report;

	for (size_t i = report->timeline.count; i-- && report->cause.related.count < MAX_RELATED;) {
		const struct event *event = &report->timeline.items[i];
		const char *subject = NULL;

		for (size_t arg = 0; arg < event->arg_count && !subject; arg++)
			subject = relation(s, &event->args[arg]);
		if (!subject)
			continue;
		cite(s, "%s was passed to %s:%s %s earlier, by thread %s", subject, event->provider,
		     event->name, phrase_duration(s, s->fault->time - event->time), event->comm);
		vec_push(&report->cause.related, i);
	}
	for (size_t i = 0, j = report->cause.related.count; i + 1 < j; i++, j--) {
		uint32_t *related = report->cause.related.items, newer = related[i];

		related[i] = related[j - 1];
		related[j - 1] = newer;
	}
}
