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
#include "last_words.h"

/* A logger can take this long between a fatal line and its abort(), to flush or to name frames. */
#define RECENT_NS (5 * NS_PER_SECOND)
/* Any other line could be about anything, unless the death follows at once. */
#define AT_ONCE_NS (400 * NS_PER_MS)
#define MAX_DUMP_LINES 500

#define HARMLESS_LEVEL "(^|[^[:alnum:]])(debug|info|notice|warn|warning)([]:\"]| +[-[*])"
#define FATAL_WORDS "fatal|panic|assert|check failed|abort|\\[bug\\]"
#define FAILED_ALLOCATION                                                                \
	"out ?of ?memory|memory exhausted|insufficient memory|memory allocation.* fail|" \
	"(unable to|failed to|cannot|can't|could not|couldn't) (re|m|c)?alloc|alloc(ation)? fail"

#define ERROR_LINES 40
#define ERROR_WORDS                                                                           \
	"error|fatal|emerg|fail|cannot|can't|could not|couldn't|unable to|no such|not found|" \
	"denied|refused|invalid|unknown|unrecognized|missing|already|timed out|[*]{3}"
#define HELP_HINT "--help|for more information"
#define AFTERMATH_LINE "^[ \t]|^usage|^warning|previous error|exiting|^(hint|note|help):|" HELP_HINT

/* These are matched in lower case. A dump has frames, indented lines, headings and rules. */
#define FRAME_LINE                                                                              \
	"^[ \t]*(#[0-9]|[0-9]+[:.]? +0x|0x[0-9a-f]+|@ |at |from |file \")|^[ \t]*[0-9]{1,3}: |" \
	"\\[0x[0-9a-f]+\\]$|\\+0x[0-9a-f]+[])]*$"
#define TRACE_HEADING "(stack ?|back)trace"
#define OTHER_DUMP_LINE "^[ \t]|:$|^[^[:alnum:]]*$"
/* An indented line may be source code, so it takes more than one word to be the message. */
#define FATAL_PHRASES "assertion.* failed|check failed|fatal error"
/* If an assertion of glibc's had been the cause, the rule for those would have said so. */
#define GLIBC_ASSERTION "assertion `.*' failed\\.$"
/* So too for musl's, if the frames have names. */
#define MUSL_ASSERTION "^assertion failed: .* \\(.*: .*: [0-9]+\\)$"
/* Node 18 borrows those words for its own assertions, after "name[pid]: file:line:". */
#define NODE_ASSERTION "\\[[0-9]+\\]: [^ ]+:[0-9]+:[^ ]"
/* Lines that go on from the one before, as in libstdc++'s "terminate called". */
#define WHAT_LINE "  what():  "

static bool says(const struct scene *s, const char *line, const char *pattern)
{
	char *lower = arena_strdup(s->arena, line);

	for (char *at = lower; *at; at++)
		*at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
	return line_match(lower, pattern, s->arena, (const char *[MAX_LINE_GROUPS]){});
}

static const char *trim(const char *line)
{
	return line + strspn(line, " \t#");
}

static const char *choose_message(const struct scene *s, const char *text)
{
	const char *last = NULL, *last_of_dump = NULL;
	AUTO_VEC string_vec lines = {};
	size_t first;
	bool in_dump = false;

	lines_split(text, s->arena, &lines);
	while (lines.count && says(s, *vec_last(&lines), "^[ \t]*$"))
		lines.count--;
	/* Text that fills what is kept begins in the middle of a line. */
	first = lines.count > 1 && strlen(text) >= FT_LAST_OUTPUT;
	first = MAX(first, lines.count - MIN(lines.count, MAX_DUMP_LINES));
	for (size_t i = lines.count; i-- > first;) {
		const char *line = lines.items[i];
		bool is_frame = says(s, line, FRAME_LINE "|" TRACE_HEADING);

		if (starts_with(line, WHAT_LINE) && !last)
			return line + strlen(WHAT_LINE);
		if (!is_frame && (in_dump || !last) &&
		    says(s, line, strspn(line, " \t") ? FATAL_PHRASES : FATAL_WORDS))
			return trim(line);
		if (!is_frame && i + 1 == lines.count && says(s, line, "[[:alnum:]]"))
			last_of_dump = trim(line);
		if (is_frame || says(s, line, OTHER_DUMP_LINE))
			in_dump = true;
		else
			last = last ?: line;
	}
	return last ?: last_of_dump;
}

