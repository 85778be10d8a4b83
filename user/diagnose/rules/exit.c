/* A process that exited with a failing status, and reported no fatal error that we know. */
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/last_words.h"
#include "diagnose/rules/rules.h"
#include "model/signals.h"

/* A server can take this long to shut down after its error. */
#define SHUTDOWN_NS (10 * NS_PER_SECOND)
#define SIGNALLED_STATUS 128

/* A shell, a JVM and many others exit with 128 + N when signal N has ended them. */
static bool explain_by_signal(struct scene *s, int status)
{
	int signal = status - SIGNALLED_STATUS;
	struct sender sender = events_sender(&s->snapshot->events, signal, UINT64_MAX);

	if (signal <= 0 || !(sender.known || sender.code))
		return false;
	s->report->sender = sender;
	cite(s, "That status is 128 + %d, which a program gives when it ends for that signal",
	     signal);
	advise(s, "Find out why it was sent: a timeout, a watchdog, or a person");
	return say(s, "Exited with status %d after %s from %s", status, signal_name(signal).text,
		   sender.known ? sender.comm : "the kernel");
}

/* A shell passes on a child's status. What it wrote before that is about something else. */
static bool explain_by_child(struct scene *s, int status)
{
	const event_vec *events = &s->snapshot->events;

	for (size_t i = events->count; i--;) {
		const struct event *event = &events->items[i];

		if (event->type != EVENT_SIGNAL || event->signal != SIGCHLD)
			continue;
		if (event->status != status ||
		    event->time < s->snapshot->output.runs[RUN_AT_END].time ||
		    event->time + SHUTDOWN_NS < s->fault->time)
			return false;
		cite(s,
		     "That was its last child to end, and no output of its own was recorded since");
		advise(s, "See the child's report");
		return say(s, "Exited with status %d, as its child %s[%" PRIu32 "] had", status,
			   event->sender.comm, event->sender.pid);
	}
	return false;
}

bool explain_failed_exit(struct scene *s)
{
	const struct last_output *output = &s->snapshot->output;
	uint64_t age = s->fault->time - MIN(s->fault->time, output->runs[RUN_AT_END].time);
	int status = WEXITSTATUS(s->snapshot->wait_status);
	const char *message;

	if (s->fault->signal)
		return false;
	s->report->cause.subject = arena_printf(s->arena, "exit %d", status);
	if (explain_by_signal(s, status) || explain_by_child(s, status))
		return true;
	message = output->text && age < SHUTDOWN_NS ? output_error_line(s) : NULL;
	if (message) {
		cite(s, "That is from what it wrote to its standard error%s",
		     age < NS_PER_SECOND
			     ? " just before"
			     : arena_printf(s->arena, ", %s before", phrase_duration(s, age)));
		advise(s, "Start from its message");
		return say(s, "Exited with status %d: %s", status, quote_message(s, message));
	}
	if (output->text)
		cite(s, "It last wrote to its standard error %s before", phrase_duration(s, age));
	else
		cite(s, "Nothing was recorded from its standard error");
	advise(s, "Look up that status in its manual, and see its own log and its children's ends");
	return say(s, "Exited with status %d", status);
}
