#include "model/excerpt.h"

#include <strings.h>

#include "base/text.h"
#include "model/labels.h"

#define BRIEF_FRAMES 32

/* A cause's sentences can quote any of these. */
#define QUOTED_PARTS (EXCERPT_TIMELINE | EXCERPT_REGISTERS | EXCERPT_MESSAGE)

struct limits {
	unsigned int parts;
	bool sentences;
	size_t frames, threads, events, argv_bytes;
};

static const char *const part_names[] = { "argv",    "timeline",  "registers",
					  "message", "variables", "output" };

enum excerpt_parts excerpt_part_parse(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(part_names); i++)
		if (!strcasecmp(name, part_names[i]))
			return 1 << i;
	return 0;
}

static void copy_backtrace(const struct backtrace *from, const struct limits *limits,
			   struct backtrace *to)
{
	to->incomplete = from->frames.count > limits->frames ? "only its top frames were kept"
							     : from->incomplete;
	for (size_t i = 0; i < MIN(from->frames.count, limits->frames); i++) {
		struct frame *frame = vec_add(&to->frames);

		*frame = from->frames.items[i];
		if (!(limits->parts & EXCERPT_VARIABLES))
			frame->variable_count = 0;
		/* A jump through an overwritten pointer makes a frame of whatever overwrote it. */
		if (!frame->module && frame->address && !(limits->parts & EXCERPT_REGISTERS)) {
			frame->address = frame->offset = 0;
			frame->withheld = true;
		}
	}
}

static struct sender copy_sender(struct sender sender, const struct limits *limits)
{
	if (!(limits->parts & EXCERPT_ARGV))
		sender.argc = sender.argv_truncated = 0;
	return sender;
}

static void copy_snapshot(const struct snapshot *from, const struct limits *limits,
			  struct stored_crash *excerpt)
{
	struct snapshot *to = &excerpt->snapshot;
	size_t limit = limits->parts & EXCERPT_ARGV ? limits->argv_bytes : 0, size = 0;

	*to = (struct snapshot){ .arch = from->arch,
				 .page_size = from->page_size,
				 .trigger = from->trigger,
				 .id = from->id,
				 .host = from->host,
				 .exe = from->exe,
				 .cgroup = from->cgroup,
				 .time = from->time,
				 .pid = from->pid,
				 .ns_pid = from->ns_pid,
				 .wait_status = from->wait_status };
	to->output.text = limits->parts & EXCERPT_OUTPUT ? from->output.text : NULL;
	to->oom = (struct oom_kill){ .happened = from->oom.happened,
				     .cgroup = from->oom.cgroup,
				     .state = from->oom.state,
				     .rss = from->oom.rss };
	comm_copy(to->comm, from->comm);
	vec_for_each(argument, &from->argv) {
		size += strlen(*argument) + 1;
		if (size <= limit)
			vec_push(&to->argv, *argument);
	}
	if (limit && size > limit)
		vec_push(&excerpt->report.notes, "only the start of its command was kept");
}

static void copy_timeline(const struct report *from, const struct limits *limits, struct report *to)
{
	size_t skipped = from->timeline.count - MIN(from->timeline.count, limits->events);

	for (size_t i = skipped; i < from->timeline.count; i++) {
		struct event *event = vec_add(&to->timeline);

		*event = from->timeline.items[i];
		event->sender = copy_sender(event->sender, limits);
		if (event->type == EVENT_EXEC && !(limits->parts & EXCERPT_ARGV)) {
			event->string_count = 0;
			event->truncated = true;
		}
	}
	vec_for_each(index, &from->cause.related)
		if (*index >= skipped)
			vec_push(&to->cause.related, *index - skipped);
}

static void copy_cause(const struct report *from, const struct limits *limits, struct report *to)
{
	const char *place = labels_place(from, &to->arena);
	struct cause *cause = &to->cause;

	cause->kind = from->cause.kind;
	cause->variable = from->cause.variable; /* a name in the source */
	if (limits->parts & EXCERPT_MESSAGE)
		cause->message = from->cause.message;
	/* The text that a bad pointer spells is both a register's value and a message. */
	if ((limits->parts & EXCERPT_MESSAGE) && (limits->parts & EXCERPT_REGISTERS))
		cause->text = from->cause.text;
	if (limits->sentences) {
		cause->summary = from->cause.summary;
		cause->next_step = from->cause.next_step;
		vec_for_each(sentence, &from->cause.evidence)
			vec_push(&cause->evidence, *sentence);
		return;
	}
	cause->summary = arena_printf(&to->arena, "%s%s%s%s%s", cause_kind_name(cause->kind),
				      place ? " in " : "", place ?: "", cause->message ? ": " : "",
				      cause->message ?: "");
	cause->next_step = arena_printf(
		&to->arena, "The evidence stayed on its host: faulttrace crashes show %s",
		from->snapshot->id);
}

