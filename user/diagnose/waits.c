#include "diagnose/waits.h"

#include "base/text.h"
#include "diagnose/wait_graph.h"
#include "diagnose/wording.h"

#define MAX_CITED_THREADS 16
#define MAX_FINDINGS_OF_A_KIND 3

static const char *script_place(const struct scene *s, const struct frame *frame)
{
	return arena_printf(s->arena, "%s() at %s:%" PRIu32, frame->function ?: "?",
			    base_name(frame->file ?: "?"), frame->line);
}

/* A script's line says more than the interpreter's own function that the thread is in. */
static const char *place_of(const struct scene *s, const struct waiter *waiter)
{
	const struct frame *script = backtrace_script_frame(waiter->backtrace);
	const struct frame *own = backtrace_own_frame(waiter->backtrace);

	if (script && (own == script || !own->file || waiter->wait.kind == WAIT_GIL))
		return script_place(s, script);
	return own ? phrase_frame(s, own) : "unknown code";
}

static size_t cycle_length(const struct waiter *first)
{
	size_t length = 1;

	for (const struct waiter *at = first->owner; at != first; at = at->owner)
		length++;
	return length;
}

static void cite_cycles(const struct wait_graph *graph)
{
	struct scene *s = graph->scene;
	size_t cited = 0, behind = 0;

	vec_for_each(first, &graph->cycles) {
		const struct waiter *at = *first;

		do {
			if (cited++ < MAX_CITED_THREADS)
				cite(s, "%s, in %s, %s", waiter_label(s, at), place_of(s, at),
				     at->wait.text);
			at = at->owner;
		} while (at != *first);
	}
	if (cited > MAX_CITED_THREADS)
		cite(s, "The same goes for %zu more threads", cited - MAX_CITED_THREADS);
	vec_for_each(waiter, &graph->waiters)
		behind += !waiter->in_cycle && waiter->owner && waiter->owner->in_cycle;
	if (behind)
		cite(s, "%zu more thread%s behind those", behind,
		     behind == 1 ? " waits" : "s wait");
}

