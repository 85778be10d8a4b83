#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/rules/rules.h"
#include "model/signals.h"

/* A handler can take this long to shut its process down. */
#define HANDLER_NS (30 * NS_PER_SECOND)
#define WRITING_CALLS "write* pwrite* send* splice vmsplice tee"

bool explain_seccomp(struct scene *s)
{
	const struct snapshot_thread *thread = scene_thread(s, s->report->tid);
	bool strict = s->fault->signal == SIGKILL && thread && thread->killed_by_seccomp;
	int number = strict ? thread->syscall : s->fault->syscall;
	bool native = strict ? !s->arch->is_32_bit(&s->fault->regs)
			     : s->fault->audit_arch == s->arch->audit_arch;
	const char *name = native ? s->arch->syscall_name(number) : NULL;

	if (!strict && (s->fault->signal != SIGSYS || s->fault->code != SYS_SECCOMP))
		return false;
	cite(s, "System call %d%s, made by %s", number, native ? "" : " of another architecture",
	     phrase_place(s));
	if (strict)
		advise(s, "Strict mode allows only read, write, _exit and sigreturn; use a filter "
			  "instead");
	else
		advise(s, "Allow it in the filter (SystemCallFilter=, or the container's seccomp "
			  "profile)");
	s->report->cause.subject = name;
	if (!name)
		return say(s, "seccomp refused system call %d", number);
	return say(s, "seccomp refused the system call %s", name);
}

static bool explain_limit(struct scene *s)
{
	bool cpu = s->fault->signal == SIGXCPU;

	cite(s, "The kernel sends %s for that; the process was in %s",
	     signal_name(s->fault->signal).text, phrase_place(s));
	advise(s, "Raise the limit: %s",
	       cpu ? "ulimit -t, or LimitCPU=" : "ulimit -f, or LimitFSIZE=");
	return say(s, "Killed for exceeding its limit on %s", cpu ? "CPU time" : "file size");
}

static bool explain_broken_pipe(struct scene *s)
{
	cite(s, "The kernel sends SIGPIPE for that; the write was in %s", phrase_place(s));
	advise(s, "See why the reader ended first; if that is expected, ignore SIGPIPE and handle "
		  "EPIPE");
	return say(s, "Killed with SIGPIPE: it wrote to a pipe or socket that had no reader");
}

/* An earlier sending of the signal that the process then sent itself, as a handler does. */
static const struct event *find_first_sending(const struct scene *s)
{
	const event_vec *events = &s->snapshot->events;

	for (size_t i = events->count; i--;) {
		const struct event *event = &events->items[i];

		if (event->type == EVENT_SIGNAL && event->signal == s->fault->signal &&
		    !event->ignored && event->sender.pid != s->snapshot->pid)
			return event->time + HANDLER_NS > s->fault->time ? event : NULL;
	}
	return NULL;
}

static const char *advice_without_sender(int signal)
{
	switch (signal) {
	case SIGQUIT:
		return "A terminal sends it for Ctrl-\\";
	case SIGINT:
		return "A terminal sends it for Ctrl-C";
	case SIGHUP:
		return "A terminal sends it when it is closed; nohup or setsid prevents that";
	case SIGALRM:
	case SIGVTALRM:
	case SIGPROF:
		return "A timer ran out that had no handler; it may have been set before an exec";
	case SIGKILL:
		return "Check for a CPU time limit, and for the end of its PID namespace";
	default:
		return "Check for a timer, or a request for a signal when its parent ends";
	}
}

bool explain_killed(struct scene *s)
{
	const struct sender *sender = &s->report->sender;
	struct signal_name signal = signal_name(s->fault->signal);
	bool by_itself = sender->known && sender->pid == s->snapshot->pid;
	const struct snapshot_thread *thread = scene_thread(s, s->report->tid);
	const struct event *first = by_itself ? find_first_sending(s) : NULL;

	if (fault_is_synchronous(s->fault) || (!s->stack->frames.count && !sender->known))
		return false;
	if ((s->fault->signal == SIGXCPU && !sender->known) ||
	    (s->fault->signal == SIGXFSZ && by_itself && s->fault->code == SI_USER))
		return explain_limit(s);
	if (by_itself && s->fault->signal == SIGPIPE && thread &&
	    matches_any(s->arch->syscall_name(thread->syscall), WRITING_CALLS))
		return explain_broken_pipe(s);
	if (by_itself && !first) {
		cite(s, "No instruction faulted; the thread was in %s", phrase_place(s));
		advise(s, "Find the raise() or kill() call, and what made the program give up");
		return say(s, "The process sent itself %s", signal.text);
	}
	if (first) {
		s->report->sender = first->sender;
		cite(s,
		     "It handled the signal and then raised it again; the backtrace is from then");
	} else {
		cite(s, "No instruction faulted; the backtrace shows only where it happened to be");
	}
	if (sender->known) {
		advise(s, "Find out why %s sent it: a timeout, a watchdog, or a person",
		       sender->comm);
		if (!sender->pid)
			return say(s, "Killed with %s by %s, from outside this PID namespace",
				   signal.text, sender->comm);
		return say(s, "Killed with %s by %s (pid %" PRIu32 ")", signal.text, sender->comm,
			   sender->pid);
	}
	advise(s, "%s", advice_without_sender(s->fault->signal));
	return say(s, "Killed with %s; no process was seen to send it", signal.text);
}
