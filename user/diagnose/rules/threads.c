/*
 * What the other threads say of a crash. They run on for a moment after the fault, so one that is
 * found doing something is evidence, and one that is not is none.
 */
#include <sys/wait.h>

#include "base/text.h"
#include "diagnose/addresses.h"
#include "diagnose/rules/rules.h"

#define ENVIRONMENT_READERS "getenv secure_getenv __libc_secure_getenv"
#define ENVIRONMENT_WRITERS "setenv __setenv putenv __putenv *unsetenv *clearenv __add_to_environ"
#define EXITING "exit __run_exit_handlers __cxa_finalize _dl_fini __funcs_on_exit"
#define FINALISING \
	"Py_Finalize Py_FinalizeEx ruby_cleanup perl_destruct php_module_shutdown OPENSSL_cleanup"
#define JOINING "*pthread_*join*"
#define RUNNING_PYTHON "_PyEval_EvalFrame*"

static const struct frame *frame_named(const struct backtrace *backtrace, const char *globs)
{
	vec_for_each(frame, &backtrace->frames)
		if (frame->language == LANGUAGE_NATIVE && matches_any(frame->function, globs))
			return frame;
	return NULL;
}

/* Whether memory that was freed, or changed, under this thread could have led to it. */
static bool may_come_of_race(const struct scene *s)
{
	switch (s->report->cause.kind) {
	case CAUSE_NULL_DEREFERENCE:
	case CAUSE_NULL_CALL:
	case CAUSE_TEXT_AS_POINTER:
	case CAUSE_POISONED_POINTER:
	case CAUSE_WILD_POINTER:
	case CAUSE_WILD_JUMP:
	case CAUSE_EXECUTE_NON_EXECUTABLE:
	case CAUSE_USE_AFTER_UNMAP:
	case CAUSE_LIBRARY_UNLOADED:
	case CAUSE_HEAP_CORRUPTION:
	case CAUSE_ASSERTION:
	case CAUSE_UNCAUGHT_EXCEPTION:
	case CAUSE_ABORT:
		return true;
	default:
		return false;
	}
}

/* Whether it was asleep until another thread should wake it. */
static bool is_blocked(const struct scene *s, const struct report_thread *other)
{
	const struct snapshot_thread *thread = scene_thread(s, other->tid);

	return thread && thread->waiting && streq(s->arch->syscall_name(thread->syscall), "futex");
}

/* getenv() walks an array that setenv() reallocates, and takes no lock. */
static bool remark_environment(struct scene *s)
{
	const struct frame *reader = scene_inside(s, ENVIRONMENT_READERS);
	const struct report_thread *writer = NULL;
	struct cause *cause = &s->report->cause;

	if (!is_data_access(s) || !reader || !s->report->threads.count)
		return false;
	vec_for_each(other, &s->report->threads)
		if (frame_named(&other->backtrace, ENVIRONMENT_WRITERS))
			writer = other;
	/* The name that it was given is the one other pointer that it follows. */
	if (!writer && (!s->pointer || matches_any(s->report->backtrace.frames.items->function,
						   "*strlen* *strchr*")))
		return false;
	if (cause->kind == CAUSE_NULL_DEREFERENCE && s->pointer)
		cause->kind = CAUSE_WILD_POINTER;
	if (writer) {
		advise(s,
		       "Set the environment before starting threads, or put one lock round every "
		       "use of it");
		return say(
			s, "A race on the environment: getenv() read it while %s was in %s",
			phrase_thread(s, writer->tid),
			phrase_function(s, frame_named(&writer->backtrace, ENVIRONMENT_WRITERS)));
	}
	cite(s, "No other thread was still in setenv() when it was stopped. A bad name, or a freed "
		"string that was given to putenv(), would look the same");
	advise(s,
	       "Look for setenv() or putenv() in another thread: it frees the array that getenv() "
	       "walks");
	return say(s,
		   "Likely a race on the environment: getenv() followed a bad pointer, with %zu "
		   "other thread%s running",
		   s->report->threads.count, plural(s->report->threads.count));
}

/* An interpreter begins its shutdown by waiting for its threads, with nothing torn down yet. */
static const struct frame *tearing_down(const struct scene *s, const struct report_thread *other)
{
	const struct frame *exiting = frame_named(&other->backtrace, EXITING);
	const struct frame *finalising = frame_named(&other->backtrace, FINALISING);
	const struct frame *script = frame_named(&other->backtrace, RUNNING_PYTHON);

	if (exiting)
		return frame_named(&other->backtrace, JOINING)
			       ? NULL
			       : frame_named(&other->backtrace, "exit") ?: exiting;
	return is_blocked(s, other) || (script && script < finalising) ? NULL : finalising;
}

static bool remark_shutdown(struct scene *s)
{
	/* A handler may have asked another thread to exit. */
	if (s->report->handled && !WTERMSIG(s->snapshot->wait_status))
		return false;
	vec_for_each(other, &s->report->threads) {
		const struct frame *frame = tearing_down(s, other);

		if (!frame)
			continue;
		cite(s, "Meanwhile %s was in %s, which destroys what other threads may be using",
		     phrase_thread(s, other->tid), phrase_function(s, frame));
		advise(s,
		       "Likely a race with shutdown: stop and join this thread first, or end with "
		       "_exit()");
		return say(s, "%s, while the process was shutting down", s->report->cause.summary);
	}
	return false;
}

static bool remark_own_exit(struct scene *s)
{
	if (!frame_named(&s->report->backtrace, EXITING))
		return false;
	cite(s, "This is in a destructor or an exit handler, so what it uses may be gone already");
	return say(s, "%s, while the process was exiting", s->report->cause.summary);
}

/* Workers often run the same code, so this is a fact to weigh and no more. */
static void remark_same_function(struct scene *s)
{
	const struct frame *own = backtrace_own_frame(&s->report->backtrace);

	if (!own || !own->function || frame_is_runtime(own) ||
	    (!s->bad_access && s->report->cause.kind != CAUSE_HEAP_CORRUPTION))
		return;
	vec_for_each(other, &s->report->threads) {
		const struct frame *theirs = backtrace_own_frame(&other->backtrace);
		const struct snapshot_thread *thread = scene_thread(s, other->tid);

		if (!theirs || !streq(theirs->function, own->function) || !thread ||
		    thread->waiting)
			continue;
		cite(s,
		     "Meanwhile %s was running in %s too: a race, if they share data with no lock",
		     phrase_thread(s, other->tid), phrase_function(s, own));
		return;
	}
}

void remark_other_threads(struct scene *s)
{
	if (may_come_of_race(s) && !remark_environment(s) && !remark_shutdown(s) &&
	    !remark_own_exit(s))
		remark_same_function(s);
}
