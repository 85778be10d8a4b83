#include "fleet/report_parser.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/json_parser.h"
#include "base/map.h"
#include "base/text.h"
#include "model/dates.h"
#include "model/signals.h"

#define MAX_RECORD_SIZE (4 << 20) /* parsed, it can take a hundred times as much */
#define NAMELESS_SIGNAL_CODE (-8)
#define HIGHEST_SIGNAL_CODE 128

struct report_parser {
	struct jansson api;
	struct arena *arena;
};

int report_parser_create(struct report_parser **parser, struct error *error)
{
	*parser = must_calloc(1, sizeof(**parser));
	return jansson_load(&(*parser)->api, error);
}

/* Jansson's accessors take NULL, and a value of the wrong type, and give NULL or 0. */
static json_t *member(struct report_parser *p, const json_t *object, const char *name)
{
	return p->api.json_object_get(object, name);
}

static size_t length(struct report_parser *p, const json_t *array)
{
	return p->api.json_array_size(array);
}

static json_t *item(struct report_parser *p, const json_t *array, size_t index)
{
	return p->api.json_array_get(array, index);
}

static const char *text(struct report_parser *p, const json_t *object, const char *name)
{
	return arena_strdup(p->arena, p->api.json_string_value(member(p, object, name)));
}

static uint64_t number(struct report_parser *p, const json_t *object, const char *name)
{
	return p->api.json_integer_value(member(p, object, name));
}

static bool has_number(struct report_parser *p, const json_t *object, const char *name)
{
	const json_t *value = member(p, object, name);

	return json_is_integer(value);
}

static bool flag(struct report_parser *p, const json_t *object, const char *name)
{
	const json_t *value = member(p, object, name);

	return json_is_true(value);
}

static bool address(struct report_parser *p, const json_t *object, const char *name,
		    uint64_t *value)
{
	const char *digits = text(p, object, name);

	*value = digits ? strtoull(digits, NULL, 16) : 0;
	return digits;
}

static uint64_t time_of(struct report_parser *p, const json_t *object, const char *name)
{
	uint64_t time;

	return date_parse(text(p, object, name) ?: "", 0, &time) ? time : 0;
}

static void read_comm(struct report_parser *p, const json_t *object, char comm[COMM_SIZE])
{
	const char *name = text(p, object, "comm") ?: "";
	size_t size = strlen(name);

	/* Replacement characters can make it longer than it was. */
	while (size >= COMM_SIZE || (size && (name[size] & 0xc0) == 0x80))
		size--;
	snprintf(comm, COMM_SIZE, "%.*s", (int)size, name);
}

static void read_strings(struct report_parser *p, const json_t *object, const char *name,
			 string_vec *strings)
{
	const json_t *array = member(p, object, name);

	for (size_t i = 0; i < length(p, array); i++)
		vec_push(strings,
			 arena_strdup(p->arena, p->api.json_string_value(item(p, array, i)) ?: ""));
}

static struct sender read_sender(struct report_parser *p, const json_t *object)
{
	const json_t *from = member(p, object, "sender");
	struct sender sender = { json_is_object(from), number(p, from, "pid") };
	AUTO_VEC string_vec argv = {};

	read_comm(p, from, sender.comm);
	sender.exe = text(p, from, "exe");
	sender.cgroup = text(p, from, "cgroup");
	sender.has_uid = has_number(p, from, "uid");
	sender.uid = number(p, from, "uid");
	read_strings(p, from, "argv", &argv);
	sender.argv = arena_copy(p->arena, argv.items, argv.count * sizeof(char *));
	sender.argc = argv.count;
	sender.argv_truncated = flag(p, from, "argv_truncated");
	return sender;
}

static void read_frame(struct report_parser *p, const json_t *from, struct frame *frame)
{
	const json_t *variables = member(p, from, "variables");

	*frame = (struct frame){ .module = text(p, from, "module"),
				 .build_id = text(p, from, "build_id"),
				 .function = text(p, from, "function"),
				 .file = text(p, from, "file"),
				 .line = number(p, from, "line"),
				 .language = language_parse(text(p, from, "language")),
				 .inlined = flag(p, from, "inlined"),
				 .tail_call = flag(p, from, "tail_call"),
				 .signal_frame = flag(p, from, "signal_frame"),
				 .guessed = flag(p, from, "guessed"),
				 .variable_count = length(p, variables) };
	frame->withheld = !address(p, from, "address", &frame->address);
	address(p, from, "offset", &frame->offset);
	frame->variables = arena_alloc(p->arena, frame->variable_count * sizeof(struct variable));
	for (size_t i = 0; i < frame->variable_count; i++) {
		const json_t *variable = item(p, variables, i);

		frame->variables[i] = (struct variable){ text(p, variable, "name") ?: "",
							 text(p, variable, "value") ?: "",
							 flag(p, variable, "argument") };
	}
}

static void read_frames(struct report_parser *p, const json_t *frames, struct backtrace *backtrace)
{
	for (size_t i = 0; i < length(p, frames); i++)
		read_frame(p, item(p, frames, i), vec_add(&backtrace->frames));
}

