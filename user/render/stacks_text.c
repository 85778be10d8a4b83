#include "render/stacks_text.h"

#include <inttypes.h>

#include "base/map.h"
#include "render/backtrace_text.h"
#include "render/crash_text.h"

#define INDENT 2
#define NAMED_THREADS 4

struct thread_group {
	VEC(const struct report_thread *) threads;
	uint64_t shortest, longest; /* of their idle times */
	bool approximate;
};

static void put_answer(struct page *page, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct cause *cause = &report->cause;
	bool deadlock = cause->kind == CAUSE_DEADLOCK;

	page_put(page, deadlock ? STYLE_ALARM : STYLE_BOLD, deadlock ? "DEADLOCK" : "STACKS");
	page_put(page, STYLE_BOLD, "  %s[%" PRIu32 "]", snapshot->comm, snapshot->pid);
	page_put(page, STYLE_PLAIN, "   %zu thread%s   ", report->threads.count,
		 plural(report->threads.count));
	page_time(page, snapshot->time, 3);
	page_end_line(page);
	if (deadlock) {
		page_paragraph(page, INDENT, STYLE_BOLD, "%s", cause->summary);
		vec_for_each(sentence, &cause->evidence)
			page_paragraph(page, INDENT, STYLE_PLAIN, "%s", *sentence);
		page_paragraph(page, INDENT, STYLE_PLAIN, "%s", cause->next_step);
	}
	if (deadlock && report->findings.count)
		page_end_line(page);
	vec_for_each(finding, &report->findings)
		page_paragraph(page, INDENT, deadlock ? STYLE_PLAIN : STYLE_BOLD, "%s", *finding);
}

static void describe_state(struct strbuf *out, const struct thread_group *group)
{
	const struct report_thread *first = group->threads.items[0];
	AUTO_STRBUF shortest = {};
	AUTO_STRBUF longest = {};

	strbuf_puts(out, thread_state_name(first->state));
	text_duration(&shortest, group->shortest);
	text_duration(&longest, group->longest);
	if (group->longest)
		strbuf_printf(out, " for %s", strbuf_string(&shortest));
	if (!streq(strbuf_string(&shortest), strbuf_string(&longest)))
		strbuf_printf(out, " to %s", longest.data);
	if (first->holds_gil)
		strbuf_puts(out, ", with the GIL");
}

/* Threads in one place may each wait on something of their own. */
static void put_waits(struct page *page, const struct thread_group *group)
{
	AUTO_MAP shown = {};
	bool alike = true;

	vec_for_each(thread, &group->threads)
		alike &= streq((*thread)->wait.text, group->threads.items[0]->wait.text);
	vec_for_each(item, &group->threads) {
		const struct report_thread *thread = *item;
		const char *text = thread->wait.text;

		if (!text || map_get(&shown, text, strlen(text)))
			continue;
		map_put(&shown, text, strlen(text), &shown);
		if (alike)
			page_paragraph(page, INDENT, STYLE_PLAIN, "%s %s",
				       group->threads.count > 1 ? "Each" : "It", text);
		else if (shown.count <= NAMED_THREADS)
			page_paragraph(page, INDENT, STYLE_PLAIN, "%s[%" PRIu32 "] %s",
				       thread->name, thread->tid, text);
	}
	if (shown.count > NAMED_THREADS)
		page_paragraph(page, INDENT, STYLE_DIM,
			       "... and %zu other waits; --verbose shows them",
			       shown.count - NAMED_THREADS);
}

static void put_group(struct page *page, const struct thread_group *group)
{
	const struct report_thread *const *threads = group->threads.items;
	size_t count = group->threads.count;
	AUTO_STRBUF heading = {};

	if (count == 1)
		strbuf_puts(&heading, "Thread ");
	else
		strbuf_printf(&heading, "%zu threads in one place: ", count);
	for (size_t i = 0; i < MIN(count, NAMED_THREADS); i++)
		strbuf_printf(&heading, "%s%s[%" PRIu32 "]", i ? ", " : "", threads[i]->name,
			      threads[i]->tid);
	strbuf_puts(&heading, count > NAMED_THREADS ? ", ...; " : "; ");
	describe_state(&heading, group);
	page_end_line(page);
	page_paragraph(page, INDENT, threads[0]->deadlocked ? STYLE_ALARM : STYLE_BOLD, "%s",
		       strbuf_string(&heading));
	put_waits(page, group);
	if (group->approximate)
		page_paragraph(page, INDENT, STYLE_WARNING,
			       "This stack is approximate: the thread ran while it was read");
	backtrace_text(page, &threads[0]->backtrace, threads[0]->state == FT_STATE_RUNNING);
}

static void add_to_group(struct thread_group *group, const struct report_thread *thread)
{
	group->shortest =
		group->threads.count ? MIN(group->shortest, thread->idle_time) : thread->idle_time;
	group->longest = MAX(group->longest, thread->idle_time);
	group->approximate |= thread->approximate;
	vec_push(&group->threads, thread);
}

static void put_threads(struct page *page, const struct report *report)
{
	AUTO_FREE struct thread_group *groups = must_calloc(report->threads.count, sizeof(*groups));
	AUTO_MAP by_stack = {};
	size_t count = 0;

	vec_for_each(thread, &report->threads) {
		bool alone = page->verbose || thread->deadlocked || thread->holds_gil;
		struct thread_group *group;
		AUTO_STRBUF key = {};

		strbuf_printf(&key, "%" PRIu32 " %u ", alone ? thread->tid : 0, thread->state);
		backtrace_key(&key, &thread->backtrace);
		group = map_get(&by_stack, key.data, key.size) ?: &groups[count++];
		map_put(&by_stack, key.data, key.size, group);
		add_to_group(group, thread);
	}
	for (int deadlocked = 1; deadlocked >= 0; deadlocked--)
		for (size_t i = 0; i < count; i++)
			if (groups[i].threads.items[0]->deadlocked == deadlocked)
				put_group(page, &groups[i]);
	for (size_t i = 0; i < count; i++)
		vec_free(&groups[i].threads);
}

void stacks_text(struct page *page, const struct report *report)
{
	put_answer(page, report);
	put_threads(page, report);
	crash_footer_text(page, report);
}