static void copy_fault(const struct report *from, const struct limits *limits, struct report *to)
{
	to->fault = (struct fault){ from->fault.time, from->fault.signal, from->fault.code };
	if (!(limits->parts & EXCERPT_REGISTERS))
		return;
	to->fault = from->fault;
	to->has_fault_address = from->has_fault_address;
	to->fault_address = from->fault_address;
	vec_for_each(line, &from->listing)
		if (line->faulting)
			vec_push(&to->listing, *line);
}

static void copy(const struct report *from, const struct limits *limits,
		 struct stored_crash *excerpt)
{
	struct report *to = &excerpt->report;

	*to = (struct report){ .snapshot = &excerpt->snapshot,
			       .signature = from->signature,
			       .tid = from->tid,
			       .thread_name = from->thread_name,
			       .sender = copy_sender(from->sender, limits),
			       .handled = from->handled,
			       .meta = from->meta };
	vec_for_each(former, &from->former_signatures)
		vec_push(&to->former_signatures, *former);
	vec_for_each(note, &from->notes)
		vec_push(&to->notes, *note);
	copy_snapshot(from->snapshot, limits, excerpt);
	copy_fault(from, limits, to);
	copy_backtrace(&from->backtrace, limits, &to->backtrace);
	copy_backtrace(&from->oom_trigger, limits, &to->oom_trigger);
	copy_cause(from, limits, to);
	if (limits->parts & EXCERPT_TIMELINE)
		copy_timeline(from, limits, to);
	if (!limits->threads)
		return;
	copy_backtrace(&from->handler, limits, &to->handler);
	for (size_t i = 0; i < MIN(from->threads.count, limits->threads); i++) {
		const struct report_thread *thread = &from->threads.items[i];

		vec_push(&to->threads, { thread->tid, thread->name });
		copy_backtrace(&thread->backtrace, limits, &vec_last(&to->threads)->backtrace);
	}
	if (from->threads.count > limits->threads)
		vec_push(&to->notes, arena_printf(&to->arena, "%zu more threads stayed on its host",
						  from->threads.count - limits->threads));
}

void excerpt_brief(const struct report *report, struct stored_crash *excerpt)
{
	const struct limits limits = { .parts = EXCERPT_ALL & ~(EXCERPT_VARIABLES | EXCERPT_OUTPUT),
				       .sentences = true,
				       .frames = BRIEF_FRAMES,
				       .events = 4,
				       .argv_bytes = 1024 };

	copy(report, &limits, excerpt);
}

void excerpt_duplicate(const struct report *report, struct stored_crash *excerpt)
{
	struct report *to = &excerpt->report;

	copy(report, &(struct limits){ .frames = BRIEF_FRAMES }, excerpt);
	excerpt->snapshot.ns_pid = 0;
	excerpt->snapshot.oom = (struct oom_kill){};
	to->oom_trigger.frames.count = 0;
	to->sender = (struct sender){};
	to->cause.next_step = arena_printf(
		&to->arena, "Look at a sample: faulttrace crashes show %s", report->signature);
	vec_push(&to->notes,
		 arena_printf(&to->arena,
			      "it came in a storm, and was not analysed: it had the same "
			      "stack as crash %s, whose frames these are",
			      report->snapshot->id));
}

void excerpt_undumpable(const struct report *report, struct stored_crash *excerpt)
{
	struct report *to = &excerpt->report;

	copy(report, &(struct limits){ .frames = SIZE_MAX, .threads = SIZE_MAX }, excerpt);
	labels_from_code(report, &excerpt->meta);
	excerpt->meta.count = 1;
	excerpt->meta.first = report->snapshot->time;
	to->meta = &excerpt->meta;
	to->cause.variable = NULL;
	to->cause.next_step =
		"To see all of it, watch it with faulttrace, or set [store] keep_undumpable";
	vec_push(&to->notes, report->snapshot->cgroup
				     ? "the process was not dumpable, so only its frames and the "
				       "kind of cause were kept"
				     : "the process may not have been dumpable, so only its frames "
				       "and the kind of cause were kept");
}

void excerpt_for_fleet(const struct report *report, unsigned int parts,
		       struct stored_crash *excerpt)
{
	const struct limits limits = { .parts = parts,
				       .sentences = (parts & QUOTED_PARTS) == QUOTED_PARTS,
				       .frames = 64,
				       .threads = 16,
				       .events = 64,
				       .argv_bytes = SIZE_MAX };

	copy(report, &limits, excerpt);
}
