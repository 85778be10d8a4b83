#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/closer.h"
#include "kernel/features.h"
#include "proc/process.h"
#include "usdt/engine_parts.h"

#define FORK_LULL_NS (200 * NS_PER_MS)
#define MAX_ENDED_LINKS 64

struct usdt_engine *usdt_engine_create(struct usdt_registry *registry, const probe_spec_vec *specs,
				       const struct usdt_programs *programs, usdt_report_fn *report,
				       void *context)
{
	struct usdt_engine *engine = must_calloc(1, sizeof(*engine));
	bool multi;

	engine->other_programs = programs;
	engine->programs =
		programs
			? *programs
			: (struct usdt_programs){ .multi = tracer_multi_program(registry->tracer) };
	multi = engine->programs.multi >= 0;
	usdt_selection_init(&engine->selection, registry, specs, !multi);
	engine->tracer = registry->tracer;
	engine->report = report;
	engine->context = context;
	engine->closer = closer_create(multi);
	engine->event_type = feature_uprobe_event_type();
	return engine;
}

struct usdt_selection *usdt_engine_selection(struct usdt_engine *engine)
{
	return &engine->selection;
}

static bool has_armed_probe(const struct usdt_file *file)
{
	vec_for_each(chosen, &file->sites)
		if (!chosen->site->probe->disarmed)
			return true;
	return false;
}

static void end_gap(struct attachment *attachment, uint64_t time)
{
	struct arming_gaps *gaps = &attachment->file->gaps;

	if (attachment->unarmed_since && has_armed_probe(attachment->file)) {
		gaps->count++;
		gaps->nanoseconds += time - MIN(time, attachment->unarmed_since);
	}
	attachment->unarmed_since = 0;
}

void usdt_engine_set_time(struct usdt_engine *engine, uint64_t time)
{
	engine->time = time;
}

static int by_count(const void *left, const void *right)
{
	const struct arming_gaps *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: strcmp(a->module, b->module);
}

void usdt_engine_list_gaps(struct usdt_engine *engine, arming_gaps_vec *all)
{
	map_for_each(entry, &engine->processes)
		vec_for_each(attachment, &((struct process *)entry->value)->attachments)
			end_gap(attachment, tracer_now(engine->tracer));
	map_for_each(entry, &engine->selection.files) {
		struct usdt_file *file = entry->value;

		file->gaps.module = file->path;
		file->gaps.cannot_prearm = file->aliased_semaphore;
		if (file->gaps.count)
			vec_push(all, file->gaps);
	}
	vec_sort(all, by_count);
}

void usdt_engine_remove(struct usdt_engine *engine, pid_t pid)
{
	struct process *process = map_remove(&engine->processes, KEY(pid));

	if (!process)
		return;
	vec_for_each(attachment, &process->attachments) {
		end_gap(attachment, engine->time);
		links_close(engine, &attachment->links);
		if (attachment->hold_link >= 0)
			closer_add(engine->closer, attachment->hold_link);
		if (!--attachment->file->users)
			close_fd(&attachment->file->fd);
	}
	if (process->anchor != pid)
		tracer_set_anchor(engine->tracer, process->anchor, false);
	vec_free(&process->attachments);
	free(process);
}

/*
 * Closing a link takes the breakpoints out of every process that has no link of its own. That
 * includes new children, whose hits could then not be counted. So it waits for a lull in the forks.
 */
void usdt_engine_exit(struct usdt_engine *engine, pid_t pid)
{
	struct process *process = map_get(&engine->processes, KEY(pid));

	if (process && !engine->other_programs) {
		vec_for_each(attachment, &process->attachments) {
			if (attachment->links.count != 1 || attachment->links.items->probe)
				continue;
			vec_push(&engine->ended_links, attachment->links.items[0]);
			attachment->links.count = 0;
		}
	}
	usdt_engine_remove(engine, pid);
}