static void read_backtrace(struct report_parser *p, const json_t *from, struct backtrace *backtrace)
{
	read_frames(p, member(p, from, "frames"), backtrace);
	backtrace->incomplete = text(p, from, "stack_problem");
}

static struct probe_arg read_arg(struct report_parser *p, const json_t *value)
{
	struct probe_arg arg = { .known = !json_is_null(value) };
	const char *string = p->api.json_string_value(value);
	double real = p->api.json_real_value(value);

	if (string) {
		arg.type = VALUE_STRING;
		arg.size = p->api.json_string_length(value);
		arg.text = arena_copy(p->arena, string, arg.size);
		arg.bits = strtoull(arg.text, NULL, 16);
		if (streq(arg.text, arena_printf(p->arena, "0x%" PRIx64, arg.bits)))
			arg.type = VALUE_HEX;
	} else if (json_is_real(value)) {
		arg.type = VALUE_DOUBLE;
		memcpy(&arg.bits, &real, sizeof(real));
	} else {
		arg.bits = p->api.json_integer_value(value);
	}
	return arg;
}

static void read_probe(struct report_parser *p, const json_t *from, struct event *event)
{
	const json_t *args = member(p, from, "args"), *cut = member(p, from, "truncated");

	event->provider = text(p, from, "provider") ?: "";
	event->name = text(p, from, "name") ?: "";
	event->arg_count = MIN(length(p, args), FT_MAX_ARGS);
	event->args = arena_alloc(p->arena, event->arg_count * sizeof(struct probe_arg));
	for (size_t i = 0; i < event->arg_count; i++)
		event->args[i] = read_arg(p, item(p, args, i));
	for (size_t i = 0; i < length(p, cut); i++) {
		uint64_t index = p->api.json_integer_value(item(p, cut, i));

		if (index < event->arg_count)
			event->args[index].truncated = true;
	}
}

/* False for a type of event that no timeline of ours has. */
static bool read_event(struct report_parser *p, const json_t *from, struct event *event)
{
	const char *type = text(p, from, "type");
	AUTO_VEC string_vec strings = {};

	*event = (struct event){ EVENT_PROBE, time_of(p, from, "time"), number(p, from, "pid"),
				 number(p, from, "tid") };
	while (event->type <= EVENT_EXIT && !streq(type, event_type_name(event->type)))
		event->type++;
	read_comm(p, from, event->comm);
	if (event->type == EVENT_PROBE)
		read_probe(p, from, event);
	event->path = text(p, from, event->type == EVENT_EXEC ? "exe" : "module") ?: "";
	read_strings(p, from, event->type == EVENT_EXEC ? "argv" : "probes", &strings);
	event->strings = arena_copy(p->arena, strings.items, strings.count * sizeof(char *));
	event->string_count = strings.count;
	event->truncated = flag(p, from, "argv_truncated");
	event->detail = text(p, from, "reason") ?: "";
	event->parent = number(p, from, "parent");
	event->signal = signal_parse(text(p, from, "signal"));
	event->status = (int)number(p, from, "status");
	event->sender = read_sender(p, from);
	event->ignored = flag(p, from, "ignored");
	return event->type <= EVENT_EXIT;
}

static void read_cause(struct report_parser *p, const json_t *from, struct report *report)
{
	const json_t *related = member(p, from, "related_events");
	enum cause_kind kind = cause_kind_parse(text(p, from, "kind"));
	struct cause *cause = &report->cause;
	AUTO_MAP by_time = {};

	*cause = (struct cause){ .kind = kind == CAUSE_KINDS ? CAUSE_UNKNOWN : kind,
				 .summary = text(p, from, "summary") ?: "",
				 .next_step = text(p, from, "next_step") ?: "",
				 .text = text(p, from, "text"),
				 .message = text(p, from, "message"),
				 .variable = text(p, from, "variable") };
	read_strings(p, from, "evidence", &cause->evidence);
	vec_for_each(event, &report->timeline)
		map_put(&by_time, KEY(event->time), event);
	for (size_t i = 0; i < length(p, related); i++) {
		uint64_t time = time_of(p, item(p, related, i), "time");
		const struct event *event = map_remove(&by_time, KEY(time));

		if (event)
			vec_push(&cause->related, event - report->timeline.items);
	}
}

static void read_fault(struct report_parser *p, const json_t *from, struct report *report)
{
	const char *code = text(p, from, "signal_code"),
		   *instruction = text(p, from, "instruction");
	struct fault *fault = &report->fault;
	uint64_t value;

	fault->time = time_of(p, from, "fault_time");
	fault->signal = signal_parse(text(p, from, "signal"));
	for (fault->code = HIGHEST_SIGNAL_CODE; fault->code > NAMELESS_SIGNAL_CODE; fault->code--)
		if (streq(code, signal_code_name(fault->signal, fault->code)))
			break;
	arch_for_each_register(info, report->snapshot->arch)
		if (address(p, member(p, from, "registers"), info->name, &value))
			register_set(&fault->regs, info->reg, value);
	report->has_fault_address = address(p, from, "fault_address", &report->fault_address);
	report->sender = read_sender(p, from);
	if (instruction)
		vec_push(&report->listing, { fault->regs.value[REGISTER_PC], instruction, true });
}

