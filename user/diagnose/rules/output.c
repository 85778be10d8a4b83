/*
 * What a process wrote just before it stopped itself. No library's format is known here: the
 * message is the last line, unless that belongs to a dump which a fatal line began.
 */
#include <signal.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/text.h"
#include "diagnose/last_words.h"
#include "diagnose/rules/rules.h"

/* A crash handler can take this long between its message and its abort(). */
#define RECENT_NS (2 * NS_PER_SECOND)

#define FATAL_WORDS "fatal|panic|assert|check failed|abort|\\[bug\\]"
#define FAILED_ALLOCATION                                                                \
	"out ?of ?memory|memory exhausted|insufficient memory|memory allocation.* fail|" \
	"(unable to|failed to|cannot|can't|could not|couldn't) (re|m|c)?alloc|alloc(ation)? fail"

/* As they are after being put in lower case: frames, headings and rules. */
#define DUMP_LINE \
	"^[ \t]|^$|^#[0-9]|^[0-9]+: |\\[0x[0-9a-f]+\\]$|:$|(stack ?|back)trace|^[^[:alnum:]]*$"
/* Lines that go on from the one before, as in libstdc++'s "terminate called". */
#define WHAT_LINE "  what():  "

static bool says(const struct scene *s, const char *line, const char *pattern)
{
	char *lower = arena_strdup(s->arena, line);

	for (char *at = lower; *at; at++)
		*at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
	return line_match(lower, pattern, s->arena, (const char *[MAX_LINE_GROUPS]){});
}

static const char *choose_message(const struct scene *s, const char *text)
{
	AUTO_VEC string_vec lines = {};
	const char *last = NULL;
	bool in_dump = false;

	lines_split(text, s->arena, &lines);
	while (lines.count && !(*vec_last(&lines))[0])
		lines.count--;
	for (size_t i = lines.count; i--;) {
		const char *line = lines.items[i];

		if (starts_with(line, WHAT_LINE) && !last)
			return line + strlen(WHAT_LINE);
		if (says(s, line, DUMP_LINE))
			in_dump = true;
		else if (says(s, line, FATAL_WORDS) && (in_dump || !last))
			return line;
		else
			last = last ?: line;
	}
	return last
		       ?: lines.count && !says(s, *vec_last(&lines), "^[^[:alnum:]]*$")
			  ? *vec_last(&lines)
			  : NULL;
}

const char *recent_output(const struct scene *s)
{
	const struct last_output *output = &s->snapshot->output;
	const struct fatal_calls *calls = &s->snapshot->calls;
	bool by_output = output->text && output->run_tid == s->report->tid &&
			 s->fault->time - output->run_time < RECENT_NS;

	/* A hook or a marker has text that did not go to standard error, or was not recorded. */
	if (calls->text && calls->tid == s->report->tid && calls->time <= s->fault->time &&
	    (by_output ? calls->time > output->run_time : s->fault->time - calls->time < RECENT_NS))
		return calls->text;
	return by_output ? output->text + output->run_start : NULL;
}

static bool stopped_itself(const struct scene *s)
{
	const struct sender *sender = &s->report->sender;

	switch (s->report->cause.kind) {
	case CAUSE_ABORT:
	case CAUSE_ASSERTION:
	case CAUSE_UNCAUGHT_EXCEPTION:
	case CAUSE_PANIC:
	case CAUSE_TRAP:
		return true;
	case CAUSE_KILLED:
		return sender->known && sender->pid == s->snapshot->pid;
	default:
		return !s->fault->signal;
	}
}

static void say_out_of_memory(struct scene *s, const char *quoted)
{
	s->report->cause.kind = CAUSE_OUT_OF_MEMORY;
	advise(s,
	       "Find what grew or what asked for that much, or raise its limit (ulimit -v, or the "
	       "runtime's heap size)");
	say(s, "Out of memory: %s", quoted);
}

void remark_last_words(struct scene *s)
{
	struct cause *cause = &s->report->cause;
	const char *text = stopped_itself(s) && !cause->message ? recent_output(s) : NULL;
	const char *message = text ? choose_message(s, text) : NULL, *quoted;

	/* A program may throw that for a limit of its own, but operator new does not. */
	if (cause->kind == CAUSE_UNCAUGHT_EXCEPTION && streq(cause->subject, "std::bad_alloc") &&
	    scene_frame_named(s, "operator?new*"))
		say_out_of_memory(s, "operator new threw std::bad_alloc, which nothing caught");
	if (!message)
		return;
	quoted = quote_message(s, message);
	cite(s, "That is what this thread had just written to its output");
	if (s->fault->signal && says(s, message, FAILED_ALLOCATION)) {
		cite(s, "%s", cause->summary);
		say_out_of_memory(s, quoted);
		return;
	}
	if ((cause->kind == CAUSE_ABORT || cause->kind == CAUSE_TRAP) &&
	    says(s, message, "assertion.* failed|check failed"))
		cause->kind = CAUSE_ASSERTION;
	advise(s, "Go by its message, and the condition that leads to that place");
	say(s, "%s: %s", cause->summary, quoted);
}
