#include "render/crash_text.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/lines.h"
#include "base/map.h"
#include "model/dates.h"
#include "model/signals.h"
#include "render/backtrace_text.h"
#include "render/crash_tables.h"
#include "render/crash_timeline.h"
#include "render/event_text.h"

#define INDENT 2
#define SHOWN_OUTPUT_LINES 5
#define NAMED_THREADS 4
#define REGISTERS_A_LINE 4
#define REGISTER_WIDTH 24

static void put_heading(struct page *page, const char *heading)
{
	page_end_line(page);
	page_paragraph(page, INDENT, STYLE_BOLD, "%s", heading);
}

static void put_users_line(struct page *page, const struct frame *frame)
{
	if (frame && frame->file)
		page_paragraph(page, INDENT, STYLE_BOLD, "At %s%s%.0" PRIu32 "%s%s", frame->file,
			       frame->line ? ":" : "", frame->line, frame->function ? ", in " : "",
			       frame->function ?: "");
}

static void put_answer(struct page *page, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct cause *cause = &report->cause;
	int exit_signal = WTERMSIG(snapshot->wait_status);
	/* The evidence that goes before the advice. A cycle makes sense only as a whole. */
	size_t leading = MIN(cause->evidence.count, cause->kind == CAUSE_DEADLOCK ? SIZE_MAX : 1);

	page_put(page, STYLE_ALARM, "CRASH");
	page_put(page, STYLE_BOLD, "  %s[%" PRIu32 "]", snapshot->comm, snapshot->pid);
	if (report->tid != snapshot->pid)
		page_put(page, STYLE_PLAIN, " thread %s", report->thread_name);
	if (report->fault.signal)
		page_put(page, STYLE_ALARM, "   %s", signal_name(report->fault.signal).text);
	if (!report->fault.signal)
		page_put(page, STYLE_ALARM, "   exit %d", WEXITSTATUS(snapshot->wait_status));
	else if (!exit_signal)
		page_put(page, STYLE_PLAIN, ", then exit %d", WEXITSTATUS(snapshot->wait_status));
	else if (exit_signal != report->fault.signal)
		page_put(page, STYLE_PLAIN, ", then %s", signal_name(exit_signal).text);
	page_put(page, STYLE_PLAIN, "   ");
	page_time(page, report->fault.time, 3);
	page_end_line(page);

	page_paragraph(page, INDENT, STYLE_BOLD, "%s", cause->summary);
	put_users_line(page, backtrace_users_script_frame(&report->backtrace));
	for (size_t i = 0; i < leading; i++)
		page_paragraph(page, INDENT, STYLE_PLAIN, "%s", cause->evidence.items[i]);
	page_paragraph(page, INDENT, STYLE_PLAIN, "%s", cause->next_step);
	if (cause->evidence.count > leading || report->handled)
		page_end_line(page);
	for (size_t i = leading; i < cause->evidence.count; i++)
		page_paragraph(page, INDENT, STYLE_PLAIN, "%s", cause->evidence.items[i]);
	if (cause->message && matches_any(cause->summary, "*..."))
		page_paragraph(page, INDENT, STYLE_PLAIN, "In full: %s", cause->message);
	if (report->handled)
		page_paragraph(page, INDENT, STYLE_PLAIN,
			       "Its %s handler ran, and the %s that ended it is only a consequence",
			       signal_name(report->fault.signal).text,
			       exit_signal ? signal_name(exit_signal).text : "exit");
}

/* Registers and code explain a fault, but not a signal that was sent. */
static bool shows_machine_state(const struct page *page, const struct report *report)
{
	return page->verbose || fault_is_synchronous(&report->fault);
}

static void put_listing(struct page *page, const struct report *report)
{
	if (!report->listing.count || !shows_machine_state(page, report))
		return;
	page_end_line(page);
	vec_for_each(line, &report->listing) {
		page_put(page, line->faulting ? STYLE_ALARM : STYLE_DIM, "   %c  %s",
			 line->faulting ? '>' : ' ', line->text);
		page_end_line(page);
	}
}

