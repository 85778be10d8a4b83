#include "diagnose/wait_graph.h"

#include <inttypes.h>

#include "base/text.h"
#include "diagnose/locks.h"
#include "runtime/interpreter.h"

void wait_graph_deinit(struct wait_graph *graph)
{
	vec_free(&graph->waiters);
	vec_free(&graph->cycles);
	vec_free(&graph->global_holders);
}

const char *waiter_label(const struct scene *s, const struct waiter *waiter)
{
	return arena_printf(s->arena, "%s[%" PRIu32 "]", waiter->thread->name, waiter->thread->tid);
}

static void add_waiters(struct wait_graph *graph, struct map *by_tid)
{
	struct report *report = graph->scene->report;
	AUTO_MAP reported = {};

	vec_for_each(thread, &report->threads)
		map_put(&reported, KEY(thread->tid), thread);
	vec_for_each(thread, &report->snapshot->threads) {
		struct report_thread *other = map_get(&reported, KEY(thread->tid));

		vec_push(&graph->waiters, { thread, other ? &other->backtrace : &report->backtrace,
					    other, thread->wait });
	}
	vec_for_each(waiter, &graph->waiters)
		map_put(by_tid, KEY(waiter->thread->tid), waiter);
}

static bool is_in_global_lock(const struct code_range *range, const struct wait *wait)
{
	const char *symbol = module_symbol_name(range->module, wait->address - range->bias);

	/* Without symbols, or on its way to a CPU, a wait for a condition may have no kind. */
	return (wait->kind == WAIT_CONDITION || wait->kind == WAIT_FUTEX) && wait->timed &&
	       streq(symbol, interpreter_of(range->module)->runtime->global_lock_symbol);
}

static void read_global_lock(struct wait_graph *graph, const struct code_range *range)
{
	const struct interpreter *interpreter = interpreter_of(range->module);
	const struct address_space *space = graph->scene->space;

	graph->global_lock = interpreter->runtime->global_lock;
	vec_for_each(waiter, &graph->waiters) {
		struct script_thread thread = { .reader = reader_of_copy(space->memory,
									 space->layout),
						.bias = range->bias,
						.regs = &waiter->thread->regs };

		if (is_in_global_lock(range, &waiter->wait))
			waiter->wait = (struct wait){ WAIT_GIL, .address = waiter->wait.address };
		else if (interpreter->runtime->holds_global_lock(interpreter, &thread))
			vec_push(&graph->global_holders, waiter);
	}
	/* Each of several interpreters may have its own. */
	vec_for_each(waiter, &graph->waiters)
		if (waiter->wait.kind == WAIT_GIL && graph->global_holders.count == 1)
			waiter->wait.owner = graph->global_holders.items[0]->thread->tid;
}

static void find_global_lock(struct wait_graph *graph)
{
	vec_for_each(range, &graph->scene->space->layout->ranges) {
		const struct interpreter *found =
			range->module ? interpreter_of(range->module) : NULL;

		if (found && !found->problem[0] && found->runtime->global_lock)
			return read_global_lock(graph, range);
	}
}

static void read_waits(struct wait_graph *graph)
{
	CLEANUP(locks_deinit) struct locks locks = { graph->scene };

	vec_for_each(waiter, &graph->waiters)
		if (waiter->thread->waiting || waiter->thread->state == FT_STATE_RUNNING)
			locks_read_wait(&locks, waiter->thread, waiter->backtrace, &waiter->wait);
	find_global_lock(graph);
	/* One that waits for a global lock wakes every few milliseconds, only to wait again. */
	vec_for_each(waiter, &graph->waiters)
		if (!waiter->thread->waiting && waiter->wait.kind != WAIT_GIL)
			waiter->wait = (struct wait){};
}

const char *wait_object(const struct wait_graph *graph, const struct wait *wait)
{
	static const char *const nouns[WAIT_KINDS] = {
		[WAIT_MUTEX] = "mutex",		[WAIT_RWLOCK] = "read-write lock",
		[WAIT_CONDITION] = "condition", [WAIT_SEMAPHORE] = "semaphore",
		[WAIT_BARRIER] = "barrier",	[WAIT_FUTEX] = "futex",
	};
	struct arena *arena = graph->scene->arena;

	if (wait->kind == WAIT_GIL)
		return graph->global_lock;
	if (wait->name)
		return arena_printf(arena, "the %s %s", nouns[wait->kind], wait->name);
	return arena_printf(arena, "the %s at 0x%" PRIx64, nouns[wait->kind], wait->address);
}

static const char *describe_owner(const struct scene *s, const struct waiter *waiter)
{
	const struct wait *wait = &waiter->wait;
	const char *owner = waiter->owner ? waiter_label(s, waiter->owner)
			    : wait->owner ? arena_printf(s->arena, "thread %" PRIu32, wait->owner)
					  : NULL;

	if (wait->owner_exited)
		return arena_printf(s->arena, ", held by %s, which has exited",
				    owner ?: "a thread");
	if (waiter->owner == waiter)
		return ", which it holds itself";
	return owner ? arena_printf(s->arena, ", held by %s", owner) : "";
}

static const char *describe_wait(const struct wait_graph *graph, const struct waiter *waiter)
{
	const struct scene *s = graph->scene;
	const struct wait *wait = &waiter->wait;
	const char *verb = wait->timed ? "waits, with a timeout," : "waits";

	if (wait->kind == WAIT_JOIN)
		return arena_printf(s->arena, "%s for %s to end", verb,
				    waiter->owner ? waiter_label(s, waiter->owner) : "a thread");
	return arena_printf(s->arena, "%s for %s%s", verb, wait_object(graph, wait),
			    describe_owner(s, waiter));
}

/* Whether only its owner can end the wait, and that was so for as long as locks were being read. */
static struct waiter *blocker_of(const struct snapshot *snapshot, const struct waiter *waiter)
{
	const struct snapshot_thread *thread = waiter->thread;
	bool steady = waiter->wait.kind == WAIT_GIL ? snapshot->trigger != TRIGGER_LIVE ||
							      thread->stillness >= STILL_IN_PLACE
						    : thread_waited_throughout(snapshot, thread);

	return steady && waiter->wait.address && !waiter->wait.timed ? waiter->owner : NULL;
}

/* A thread has at most one edge, so a walk that meets its own track has found a cycle. */
static void find_cycles(struct wait_graph *graph)
{
	const struct snapshot *snapshot = graph->scene->snapshot;
	struct waiter *all = graph->waiters.items;
	AUTO_FREE struct waiter **walked_from = must_calloc(graph->waiters.count, sizeof(all));

	vec_for_each(start, &graph->waiters) {
		struct waiter *at = start, *lowest;

		for (; at && !walked_from[at - all]; at = blocker_of(snapshot, at))
			walked_from[at - all] = start;
		if (!at || walked_from[at - all] != start)
			continue;
		for (lowest = at; !at->in_cycle; at = at->owner) {
			at->in_cycle = true;
			lowest = at->thread->tid < lowest->thread->tid ? at : lowest;
		}
		vec_push(&graph->cycles, lowest);
	}
}

void wait_graph_init(struct wait_graph *graph, struct scene *scene)
{
	AUTO_MAP by_tid = {};

	*graph = (struct wait_graph){ scene };
	add_waiters(graph, &by_tid);
	read_waits(graph);
	vec_for_each(waiter, &graph->waiters) {
		if (!waiter->wait.address)
			continue;
		waiter->owner = map_get(&by_tid, KEY(waiter->wait.owner));
		waiter->wait.text = describe_wait(graph, waiter);
	}
	find_cycles(graph);
}