/* Its text is NULL if the crashed thread wrote nothing just before. */
static struct output_run recent_run(const struct scene *s)
{
	const struct fatal_calls *calls = &s->snapshot->calls;
	/* A hook or a marker has text that did not go to standard error, or was not recorded. */
	const struct output_run runs[] = { s->snapshot->output.runs[RUN_AT_END],
					   s->snapshot->output.runs[RUN_AT_SIGNAL],
					   { calls->text, calls->tid, calls->time } };
	struct output_run latest = {};

	array_for_each(run, runs)
		if (run->text && run->tid == s->report->tid && run->time > latest.time &&
		    s->fault->time - run->time < RECENT_NS)
			latest = *run;
	return latest;
}

const char *recent_output(const struct scene *s)
{
	return recent_run(s).text;
}

static const char *last_words(const struct scene *s)
{
	struct output_run run = recent_run(s);
	const char *message = run.text ? choose_message(s, run.text) : NULL;

	/* A long dump pushes the message out of what is kept, but not out of a fatal call's text.
	 */
	if (!message && run.text && s->snapshot->calls.tid == run.tid &&
	    s->fault->time - s->snapshot->calls.time < RECENT_NS)
		message = choose_message(s, s->snapshot->calls.text ?: "");
	if (!message || says(s, message, FATAL_WORDS "|" FAILED_ALLOCATION "|error|fail"))
		return message;
	return s->fault->time - run.time < AT_ONCE_NS && !says(s, message, HARMLESS_LEVEL) ? message
											   : NULL;
}

/* After an error come hints, usage and reports of shutting down, so a line that names one wins. */
const char *output_error_line(const struct scene *s)
{
	const struct last_output *output = &s->snapshot->output;
	size_t size = strlen(output->text), run = strlen(output->runs[RUN_AT_END].text ?: "");
	const char *text = output->text + size - MIN(size, run);
	AUTO_VEC string_vec lines = {};

	/* Threads may take turns in the middle of a line. */
	while (text > output->text && text[-1] != '\n')
		text--;
	lines_split(text, s->arena, &lines);
	for (size_t i = lines.count; i-- && lines.count - i <= ERROR_LINES;)
		if (says(s, lines.items[i], ERROR_WORDS) &&
		    !says(s, lines.items[i], AFTERMATH_LINE))
			return lines.items[i];
	while (lines.count > 1 && says(s, *vec_last(&lines), "^$|" HELP_HINT))
		lines.count--;
	return choose_message(s, lines.count == 1 ? lines.items[0] : text);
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
	case CAUSE_FAILED_EXIT:
		return false;
	case CAUSE_KILLED:
		return sender->known && sender->pid == s->snapshot->pid &&
		       s->fault->signal != SIGPIPE;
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

static bool is_earlier_assertion(const struct scene *s, const char *message)
{
	return says(s, message, GLIBC_ASSERTION)
		       ? !says(s, message, NODE_ASSERTION)
		       : says(s, message, MUSL_ASSERTION) && scene_frame_named(s, "abort");
}

void remark_last_words(struct scene *s)
{
	struct cause *cause = &s->report->cause;
	const char *message = stopped_itself(s) && !cause->message ? last_words(s) : NULL, *quoted;

	/* A program may throw that for a limit of its own, but operator new does not. */
	if (cause->kind == CAUSE_UNCAUGHT_EXCEPTION && streq(cause->subject, "std::bad_alloc") &&
	    scene_frame_named(s, "operator?new*"))
		say_out_of_memory(s, "operator new threw std::bad_alloc, which nothing caught");
	if (!message)
		return;
	quoted = quote_message(s, message);
	/* The rules for C++ have said more than that. */
	if (starts_with(message, "terminate called") && !starts_with(cause->summary, "Aborted"))
		return;
	cite(s, "That is what this thread had just written to its output");
	if (s->fault->signal && says(s, message, FAILED_ALLOCATION)) {
		cite(s, "%s", cause->summary);
		say_out_of_memory(s, quoted);
		return;
	}
	if ((cause->kind == CAUSE_ABORT || cause->kind == CAUSE_TRAP) &&
	    says(s, message, "assertion.* failed|check failed") &&
	    !is_earlier_assertion(s, message))
		cause->kind = CAUSE_ASSERTION;
	advise(s, "Start from its message, and the condition that leads to that place");
	say(s, "%s: %s", cause->summary, quoted);
}