void usdt_engine_prune(struct usdt_engine *engine)
{
	struct ft_process watched;

	map_for_each(entry, &engine->processes) {
		pid_t pid = ((struct process *)entry->value)->pid;

		if (pid != ALL_PROCESSES && !tracer_get_process(engine->tracer, pid, &watched))
			usdt_engine_remove(engine, pid);
	}
}

void usdt_engine_destroy(struct usdt_engine *engine)
{
	if (!engine)
		return;
	map_for_each(entry, &engine->processes)
		usdt_engine_remove(engine, ((struct process *)entry->value)->pid);
	links_close(engine, &engine->ended_links);
	closer_destroy(engine->closer);
	map_deinit(&engine->processes);
	vec_free(&engine->dirty);
	vec_free(&engine->new_children);
	usdt_selection_deinit(&engine->selection);
	free(engine);
}

static struct attachment *attachment_of(struct usdt_engine *engine, pid_t pid,
					struct usdt_file *file)
{
	struct process *process = map_get(&engine->processes, KEY(pid));

	if (!process) {
		process = must_calloc(1, sizeof(*process));
		process->pid = process->anchor = pid;
		map_put(&engine->processes, KEY(pid), process);
	}
	vec_push(&engine->dirty, pid);
	vec_for_each(attachment, &process->attachments)
		if (attachment->file == file)
			return attachment;
	file->users++;
	vec_push(&process->attachments, { .file = file, .stale = true, .hold_link = -1 });
	return vec_last(&process->attachments);
}

static void hold_at_start(struct usdt_engine *engine, pid_t pid, struct attachment *attachment)
{
	links_attach_hold(engine, pid, attachment);
	/* A timeline shows the gap, and a script's output does not. */
	if (attachment->hold_link < 0 && engine->other_programs)
		notice("%s is armed only once it has started, so its first events are missed; link "
		       "it with -z separate-loadable-segments",
		       base_name(attachment->file->path));
}

void usdt_engine_add_file(struct usdt_engine *engine, pid_t pid, struct usdt_file *file, int fd,
			  bool expected)
{
	struct attachment *attachment;

	if (file->prearmed)
		return;
	if (file->fd < 0)
		file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	file->prearmed = pid == ALL_PROCESSES;
	attachment = attachment_of(engine, pid, file);
	if (!attachment->links.count && attachment->hold_link < 0 && !expected && pid)
		attachment->unarmed_since = attachment->unarmed_since ?: engine->time;
	attachment->wrong_semaphores |=
		file->aliased_semaphore && attachment->links.count && !attachment->mapped;
	attachment->awaits_exec = expected && file->aliased_semaphore;
	if (attachment->awaits_exec && attachment->hold_link < 0)
		hold_at_start(engine, pid, attachment);
	attachment->mapped = true;
	attachment->expected |= expected;
	attachment->reason = file->prearmed ? "in every process that maps the file"
			     : expected || attachment->hold_link >= 0
				     ? "before its first instruction"
				     : "the file is mapped";
}

void usdt_engine_fork(struct usdt_engine *engine, pid_t parent_pid, pid_t child)
{
	const struct process *parent =
		parent_pid ? map_get(&engine->processes, KEY(parent_pid)) : NULL;

	usdt_engine_remove(engine, child);
	if (!parent || parent_pid == child)
		return;
	vec_for_each(inherited, &parent->attachments) {
		struct attachment *attachment;

		if (!inherited->mapped || inherited->file->not_inherited)
			continue;
		attachment = attachment_of(engine, child, inherited->file);
		attachment->mapped = true;
		attachment->reason = "a new process";
		attachment->unarmed_since = engine->fork_time = engine->time;
		attachment->without_semaphores = inherited->without_semaphores;
		attachment->wrong_semaphores = inherited->wrong_semaphores;
	}
}

/* Appends the names of a file's probes that are not disarmed, each once. */
static void list_probes(const struct usdt_file *file, string_vec *names)
{
	AUTO_MAP listed = {};

	vec_for_each(chosen, &file->sites) {
		struct usdt_probe *probe = chosen->site->probe;

		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every site has a probe
		if (probe->disarmed || map_get(&listed, KEY(probe->id)))
			continue;
		map_put(&listed, KEY(probe->id), probe);
		vec_push(names, probe->full_name);
	}
}