static void put_registers(struct page *page, const struct report *report)
{
	const struct arch *arch = report->snapshot->arch;
	size_t shown = 0;

	if (!report->fault.regs.known || !shows_machine_state(page, report))
		return;
	page_end_line(page);
	for (size_t i = 0; i < (page->verbose ? arch->register_count : arch->dwarf_count); i++) {
		enum reg reg = arch->registers[i].reg;

		if (!register_known(&report->fault.regs, reg))
			continue;
		if (shown && shown % REGISTERS_A_LINE == 0)
			page_end_line(page);
		page_tab(page, INDENT + shown++ % REGISTERS_A_LINE * REGISTER_WIDTH);
		page_put(page, STYLE_DIM, "%-3s", arch->registers[i].name);
		page_put(page, STYLE_PLAIN, " 0x%" PRIx64, report->fault.regs.value[reg]);
	}
	page_end_line(page);
}

static void put_timeline(struct page *page, const struct report *report)
{
	if (!report->timeline.count)
		return;
	put_heading(page, "Events before it:");
	crash_timeline_text(page, report);
}

static void put_last_output(struct page *page, const struct report *report)
{
	AUTO_VEC string_vec lines = {};
	AUTO_ARENA arena = {};
	size_t hidden;

	lines_split(report->snapshot->output.text ?: "", &arena, &lines);
	if (!lines.count)
		return;
	hidden = page->verbose ? 0 : lines.count - MIN(lines.count, SHOWN_OUTPUT_LINES);
	put_heading(page, "Its last output:");
	if (hidden)
		page_paragraph(page, 2 * INDENT, STYLE_DIM, "... %zu earlier; --verbose shows them",
			       hidden);
	for (size_t i = hidden; i < lines.count; i++) {
		int tabs = (int)strspn(lines.items[i], "\t");

		page_put(page, STYLE_DIM, "    | ");
		page_put(page, STYLE_PLAIN, "%*s%s", tabs * 2 * INDENT, "", lines.items[i] + tabs);
		page_clip_line(page);
		page_end_line(page);
	}
}

typedef VEC(const struct report_thread *) thread_group;

static void put_thread_group(struct page *page, const thread_group *group)
{
	AUTO_STRBUF heading = {};

	if (group->count == 1)
		strbuf_puts(&heading, "Thread ");
	else
		strbuf_printf(&heading, "%zu threads in one place: ", group->count);
	for (size_t i = 0; i < MIN(group->count, NAMED_THREADS); i++)
		strbuf_printf(&heading, "%s%s[%" PRIu32 "]", i ? ", " : "", group->items[i]->name,
			      group->items[i]->tid);
	strbuf_puts(&heading, group->count > NAMED_THREADS ? ", ..." : "");
	put_heading(page, strbuf_string(&heading));
	backtrace_text(page, &group->items[0]->backtrace, false);
}

static void put_threads(struct page *page, const struct report *report)
{
	AUTO_FREE thread_group *groups = must_calloc(report->threads.count, sizeof(*groups));
	AUTO_MAP by_stack = {};
	size_t count = 0;

	vec_for_each(thread, &report->threads) {
		AUTO_STRBUF key = {};
		thread_group *group;

		strbuf_put(&key, &thread->tid, page->verbose ? sizeof(thread->tid) : 0);
		backtrace_key(&key, &thread->backtrace);
		group = map_get(&by_stack, strbuf_string(&key), key.size) ?: &groups[count++];
		map_put(&by_stack, key.data, key.size, group);
		vec_push(group, thread);
	}
	for (size_t i = 0; i < count; i++) {
		put_thread_group(page, &groups[i]);
		vec_free(&groups[i]);
	}
}

static void put_label(struct page *page, const char *name, const char *value)
{
	if (!value)
		return;
	page_put(page, STYLE_DIM, "  %-11s", name);
	page_put(page, STYLE_PLAIN, "%s", value);
	page_end_line(page);
}