static const char *advice_for(const struct waiter *first)
{
	const struct waiter *at = first;

	if (first->owner == first && first->wait.kind != WAIT_JOIN)
		return "Find where it took the lock the first time: a caller, a path that did not "
		       "release it, or the code that a signal handler interrupted";
	do {
		if (at->wait.kind == WAIT_GIL)
			return "Release the GIL before waiting for a lock or a thread in native "
			       "code";
		if (at->wait.kind == WAIT_JOIN)
			return "Do not join a thread that needs a lock that you hold, or that "
			       "joins you";
		at = at->owner;
	} while (at != first);
	return "Take these locks in the same order everywhere, or release one before taking "
	       "another";
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The functions that wait in a cycle tell one deadlock from another, whichever thread is first. */
static const char *subject_of(const struct scene *s, const struct waiter *first)
{
	AUTO_VEC string_vec functions = {};
	const struct waiter *at = first;
	AUTO_STRBUF subject = {};

	do {
		const struct frame *own = backtrace_own_frame(at->backtrace);

		vec_push(&functions, own ? phrase_function(s, own) : "");
		at = at->owner;
	} while (at != first);
	vec_sort(&functions, by_text);
	vec_for_each(function, &functions)
		if (function == functions.items || !streq(*function, function[-1]))
			strbuf_printf(&subject, "%s ", *function);
	return arena_strdup(s->arena, strbuf_string(&subject));
}

static const char *summarise(const struct wait_graph *graph)
{
	const struct waiter *first = graph->cycles.items[0];
	const struct scene *s = graph->scene;
	size_t length = cycle_length(first);

	if (graph->cycles.count > 1)
		return arena_printf(s->arena, "%zu cycles of threads wait for each other",
				    graph->cycles.count);
	if (length == 1)
		return arena_printf(s->arena, "%s %s", waiter_label(s, first), first->wait.text);
	if (length == 2)
		return arena_printf(s->arena, "%s and %s wait for each other",
				    waiter_label(s, first), waiter_label(s, first->owner));
	return arena_printf(s->arena, "%zu threads wait for each other in a cycle", length);
}

static void explain_deadlock(const struct wait_graph *graph)
{
	const struct waiter *first = graph->cycles.items[0];
	struct scene *s = graph->scene;
	struct cause *cause = &s->report->cause;

	cause->kind = CAUSE_DEADLOCK;
	cause->variable = first->wait.name;
	cause->subject = subject_of(s, first);
	cause->evidence.count = 0;
	cite_cycles(graph);
	advise(s, "%s", advice_for(first));
	say(s, "Deadlock: %s", summarise(graph));
}

static size_t count_waiters(const struct wait_graph *graph, const struct wait *wait)
{
	size_t count = 0;

	vec_for_each(waiter, &graph->waiters)
		count += wait->kind == WAIT_GIL ? waiter->wait.kind == WAIT_GIL
						: waiter->wait.address == wait->address;
	return count;
}

static const char *describe_held_lock(const struct wait_graph *graph, const struct waiter *waiter)
{
	const struct scene *s = graph->scene;
	size_t others = count_waiters(graph, &waiter->wait) - 1;
	const char *start =
		arena_printf(s->arena, "%s, in %s, %s%s", waiter_label(s, waiter),
			     place_of(s, waiter), waiter->wait.text,
			     others ? arena_printf(s->arena, " (so do %zu more)", others) : "");

	if (waiter->wait.owner_exited)
		return arena_printf(s->arena,
				    "A lock's owner has exited: %s. It ended without unlocking, or "
				    "held the lock when this process was forked",
				    start);
	return arena_printf(
		s->arena, "%s. That thread is in %s, and %s", start, place_of(s, waiter->owner),
		waiter->owner->wait.text
			?: arena_printf(s->arena, "is %s",
					thread_state_name(waiter->owner->thread->state)));
}

/* Adds a sentence for each lock whose owner has exited; or else is alive and in no cycle. */
static void find_held_locks(const struct wait_graph *graph, bool exited, string_vec *findings)
{
	AUTO_MAP seen = {};

	vec_for_each(waiter, &graph->waiters) {
		const struct wait *wait = &waiter->wait;

		if ((wait->kind != WAIT_MUTEX && wait->kind != WAIT_RWLOCK) ||
		    wait->owner_exited != exited ||
		    (!exited && (!waiter->owner || waiter->owner->in_cycle)) ||
		    seen.count == MAX_FINDINGS_OF_A_KIND || map_get(&seen, KEY(wait->address)))
			continue;
		map_put(&seen, KEY(wait->address), waiter);
		vec_push(findings, describe_held_lock(graph, waiter));
	}
}

static void find_global_holders(const struct wait_graph *graph, string_vec *findings)
{
	size_t waiting = count_waiters(graph, &(struct wait){ WAIT_GIL });
	const struct scene *s = graph->scene;

	vec_for_each(holder, &graph->global_holders) {
		if ((*holder)->reported)
			(*holder)->reported->holds_gil = true;
		vec_push(findings,
			 arena_printf(s->arena, "%s holds %s, in %s%s", waiter_label(s, *holder),
				      graph->global_lock, place_of(s, *holder),
				      waiting ? arena_printf(s->arena, "; %zu thread%s for it",
							     waiting,
							     waiting == 1 ? " waits" : "s wait")
					      : ""));
	}
}

static void find_states(const struct wait_graph *graph, string_vec *findings)
{
	const struct scene *s = graph->scene;
	size_t counts[FT_STATES] = {};

	vec_for_each(waiter, &graph->waiters) {
		const struct snapshot_thread *thread = waiter->thread;

		if (counts[thread->state]++ < MAX_FINDINGS_OF_A_KIND &&
		    thread->state == FT_STATE_UNINTERRUPTIBLE && waiter->wait.text)
			vec_push(findings,
				 arena_printf(s->arena, "%s is in an uninterruptible wait: it %s",
					      waiter_label(s, waiter), waiter->wait.text));
	}
	if (counts[FT_STATE_TRACED])
		vec_push(findings, "A debugger has stopped it");
	if (counts[FT_STATE_STOPPED])
		vec_push(findings, "A signal has stopped it; SIGCONT lets it go on");
	if (counts[FT_STATE_FROZEN])
		vec_push(findings, "Its cgroup is frozen, as by docker pause or systemctl freeze");
}

static struct scene scene_of(struct report *report, const struct address_space *space)
{
	return (struct scene){ .report = report,
			       .snapshot = report->snapshot,
			       .space = space,
			       .arena = &report->arena,
			       .arch = space->arch };
}

void waits_explain_live(struct report *report, const struct address_space *space)
{
	struct scene scene = scene_of(report, space);
	CLEANUP(wait_graph_deinit) struct wait_graph graph;

	wait_graph_init(&graph, &scene);
	report->cause.summary = report->cause.next_step = "";
	if (graph.cycles.count)
		explain_deadlock(&graph);
	find_held_locks(&graph, true, &report->findings);
	find_states(&graph, &report->findings);
	find_global_holders(&graph, &report->findings);
	find_held_locks(&graph, false, &report->findings);
	vec_for_each(waiter, &graph.waiters) {
		if (!waiter->reported)
			continue;
		waiter->reported->wait = waiter->wait;
		waiter->reported->deadlocked = waiter->in_cycle;
	}
}

void waits_explain_death(struct report *report, const struct address_space *space)
{
	struct scene scene = scene_of(report, space);
	CLEANUP(wait_graph_deinit) struct wait_graph graph;
	struct cause *cause = &report->cause;
	const char *ending = cause->summary;
	bool gave_up = cause->kind == CAUSE_KILLED || cause->kind == CAUSE_ABORT;

	wait_graph_init(&graph, &scene);
	if (graph.cycles.count && gave_up) {
		explain_deadlock(&graph);
		cite(&scene, "How it ended: %s", ending);
	} else if (graph.cycles.count) {
		cite(&scene, "It was also in a deadlock: %s", summarise(&graph));
	}
	if (gave_up)
		find_held_locks(&graph, true, &cause->evidence);
}
