#include <signal.h>

#include "base/text.h"
#include "diagnose/last_words.h"
#include "diagnose/rules/rules.h"

#define MAX_SUMMARY_MESSAGE 160

/* The first process of a PID namespace cannot signal itself, so its abort() ends in a fault. */
bool aborted(const struct scene *s)
{
	const struct sender *sender = &s->report->sender;

	if (fault_is_synchronous(s->fault))
		return s->instruction &&
		       (s->instruction->kind == INSTRUCTION_PRIVILEGED ||
			s->instruction->kind == INSTRUCTION_TRAP) &&
		       scene_frame_named(s, "abort");
	return s->fault->signal == SIGABRT &&
	       (sender->known ? sender->pid == s->snapshot->pid : s->fault->code == SI_TKILL);
}

/* A message stays after the program has jumped out of an abort. It is of no later, direct one. */
const char *libc_message(const struct scene *s)
{
	const struct frame *abort = scene_frame_named(s, "abort");
	const struct frame *caller =
		abort && abort < vec_last(&s->report->backtrace.frames) ? abort + 1 : NULL;

	if (!aborted(s) || (caller && !frame_is_runtime(caller) &&
			    (caller->function || !streq(caller->module, abort->module))))
		return NULL;
	return last_words_of_libc(s->snapshot, s->space, s->arena);
}

const char *quote_message(struct scene *s, const char *message)
{
	size_t length = strcspn(message, "\n");

	s->report->cause.message = message;
	if (length <= MAX_SUMMARY_MESSAGE && !message[length])
		return message;
	return arena_printf(s->arena, "%.*s...", (int)MIN(length, MAX_SUMMARY_MESSAGE), message);
}

bool explain_stack_protector(struct scene *s)
{
	const char *message = libc_message(s);

	if (!starts_with(message, "*** stack smashing detected") &&
	    !(aborted(s) && scene_frame_named(s, "__stack_chk_fail")) &&
	    !musl_found_canary_changed(s))
		return false;
	s->report->cause.message = message;
	cite(s, "The stack protector found its canary changed when the function was to return");
	advise(s, "Check what writes to that function's local arrays; -fsanitize=address finds it");
	return say(s, "Stack buffer overflow in %s", phrase_place(s));
}

/* Since 2.37, glibc words its own assertions differently from a program's. */
static const char *find_condition(const char *message)
{
	return starts_with(message, "Fatal glibc error: ") ? strstr(message, "assertion failed: ")
							   : strstr(message, "Assertion `");
}

bool explain_assertion(struct scene *s)
{
	const char *message = libc_message(s);
	const char *condition = message ? find_condition(message) : NULL;

	if (!aborted(s) ||
	    (!condition &&
	     !scene_frame_named(s, "__assert_fail __assert_perror_fail g_assertion_message* "
				   "std::__glibcxx_assert_fail")))
		return false;
	cite(s, "In %s", phrase_place(s));
	if (scene_frame_named(s, "*pthread_mutex_*lock* __pthread_tpp_change_priority"))
		advise(s,
		       "The mutex was likely freed, overwritten, never initialised, or unlocked by "
		       "another thread");
	else
		advise(s,
		       "Find how the condition became false, from the variables and events below");
	if (!message)
		return say(s, "An assertion failed");
	say(s, "%s", quote_message(s, condition ?: message));
	s->report->cause.subject = condition;
	s->report->cause.message = message;
	return true;
}

bool say_aborted(struct scene *s)
{
	advise(s, "Read its last log lines, and the condition that leads to that call");
	return say(s, "Aborted in %s", phrase_place(s));
}

bool explain_abort(struct scene *s)
{
	const char *message = libc_message(s);

	if (!aborted(s))
		return false;
	if (starts_with(message, "*** buffer overflow detected")) {
		cite(s, "_FORTIFY_SOURCE stopped a call from %s before it overran its buffer",
		     phrase_place(s));
		advise(s, "Check the length that is passed there against the buffer's size");
		return say(s, "glibc aborted: %s", quote_message(s, message));
	}
	if (message) {
		cite(s, "During a call from %s", phrase_place(s));
		if (strstr(message, "exception not rethrown"))
			advise(s, "A catch (...) stopped pthread_exit() or a cancellation: rethrow "
				  "there");
		else if (strstr(message, "futex facility"))
			advise(s, "A lock or condition variable was likely freed, overwritten or "
				  "misaligned");
		else if (starts_with(message, "*** "))
			advise(s, "Check the arguments of that call");
		else
			advise(s, "Go by glibc's message");
		return say(s, "glibc aborted: %s", quote_message(s, message));
	}
	if (explain_by_runtime(s))
		return true;
	cite(s, "The process sent itself SIGABRT%s",
	     recent_output(s) ? "" : ", and left no message that we can read");
	return say_aborted(s);
}
