#include "diagnose/origin.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/last_words.h"
#include "runtime/runtime.h"

#define MAX_HANDLER_FRAMES 512

/* A handler that recovers takes microseconds. One that has run for this long is in trouble. */
#define STUCK_HANDLER_NS (100 * NS_PER_MS)

enum blame {
	BLAME_NONE,
	BLAME_WAS_WAITING,
	BLAME_ENDED_PROCESS,
	BLAME_DIED_IN_HANDLER,
};

void origin_deinit(struct origin *origin)
{
	stack_deinit(&origin->last_stack);
}

static bool same_place(const struct registers *a, const struct registers *b)
{
	return a->value[REGISTER_PC] == b->value[REGISTER_PC] &&
	       a->value[REGISTER_SP] == b->value[REGISTER_SP];
}

static struct sender sender_of(const struct snapshot *snapshot, const struct fault *fault)
{
	if (fault_is_synchronous(fault))
		return (struct sender){};
	return events_sender(&snapshot->events, fault->signal, fault->time);
}

/* The handler returned, having reset the action or raised the signal again, and that was fatal. */
static bool died_after_handler(const struct snapshot *snapshot,
			       const struct snapshot_thread *thread, const struct fault *handled)
{
	const struct fault *fatal = &thread->fatal;

	if (!fatal->signal || !same_place(&fatal->regs, &handled->regs))
		return false;
	if (!fault_is_synchronous(fatal))
		return sender_of(snapshot, fatal).pid == snapshot->pid;
	/* The kernel raises a bare SIGSEGV when there is no room for the handler's frame. */
	return fatal->code == SI_KERNEL || fatal->address == handled->address;
}

/* Whether the handler was running at the end. *frames is how many of the stack's are inside it. */
static bool handler_was_running(const struct snapshot_thread *thread, const struct stack *stack,
				const struct fault *handled, size_t *frames)
{
	bool passed = false;

	for (*frames = 0; *frames + 1 < stack->frames.count; (*frames)++) {
		const struct stack_frame *frame = &stack->frames.items[*frames];

		if (frame->signal_frame && same_place(&frame[1].regs, &handled->regs))
			return true;
		passed |= !handled->moved_stack &&
			  frame_sp(frame) <= handled->regs.value[REGISTER_SP] &&
			  frame_sp(&frame[1]) >= handled->regs.value[REGISTER_SP];
	}
	if (!stack->has_gap && (passed || stack->end == STACK_COMPLETE))
		return false;
	/* The stack cannot tell. The kernel side saw that it is still deeper than the fault. */
	*frames = stack->frames.count;
	return handled->moved_stack || ft_signal_in(handled->signal, thread->blocked);
}

/* Finds the oldest fault that a thread had not recovered from, if there is one. */
static bool find_unrecovered(const struct snapshot *snapshot, const struct address_space *space,
			     const struct snapshot_thread *thread, struct origin *origin)
{
	*origin = (struct origin){ .thread = thread };
	if (!thread->handled.count)
		return false;
	unwind(space, &thread->regs, MAX_HANDLER_FRAMES, &origin->last_stack);
	vec_for_each(handled, &thread->handled) {
		size_t frames = 0;

		if (!died_after_handler(snapshot, thread, handled) &&
		    !handler_was_running(thread, &origin->last_stack, handled, &frames))
			continue;
		origin->fault = *handled;
		origin->handled = true;
		origin->handler_frames = frames;
		origin->unrecovered_faults += handled->code > 0;
	}
	return origin->handled;
}

static bool ends_process(const struct snapshot *snapshot, const struct snapshot_thread *thread)
{
	return matches_any(snapshot->arch->syscall_name(thread->syscall),
			   WTERMSIG(snapshot->wait_status) ? "kill tkill tgkill"
							   : "exit exit_group");
}

/* The thread that took the fatal signal first. */
static const struct snapshot_thread *find_signalled(const struct snapshot *snapshot)
{
	const struct snapshot_thread *signalled = NULL;

	vec_for_each(thread, &snapshot->threads)
		if (thread->fatal.signal &&
		    thread->fatal.signal == WTERMSIG(snapshot->wait_status) &&
		    (!signalled || thread->fatal.time < signalled->fatal.time))
			signalled = thread;
	return signalled;
}

/*
 * How well a fault whose handler had not finished accounts for the death.
 * A runtime that uses faults for its own ends may be in a handler whenever its process ends.
 */