static void report(struct usdt_engine *engine, enum event_type type, pid_t pid,
		   const struct usdt_file *file, const struct usdt_probe *only, const char *reason)
{
	struct event event = { .type = type, .pid = pid, .tid = pid, .path = file->path };
	AUTO_VEC string_vec names = {};

	if (only)
		vec_push(&names, only->full_name);
	else
		list_probes(file, &names);
	event.strings = names.items;
	event.string_count = names.count;
	event.detail = reason;
	if (names.count || (type == EVENT_ARMED && file->bounded))
		engine->report(engine->context, &event);
}

void usdt_engine_exec(struct usdt_engine *engine, const struct ft_exec *exec)
{
	pid_t pid = (pid_t)exec->header.pid;
	struct process *process = map_get(&engine->processes, KEY(pid));

	if (!process)
		return;
	if (exec->by_other_thread || process->anchor != pid ||
	    (exec->gained_privilege && engine->selection.bounded)) {
		vec_for_each(attachment, &process->attachments)
			if (attachment->announced)
				report(engine, EVENT_DISARMED, pid, attachment->file, NULL,
				       "the kernel drops them at such an exec");
		usdt_engine_remove(engine, pid);
		return;
	}
	vec_for_each(attachment, &process->attachments) {
		end_gap(attachment, engine->time);
		attachment->mapped = attachment->expected;
		attachment->announced &= attachment->expected;
		attachment->expected = false;
	}
}

void usdt_engine_anchor_exit(struct usdt_engine *engine, pid_t pid, pid_t tid)
{
	struct process *process = map_get(&engine->processes, KEY(pid));

	if (!process || process->anchor != tid)
		return;
	vec_for_each(attachment, &process->attachments) {
		/* A multi link goes on reporting, but perf events end with their thread. */
		if (attachment->announced && attachment->links.count &&
		    attachment->links.items->probe) {
			report(engine, EVENT_DISARMED, pid, attachment->file, NULL,
			       "the thread that they were attached through has exited");
			attachment->announced = false;
		} else if (attachment->links.count && engine->other_programs) {
			continue;
		}
		attachment->stale = true;
		attachment->reason = "through another thread";
	}
	vec_push(&engine->dirty, pid);
}

static bool has_probe(const struct usdt_file *file, const struct usdt_probe *probe)
{
	vec_for_each(chosen, &file->sites)
		if (chosen->site->probe == probe)
			return true;
	return false;
}

static void drop_probe(struct usdt_engine *engine, pid_t pid, struct attachment *attachment,
		       const struct usdt_probe *probe)
{
	for (size_t i = attachment->links.count; i--;) {
		const struct link *link = &attachment->links.items[i];

		if (link->probe == probe) {
			links_close_one(engine, link);
			vec_erase(&attachment->links, i, 1);
		} else if (!link->probe) {
			attachment->stale = true;
			vec_push(&engine->dirty, pid);
		}
	}
}

void usdt_engine_disarm(struct usdt_engine *engine, struct usdt_probe *probe, const char *reason)
{
	usdt_registry_disarm(engine->selection.registry, probe);
	map_for_each(entry, &engine->processes) {
		struct process *process = entry->value;

		vec_for_each(attachment, &process->attachments) {
			if (!has_probe(attachment->file, probe))
				continue;
			drop_probe(engine, process->pid, attachment, probe);
			if (attachment->announced)
				report(engine, EVENT_DISARMED, process->pid, attachment->file,
				       probe, reason);
		}
	}
}

