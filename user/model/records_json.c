#include "model/records_json.h"

#include <sys/wait.h>

#include "base/json.h"
#include "model/signals.h"

#define SCHEMA 1

static void put_strings(struct strbuf *out, const char *name, const char *const *strings,
			size_t count)
{
	json_open(out, name, '[');
	for (size_t i = 0; i < count; i++)
		json_string(out, NULL, strings[i]);
	json_close(out, ']');
}

static void put_signal(struct strbuf *out, const char *name, int signal)
{
	json_string(out, name, signal ? signal_name(signal).text : NULL);
}

static void put_status(struct strbuf *out, const char *name, int signal, int status)
{
	if (signal)
		json_null(out, name);
	else
		json_int(out, name, status);
}

static void put_address(struct strbuf *out, const char *name, bool known, uint64_t address)
{
	if (known)
		json_hex(out, name, address);
	else
		json_null(out, name);
}

static void put_known(struct strbuf *out, const char *name, bool known, uint64_t number)
{
	if (known)
		json_uint(out, name, number);
	else
		json_null(out, name);
}

static void put_sender_details(struct strbuf *out, const struct sender *sender)
{
	json_string(out, "exe", sender->exe);
	if (sender->argc)
		put_strings(out, "argv", sender->argv, sender->argc);
	else
		json_null(out, "argv");
	if (sender->argv_truncated)
		json_bool(out, "argv_truncated", true);
	put_known(out, "uid", sender->has_uid, sender->uid);
	json_string(out, "cgroup", sender->cgroup);
}

static void put_sender(struct strbuf *out, const struct sender *sender, bool detailed)
{
	if (!sender->known) {
		json_null(out, "sender");
		return;
	}
	json_open(out, "sender", '{');
	json_nonzero(out, "pid", sender->pid);
	json_string(out, "comm", sender->comm);
	if (detailed)
		put_sender_details(out, sender);
	json_close(out, '}');
}

static void put_arg(struct strbuf *out, const struct probe_arg *arg)
{
	if (!arg->known)
		json_null(out, NULL);
	else if (arg->type == VALUE_INT)
		json_int(out, NULL, (int64_t)arg->bits);
	else if (arg->type == VALUE_UINT)
		json_uint(out, NULL, arg->bits);
	else if (arg->type == VALUE_HEX)
		json_hex(out, NULL, arg->bits);
	else if (arg->type == VALUE_STRING)
		json_bytes(out, NULL, arg->text, arg->size);
	else
		json_float(out, NULL, probe_arg_float(arg), arg->type == VALUE_FLOAT);
}

static void put_probe(struct strbuf *out, const struct event *event)
{
	bool truncated = false;

	json_string(out, "provider", event->provider);
	json_string(out, "name", event->name);
	json_open(out, "args", '[');
	for (size_t i = 0; i < event->arg_count; i++) {
		put_arg(out, &event->args[i]);
		truncated |= event->args[i].truncated;
	}
	json_close(out, ']');
	if (!truncated)
		return;
	json_open(out, "truncated", '[');
	for (size_t i = 0; i < event->arg_count; i++)
		if (event->args[i].truncated)
			json_uint(out, NULL, i);
	json_close(out, ']');
}