static enum blame blame(const struct snapshot *snapshot, const struct address_space *space,
			const struct snapshot_thread *signalled, const struct origin *candidate)
{
	const struct snapshot_thread *thread = candidate->thread;
	AUTO_ARENA arena = {};

	if (thread == signalled)
		return BLAME_DIED_IN_HANDLER;
	if (signalled && fault_is_synchronous(&signalled->fatal))
		return BLAME_NONE;
	if (ends_process(snapshot, thread))
		return BLAME_ENDED_PROCESS;
	/* Another thread ended the process, perhaps for the handler and perhaps not. */
	if (!snapshot->wait_status || candidate->fault.recovered_before ||
	    (signalled && last_words_of_libc(snapshot, space, &arena)))
		return BLAME_NONE;
	if (thread->waiting || snapshot->time - candidate->fault.time > STUCK_HANDLER_NS)
		return BLAME_WAS_WAITING;
	return BLAME_NONE;
}

static void find_handled(const struct snapshot *snapshot, const struct address_space *space,
			 const struct snapshot_thread *signalled, struct origin *best)
{
	enum blame best_blame = BLAME_NONE;

	vec_for_each(thread, &snapshot->threads) {
		struct origin candidate;
		enum blame score = find_unrecovered(snapshot, space, thread, &candidate)
					   ? blame(snapshot, space, signalled, &candidate)
					   : BLAME_NONE;

		if (score > best_blame ||
		    (score && score == best_blame && candidate.fault.time < best->fault.time)) {
			origin_deinit(best);
			*best = candidate;
			best->inferred = score == BLAME_WAS_WAITING;
			best_blame = score;
		} else {
			origin_deinit(&candidate);
		}
	}
}

/* Whether the thread ended the process by its own act, or set off its OOM kill. */
static bool brought_end(const struct snapshot *snapshot, const struct snapshot_thread *thread)
{
	int signal = WTERMSIG(snapshot->wait_status);

	if (thread->killed_by_seccomp)
		return true;
	if (snapshot->oom.state.flags & FT_OOM_BY_ITSELF)
		return thread->tid == snapshot->oom.state.trigger_tid;
	if (!signal)
		return streq(snapshot->arch->syscall_name(thread->syscall), "exit_group");
	for (size_t i = snapshot->events.count; i--;) {
		const struct event *event = &snapshot->events.items[i];

		if (event->type == EVENT_SIGNAL && event->signal == signal && !event->ignored)
			return event->sender.pid == snapshot->pid && event->tid == thread->tid;
	}
	return false;
}

/* Only a signal that dumps core is taken by one thread. For other ends, the main one may do. */
static void describe_end(const struct snapshot *snapshot, struct origin *origin)
{
	int signal = WTERMSIG(snapshot->wait_status);
	struct sender sender = events_sender(&snapshot->events, signal, snapshot->time);
	bool found = false;

	vec_for_each(thread, &snapshot->threads) {
		found = brought_end(snapshot, thread);
		if (found || !origin->thread || thread->tid == snapshot->pid)
			origin->thread = thread;
		if (found)
			break;
	}
	origin->fault = (struct fault){ .time = snapshot->time,
					.signal = signal,
					.code = sender.known || sender.code ? sender.code
									    : SIGNAL_CODE_UNKNOWN };
	/* The thread that took it may be one whose record was lost, and no other can stand in. */
	if (snapshot->lost_records && snapshot->trigger == TRIGGER_SIGNAL && signal != SIGKILL &&
	    !found) {
		origin->fault.code = SIGNAL_CODE_UNKNOWN;
		origin->thread = NULL;
	}
	if (origin->thread)
		origin->fault.regs = origin->thread->regs;
}

bool origin_find(const struct snapshot *snapshot, const struct address_space *space,
		 struct origin *origin)
{
	const struct snapshot_thread *signalled = find_signalled(snapshot);

	for_each_runtime(runtime) {
		if (runtime->find_origin && runtime->find_origin(snapshot, space, origin)) {
			origin->sender = sender_of(snapshot, &origin->fault);
			return true;
		}
	}
	*origin = (struct origin){};
	find_handled(snapshot, space, signalled, origin);
	if (!origin->handled) {
		if (snapshot->trigger != TRIGGER_ASKED_END &&
		    !ft_signal_in(WTERMSIG(snapshot->wait_status), FT_CRASH_SIGNALS))
			return false;
		origin->thread = signalled;
		if (signalled)
			origin->fault = signalled->fatal;
		else
			describe_end(snapshot, origin);
	}
	origin->sender = sender_of(snapshot, &origin->fault);
	return true;
}