static void put_oom_trigger(struct page *page, const struct report *report)
{
	const struct ft_oom_process *trigger = &report->snapshot->oom.state.trigger;
	AUTO_ARENA arena = {};

	if (!report->oom_trigger.frames.count)
		return;
	put_heading(page, arena_printf(&arena, "%s[%" PRIu32 "], which set off the kill:",
				       trigger->comm, trigger->pid));
	backtrace_text(page, &report->oom_trigger, false);
}

static void put_sender(struct page *page, const struct report *report)
{
	const struct sender *sender = &report->sender;
	AUTO_ARENA arena = {};

	if (!sender->has_uid || sender->pid == report->snapshot->pid)
		return;
	put_heading(page, "Its sender:");
	if (sender->argc) {
		page_put(page, STYLE_DIM, "  command    ");
		command_line_text(&page->text, sender->argv, sender->argc);
		page_put(page, STYLE_DIM, "%s", sender->argv_truncated ? "..." : "");
		page_clip_line(page);
		page_end_line(page);
	}
	put_label(page, "exe", sender->exe);
	put_label(page, "uid", arena_printf(&arena, "%" PRIu32, sender->uid));
	put_label(page, "cgroup", sender->cgroup);
}

static void put_meta(struct page *page, const struct report *report)
{
	const struct crash_meta *meta = report->meta;
	struct crash_label facts[CONTAINER_FACTS];
	AUTO_ARENA arena = {};

	put_label(page, "id", report->snapshot->id);
	put_label(page, "time", date_text(report->snapshot->time, true).text);
	if (meta->count > 1)
		put_label(page, "count",
			  arena_printf(&arena, "the last of %" PRIu64 " since %s", meta->count,
				       date_text(meta->first, true).text));
	put_label(page, "exe", report->snapshot->exe);
	if (meta->build_id && meta->module)
		put_label(page, "build",
			  arena_printf(&arena, "%s (%s)", meta->build_id, base_name(meta->module)));
	put_label(page, "host", report->snapshot->host);
	put_label(page, "boot", meta->boot);
	put_label(page, "unit", meta->unit);
	container_facts(meta, &arena, facts);
	array_for_each(fact, facts)
		put_label(page, fact->key, fact->value);
}

void crash_footer_text(struct page *page, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	AUTO_ARENA arena = {};

	page_end_line(page);
	vec_for_each(note, &report->notes)
		page_paragraph(page, INDENT, STYLE_WARNING, "Note: %s", *note);
	if (report->meta)
		put_meta(page, report);
	if (snapshot->argv.count || !report->meta) {
		page_put(page, STYLE_DIM, "  command    ");
		command_line_text(&page->text, snapshot->argv.items, snapshot->argv.count);
		page_clip_line(page);
		page_end_line(page);
	}
	if (snapshot->ns_pid && snapshot->ns_pid != snapshot->pid)
		put_label(
			page, "pid",
			arena_printf(&arena, "%" PRIu32 " in its own namespace", snapshot->ns_pid));
	if (page->verbose || !streq(snapshot->cgroup, "/"))
		put_label(page, "cgroup", snapshot->cgroup);
	if (*report->signature)
		put_label(page, "signature",
			  arena_printf(&arena, "%s (%s)", report->signature,
				       cause_kind_name(report->cause.kind)));
	put_label(page, "saved", report->saved_path);
}

void crash_text(struct page *page, const struct report *report)
{
	put_answer(page, report);
	put_listing(page, report);
	page_end_line(page);
	backtrace_text(page, &report->backtrace, fault_is_synchronous(&report->fault));
	put_oom_trigger(page, report);
	put_sender(page, report);
	put_last_output(page, report);
	put_timeline(page, report);
	put_registers(page, report);
	if (page->verbose && report->handler.frames.count) {
		put_heading(page, "Its handler, at the end:");
		backtrace_text(page, &report->handler, false);
	}
	put_threads(page, report);
	crash_footer_text(page, report);
}