static void announce(struct usdt_engine *engine, pid_t pid, struct attachment *attachment)
{
	AUTO_FREE char *reason =
		must_printf("%s%s%s", attachment->reason,
			    attachment->without_semaphores || attachment->wrong_semaphores
				    ? "; probes that test a semaphore stay silent, unless it is "
				      "linked with -z separate-loadable-segments"
				    : "",
			    attachment->file->bounded
				    ? "; only a few by default, as this kernel detaches slowly"
				    : "");

	attachment->announced = true;
	report(engine, EVENT_ARMED, pid, attachment->file, NULL, reason);
}

/* False if no thread is left. */
static bool choose_anchor(struct usdt_engine *engine, struct process *process)
{
	if (process->pid == ALL_PROCESSES || thread_is_live(process->anchor))
		return true;
	/* Ask to hear of the thread's exit, and then make sure that it has not gone already. */
	do {
		process->anchor = process_live_thread(process->pid);
		tracer_set_anchor(engine->tracer, process->anchor, process->anchor != 0);
	} while (process->anchor && !thread_is_live(process->anchor));
	return process->anchor;
}

static int sync_process(struct usdt_engine *engine, struct process *process, int_vec *again,
			struct error *error)
{
	int worst = 0;

	vec_for_each(attachment, &process->attachments) {
		const char *why = NULL;
		int result = 0;

		if (attachment->stale && !attachment->mapped)
			links_close(engine, &attachment->links);
		if (!attachment->mapped || attachment->awaits_exec)
			continue;
		if (attachment->stale)
			result = choose_anchor(engine, process)
					 ? links_attach(engine, process, attachment, &why)
					 : -ESRCH;
		attachment->stale = result == -EAGAIN || result == -ESRCH;
		if (!attachment->stale)
			end_gap(attachment, tracer_now(engine->tracer));
		if (attachment->stale) {
			if (process->anchor)
				vec_push(again, process->pid);
		} else if (result) {
			AUTO_FREE char *reason = must_printf("cannot be armed: %s", why);

			report(engine, EVENT_DISARMED, process->pid, attachment->file, NULL,
			       reason);
			worst = error_set(error, -result, "the probes of %s %s",
					  attachment->file->path, reason);
			attachment->mapped = false;
			attachment->stale = true;
		} else if (!attachment->announced) {
			announce(engine, process->pid, attachment);
		}
	}
	return worst;
}

void usdt_engine_held(struct usdt_engine *engine, pid_t pid)
{
	struct process *process = map_get(&engine->processes, KEY(pid));
	struct error ignored; /* it is reported as an event */

	if (!process) {
		tracer_release(engine->tracer, pid);
		return;
	}
	/* The loader relocates every file before it runs any. */
	vec_for_each(attachment, &process->attachments)
		attachment->relocated = attachment->hold_link >= 0;
	sync_process(engine, process, &engine->dirty, &ignored);
	if (tracer_release(engine->tracer, pid))
		return;
	vec_for_each(attachment, &process->attachments) {
		if (attachment->relocated) {
			attachment->unarmed_since = engine->time;
			end_gap(attachment, tracer_now(engine->tracer));
		}
	}
}

void usdt_engine_add_child(struct usdt_engine *engine, pid_t pid)
{
	vec_push(&engine->new_children, pid);
}

int usdt_engine_sync(struct usdt_engine *engine, bool *again, struct error *error)
{
	AUTO_VEC int_vec dirty = engine->dirty;
	pid_t last = -1;
	int worst = 0;

	engine->dirty = (int_vec){};
	vec_for_each(pid, &dirty) {
		struct process *process = map_get(&engine->processes, KEY(*pid));

		if (process && *pid != last)
			worst = sync_process(engine, process, &engine->dirty, error) ?: worst;
		last = *pid;
	}
	vec_for_each(pid, &engine->new_children)
		tracer_set_child_armed(engine->tracer, *pid);
	engine->new_children.count = 0;
	if (engine->ended_links.count >= MAX_ENDED_LINKS ||
	    tracer_now(engine->tracer) > engine->fork_time + FORK_LULL_NS)
		links_close(engine, &engine->ended_links);
	*again = engine->dirty.count;
	return worst;
}