static void read_oom_process(struct report_parser *p, const json_t *from,
			     struct ft_oom_process *process)
{
	process->pid = number(p, from, "pid");
	process->rss = number(p, from, "rss");
	read_comm(p, from, process->comm);
}

static void read_memory(struct report_parser *p, const json_t *from, struct oom_kill *oom)
{
	struct ft_oom_state *state = &oom->state;

	oom->cgroup = text(p, from, "cgroup");
	oom->rss = number(p, from, "rss");
	*state = (struct ft_oom_state){ .limit = number(p, from, "limit"),
					.usage = number(p, from, "usage"),
					.anon = number(p, from, "anon"),
					.file = number(p, from, "file"),
					.shmem = number(p, from, "shmem") };
	state->flags = oom->cgroup ? FT_OOM_IN_CGROUP : state->limit ? FT_OOM_IN_HOST : 0;
	state->flags |= has_number(p, from, "anon") ? FT_OOM_HAS_SPLIT : 0;
	read_oom_process(p, member(p, from, "trigger"), &state->trigger);
	for (size_t i = 0; i < FT_OOM_LARGEST; i++)
		read_oom_process(p, item(p, member(p, from, "largest"), i), &state->largest[i]);
}

static void read_process(struct report_parser *p, const json_t *from, struct snapshot *snapshot)
{
	snapshot->cgroup = text(p, from, "cgroup");
	snapshot->output.text = text(p, from, "last_output");
	snapshot->pid = number(p, from, "pid");
	snapshot->ns_pid = number(p, from, "ns_pid");
	snapshot->wait_status = W_EXITCODE((uint8_t)number(p, from, "exit_status"),
					   signal_parse(text(p, from, "exit_signal")));
	read_comm(p, from, snapshot->comm);
	read_memory(p, member(p, from, "memory"), &snapshot->oom);
	read_strings(p, from, "argv", &snapshot->argv);
}

static void read_report(struct report_parser *p, const json_t *from, struct report *report)
{
	const json_t *threads = member(p, from, "threads"), *timeline = member(p, from, "timeline");

	report->tid = number(p, from, "tid");
	report->thread_name = text(p, from, "thread_name") ?: "";
	read_strings(p, from, "former_signatures", &report->former_signatures);
	read_fault(p, from, report);
	read_backtrace(p, from, &report->backtrace);
	read_frames(p, member(p, from, "handler_frames"), &report->handler);
	report->handled = report->handler.frames.count;
	read_frames(p, member(p, member(p, from, "memory"), "trigger_frames"),
		    &report->oom_trigger);
	for (size_t i = 0; i < length(p, threads); i++) {
		const json_t *thread = item(p, threads, i);

		vec_push(&report->threads,
			 { number(p, thread, "tid"), text(p, thread, "name") ?: "" });
		read_backtrace(p, thread, &vec_last(&report->threads)->backtrace);
	}
	for (size_t i = 0; i < length(p, timeline); i++)
		if (!read_event(p, item(p, timeline, i), vec_add(&report->timeline)))
			report->timeline.count--;
	read_cause(p, member(p, from, "cause"), report);
	read_strings(p, from, "notes", &report->notes);
}

bool report_parse(struct report_parser *p, const char *json, size_t size,
		  struct stored_crash *crash)
{
	json_t *record =
		size > MAX_RECORD_SIZE ? NULL : p->api.json_loadb(json, size, JSON_ALLOW_NUL, NULL);
	bool valid = streq(p->api.json_string_value(member(p, record, "type")), "crash");

	crash->snapshot.arch = arch_by_name(p->api.json_string_value(member(p, record, "machine")));
	valid = valid && crash->snapshot.arch;
	if (valid) {
		p->arena = &crash->snapshot.arena;
		crash->report.snapshot = &crash->snapshot;
		read_process(p, record, &crash->snapshot);
		read_report(p, record, &crash->report);
	}
	if (record)
		p->api.json_delete(record);
	return valid;
}

void report_parse_labels(struct report_parser *p, const char *json, size_t size,
			 struct stored_crash *crash)
{
	json_t *object = size > MAX_RECORD_SIZE ? NULL : p->api.json_loadb(json, size, 0, NULL);
	struct arena *arena = &crash->snapshot.arena;
	AUTO_VEC VEC(struct crash_label) labels = {};

	for (void *at = p->api.json_object_iter(object); at;
	     at = p->api.json_object_iter_next(object, at)) {
		const char *value = p->api.json_string_value(p->api.json_object_iter_value(at));

		if (value)
			vec_push(&labels,
				 { .key = arena_strdup(arena, p->api.json_object_iter_key(at)),
				   .value = arena_strdup(arena, value) });
	}
	crash->meta.labels = arena_copy(arena, labels.items, labels.count * sizeof(*labels.items));
	crash->meta.label_count = labels.count;
	if (object)
		p->api.json_delete(object);
}