static void put_gaps(struct strbuf *out, const arming_gaps_vec *all)
{
	json_open(out, "gaps", '[');
	vec_for_each(gaps, all) {
		json_open(out, NULL, '{');
		json_string(out, "module", gaps->module);
		json_uint(out, "count", gaps->count);
		json_uint(out, "duration", gaps->nanoseconds);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void put_event_fields(struct strbuf *out, const struct event *event)
{
	switch (event->type) {
	case EVENT_READY:
		json_int(out, "schema", SCHEMA);
		break;
	case EVENT_PROBE:
		put_probe(out, event);
		break;
	case EVENT_ARMED:
	case EVENT_DISARMED:
		json_string(out, "module", event->path);
		put_strings(out, "probes", event->strings, event->string_count);
		json_string(out, "reason", event->detail);
		break;
	case EVENT_FORK:
		json_nonzero(out, "parent", event->parent);
		break;
	case EVENT_EXEC:
		json_string(out, "exe", event->path);
		put_strings(out, "argv", event->strings, event->string_count);
		json_bool(out, "argv_truncated", event->truncated);
		break;
	case EVENT_SIGNAL:
		put_signal(out, "signal", event->signal);
		put_sender(out, &event->sender, false);
		json_bool(out, "ignored", event->ignored);
		break;
	case EVENT_EXIT:
		put_status(out, "status", event->signal, event->status);
		put_signal(out, "signal", event->signal);
		put_sender(out, &event->sender, false);
		break;
	case EVENT_LOST:
		json_uint(out, "count", event->count);
		json_string(out, "stream", event->detail);
		break;
	case EVENT_SUMMARY:
		json_uint(out, "probes", event->totals->probes);
		json_uint(out, "lost", event->totals->lost);
		json_uint(out, "crashes", event->totals->crashes);
		json_uint(out, "recovered_faults", event->totals->recovered_faults);
		put_gaps(out, &event->totals->gaps);
		break;
	case EVENT_TYPES:
		break;
	}
}

static void open_record(struct strbuf *out, const char *type, uint64_t time)
{
	json_open(out, NULL, '{');
	json_string(out, "type", type);
	json_time(out, "time", time);
}

static void put_process(struct strbuf *out, uint32_t pid, uint32_t tid, const char *comm)
{
	json_nonzero(out, "pid", pid);
	json_nonzero(out, "tid", tid);
	json_string(out, "comm", pid ? comm : NULL);
}

static void put_event(struct strbuf *out, const struct event *event)
{
	open_record(out, event_type_name(event->type), event->time);
	if (event->pid || event->type == EVENT_ARMED || event->type == EVENT_DISARMED)
		put_process(out, event->pid, event->tid, event->comm);
	put_event_fields(out, event);
	json_close(out, '}');
}

void event_to_json(struct strbuf *out, const struct event *event)
{
	put_event(out, event);
	strbuf_putc(out, '\n');
}

static void put_variables(struct strbuf *out, const struct frame *frame)
{
	json_open(out, "variables", '[');
	for (size_t i = 0; i < frame->variable_count; i++) {
		json_open(out, NULL, '{');
		json_string(out, "name", frame->variables[i].name);
		json_string(out, "value", frame->variables[i].value);
		json_bool(out, "argument", frame->variables[i].argument);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void put_frames(struct strbuf *out, const char *name, const struct backtrace *backtrace)
{
	json_open(out, name, '[');
	vec_for_each(frame, &backtrace->frames) {
		json_open(out, NULL, '{');
		put_address(out, "address",
			    !frame->withheld && (frame->address || !frame->language),
			    frame->address);
		json_string(out, "module", frame->module);
		json_string(out, "build_id", frame->build_id);
		put_address(out, "offset", frame->module, frame->offset);
		json_string(out, "function", frame->function);
		json_string(out, "file", frame->file);
		json_nonzero(out, "line", frame->line);
		json_bool(out, "inlined", frame->inlined);
		if (frame->language)
			json_string(out, "language", language_name(frame->language));
		if (frame->tail_call)
			json_bool(out, "tail_call", true);
		if (frame->signal_frame)
			json_bool(out, "signal_frame", true);
		if (frame->guessed)
			json_bool(out, "guessed", true);
		if (frame->variable_count)
			put_variables(out, frame);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void put_backtrace(struct strbuf *out, const struct backtrace *backtrace)
{
	put_frames(out, "frames", backtrace);
	json_bool(out, "stack_complete", !backtrace->incomplete);
	json_string(out, "stack_problem", backtrace->incomplete);
}

static void put_cause(struct strbuf *out, const struct report *report)
{
	const struct cause *cause = &report->cause;

	json_open(out, "cause", '{');
	json_string(out, "kind", cause_kind_name(cause->kind));
	json_string(out, "summary", cause->summary);
	put_strings(out, "evidence", cause->evidence.items, cause->evidence.count);
	json_string(out, "next_step", cause->next_step);
	json_string(out, "text", cause->text);
	json_string(out, "message", cause->message);
	json_string(out, "variable", cause->variable);
	json_open(out, "related_events", '[');
	vec_for_each(index, &cause->related)
		put_event(out, &report->timeline.items[*index]);
	json_close(out, ']');
	json_close(out, '}');
}

static void put_identity(struct strbuf *out, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;

	put_process(out, snapshot->pid, report->tid, snapshot->comm[0] ? snapshot->comm : NULL);
	json_string(out, "id", snapshot->id);
	json_string(out, "signature", report->signature);
	put_strings(out, "former_signatures", report->former_signatures.items,
		    report->former_signatures.count);
	json_string(out, "host", snapshot->host);
	json_string(out, "exe", snapshot->exe);
	put_strings(out, "argv", snapshot->argv.items, snapshot->argv.count);
	json_string(out, "thread_name", report->thread_name);
	json_nonzero(out, "ns_pid", snapshot->ns_pid);
	json_string(out, "cgroup", snapshot->cgroup);
}

void label_to_json(struct strbuf *out, const struct crash_label *label)
{
	AUTO_STRBUF value = {};

	/* The writer does not escape a member's name, so both are written as values. */
	json_string(out, NULL, label->key);
	json_string(&value, NULL, label->value);
	strbuf_printf(out, ":%s", strbuf_string(&value));
}

void labels_to_json(struct strbuf *out, const char *name, const struct crash_meta *meta)
{
	json_open(out, name, '{');
	for (size_t i = 0; i < meta->label_count; i++)
		label_to_json(out, &meta->labels[i]);
	json_close(out, '}');
}

static void put_meta(struct strbuf *out, const struct crash_meta *meta)
{
	json_string(out, "boot", meta->boot);
	json_string(out, "unit", meta->unit);
	json_string(out, "container", meta->container);
	json_string(out, "pod", meta->pod);
	labels_to_json(out, "labels", meta);
	json_string(out, "module", meta->module);
	json_string(out, "build_id", meta->build_id);
	json_uint(out, "count", meta->count);
	json_time(out, "first", meta->first);
	json_bool(out, "sample", meta->sample);
}

static void put_fault(struct strbuf *out, const struct report *report)
{
	const struct fault *fault = &report->fault;
	int status = report->snapshot->wait_status;

	put_signal(out, "signal", fault->signal);
	json_string(out, "signal_code",
		    fault->signal ? signal_code_name(fault->signal, fault->code) : NULL);
	json_time(out, "fault_time", fault->time);
	put_address(out, "fault_address", report->has_fault_address, report->fault_address);
	put_sender(out, &report->sender, true);
	put_signal(out, "exit_signal", WTERMSIG(status));
	put_status(out, "exit_status", WTERMSIG(status), WEXITSTATUS(status));
	json_string(out, "instruction", report_instruction(report));
	json_string(out, "machine", report->is_blank ? NULL : report->snapshot->arch->name);
	json_open(out, "registers", '{');
	arch_for_each_register(info, report->snapshot->arch)
		put_address(out, info->name, register_known(&fault->regs, info->reg),
			    fault->regs.value[info->reg]);
	json_close(out, '}');
}

static void put_wait(struct strbuf *out, const struct wait *wait)
{
	if (!wait->kind) {
		json_null(out, "waits_for");
		return;
	}
	json_open(out, "waits_for", '{');
	json_string(out, "kind", wait_kind_name(wait->kind));
	json_nonzero(out, "owner", wait->owner);
	json_bool(out, "owner_exited", wait->owner_exited);
	json_string(out, "name", wait->name);
	put_address(out, "address", wait->address, wait->address);
	json_string(out, "description", wait->text);
	json_close(out, '}');
}

static void put_live_thread(struct strbuf *out, const struct report_thread *thread)
{
	json_open(out, NULL, '{');
	json_uint(out, "tid", thread->tid);
	json_string(out, "name", thread->name);
	json_string(out, "state", thread_state_name(thread->state));
	json_nonzero(out, "waited", thread->idle_time);
	put_wait(out, &thread->wait);
	json_bool(out, "deadlocked", thread->deadlocked);
	json_bool(out, "holds_gil", thread->holds_gil);
	json_bool(out, "approximate", thread->approximate);
	put_backtrace(out, &thread->backtrace);
	json_close(out, '}');
}

static void stacks_to_json(struct strbuf *out, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;

	open_record(out, "stacks", snapshot->time);
	json_uint(out, "pid", snapshot->pid);
	json_string(out, "comm", snapshot->comm);
	json_string(out, "id", snapshot->id);
	json_string(out, "host", snapshot->host);
	json_string(out, "exe", snapshot->exe);
	put_strings(out, "argv", snapshot->argv.items, snapshot->argv.count);
	json_nonzero(out, "ns_pid", snapshot->ns_pid);
	json_string(out, "cgroup", snapshot->cgroup);
	json_string(out, "machine", snapshot->arch->name);
	json_string(out, "signature", *report->signature ? report->signature : NULL);
	if (report->cause.kind == CAUSE_DEADLOCK)
		put_cause(out, report);
	else
		json_null(out, "cause");
	put_strings(out, "findings", report->findings.items, report->findings.count);
	json_open(out, "threads", '[');
	vec_for_each(thread, &report->threads)
		put_live_thread(out, thread);
	json_close(out, ']');
	put_strings(out, "notes", report->notes.items, report->notes.count);
	json_string(out, "saved", report->saved_path);
	json_end_record(out);
}

static void put_oom_process(struct strbuf *out, const char *name,
			    const struct ft_oom_process *process, bool with_size)
{
	json_open(out, name, '{');
	json_nonzero(out, "pid", process->pid);
	json_string(out, "comm", process->comm);
	if (with_size)
		json_uint(out, "rss", process->rss);
	json_close(out, '}');
}

static void put_memory(struct strbuf *out, const struct report *report)
{
	const struct oom_kill *oom = &report->snapshot->oom;
	const struct ft_oom_state *state = &oom->state;
	bool measured = oom->cgroup || state->flags & FT_OOM_IN_HOST;
	bool split = state->flags & FT_OOM_HAS_SPLIT;

	if (report->cause.kind != CAUSE_OOM_KILL)
		return json_null(out, "memory");
	json_open(out, "memory", '{');
	json_string(out, "cgroup", oom->cgroup);
	put_known(out, "limit", measured, state->limit);
	put_known(out, "usage", measured, state->usage);
	put_known(out, "anon", split, state->anon);
	put_known(out, "file", split, state->file);
	put_known(out, "shmem", split, state->shmem);
	put_known(out, "rss", oom_has_state(oom), oom->rss);
	if (oom_has_state(oom))
		put_oom_process(out, "trigger", &state->trigger, false);
	else
		json_null(out, "trigger");
	put_frames(out, "trigger_frames", &report->oom_trigger);
	json_open(out, "largest", '[');
	array_for_each(process, state->largest)
		if (process->comm[0])
			put_oom_process(out, NULL, process, true);
	json_close(out, ']');
	json_close(out, '}');
}

void report_to_json(struct strbuf *out, const struct report *report)
{
	if (report->snapshot->trigger == TRIGGER_LIVE)
		return stacks_to_json(out, report);
	open_record(out, "crash", report->snapshot->time);
	put_identity(out, report);
	if (report->meta)
		put_meta(out, report->meta);
	put_cause(out, report);
	put_fault(out, report);
	put_memory(out, report);
	put_backtrace(out, &report->backtrace);
	put_frames(out, "handler_frames", &report->handler);
	json_open(out, "threads", '[');
	vec_for_each(thread, &report->threads) {
		json_open(out, NULL, '{');
		json_uint(out, "tid", thread->tid);
		json_string(out, "name", thread->name);
		put_backtrace(out, &thread->backtrace);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_open(out, "timeline", '[');
	vec_for_each(event, &report->timeline)
		put_event(out, event);
	json_close(out, ']');
	json_string(out, "last_output", report->snapshot->output.text);
	put_strings(out, "notes", report->notes.items, report->notes.count);
	json_string(out, "saved", report->saved_path);
	json_end_record(out);
}

static void put_sightings(struct strbuf *out, const char *name, const sighting_vec *sightings)
{
	json_open(out, name, '[');
	vec_for_each(sighting, sightings)
		json_string(out, NULL, sighting->name);
	json_close(out, ']');
}

void group_to_json(struct strbuf *out, const struct crash_group *group)
{
	open_record(out, "group", group->last);
	json_string(out, "signature", group->signature);
	json_uint(out, "count", group->count);
	json_uint(out, "hosts", group->hosts);
	json_string(out, "kind", group->newest.kind);
	json_string(out, "exe", group->newest.exe);
	json_time(out, "first", group->first);
	json_time(out, "last", group->last);
	json_string(out, "unit", group->newest.unit);
	json_string(out, "function", group->newest.function);
	json_string(out, "module", group->newest.module);
	json_string(out, "last_id", group->newest.id);
	json_string(out, "last_build_id", group->newest.build_id);
	json_time(out, "first_seen", group->earliest.time);
	json_string(out, "first_host", group->earliest.host);
	json_string(out, "first_build_id", group->earliest.build_id);
	put_sightings(out, "builds", &group->builds);
	put_sightings(out, "images", &group->images);
	json_end_record(out);
}
