#include "usdt/engine.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/closer.h"
#include "kernel/features.h"
#include "proc/process.h"

/* Perf events close one by one. Past this many, probes are no longer armed by default. */
#define MAX_DEFAULT_EVENTS 256
#define RELOCATION_WAIT_NS (2 * NS_PER_SECOND)

struct link {
	int fd;
	const struct usdt_probe *probe; /* NULL for a multi link, which has them all */
};

typedef VEC(struct link) link_vec;

/* A file in a process. */
struct attachment {
	struct usdt_file *file;
	link_vec links;
	bool mapped;   /* in the current image; a link outlives an exec, ready for the next time */
	bool expected; /* by the image that a launched command is about to exec */
	bool stale;    /* the links are not what is wanted */
	bool announced;
	uint64_t waiting_since;
	const char *reason;
};

struct process {
	pid_t pid;
	pid_t anchor; /* the thread that the links go through */
	VEC(struct attachment) attachments;
};

struct usdt_engine {
	struct usdt_selection selection;
	struct tracer *tracer;
	struct usdt_programs programs;
	bool other_programs; /* not the tracer's, so a hit that two links report counts twice */
	usdt_report_fn *report;
	void *context;
	struct closer *closer;
	struct map processes;
	int_vec dirty;
	int event_type;
	size_t event_count; /* of links that are perf events */
	uint32_t generation;
};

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

static void close_link(struct usdt_engine *engine, const struct link *link)
{
	engine->event_count -= link->probe != NULL;
	closer_add(engine->closer, link->fd);
}

static void close_links(struct usdt_engine *engine, link_vec *links)
{
	vec_for_each(link, links)
		close_link(engine, link);
	vec_free(links);
}

void usdt_engine_remove(struct usdt_engine *engine, pid_t pid)
{
	struct process *process = map_remove(&engine->processes, KEY(pid));

	if (!process)
		return;
	vec_for_each(attachment, &process->attachments) {
		close_links(engine, &attachment->links);
		if (!--attachment->file->users)
			close_fd(&attachment->file->fd);
	}
	if (process->anchor != pid)
		tracer_set_anchor(engine->tracer, process->anchor, false);
	vec_free(&process->attachments);
	free(process);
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
	closer_destroy(engine->closer);
	map_deinit(&engine->processes);
	vec_free(&engine->dirty);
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
	vec_push(&process->attachments, { .file = file, .stale = true });
	return vec_last(&process->attachments);
}

void usdt_engine_add_file(struct usdt_engine *engine, pid_t pid, struct usdt_file *file, int fd,
			  bool expected)
{
	struct attachment *attachment;

	/* A timeline shows when a file was armed, and a script's output does not. */
	if (expected && file->aliased_semaphore && engine->other_programs)
		notice("%s is armed only once it has started, so its first events are missed; link "
		       "it with -z separate-loadable-segments",
		       base_name(file->path));
	if (file->prearmed || (expected && file->aliased_semaphore))
		return;
	if (file->fd < 0)
		file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	file->prearmed = pid == ALL_PROCESSES;
	attachment = attachment_of(engine, pid, file);
	attachment->mapped = true;
	attachment->expected |= expected;
	attachment->reason = file->prearmed ? "in every process that maps the file"
			     : expected	    ? "before its first instruction"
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
			close_link(engine, link);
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

static int attach_event(struct usdt_engine *engine, const char *path, pid_t tid,
			const struct uprobe_point *point)
{
	int program = engine->other_programs ? engine->programs.event
					     : tracer_event_program(engine->tracer);

	return program < 0 ? program
			   : uprobe_attach_event(program, engine->event_type, path, tid, point);
}

static int make_links(struct usdt_engine *engine, const struct process *process,
		      const struct usdt_file *file, link_vec *links)
{
	int multi = process->anchor == process->pid ? engine->programs.multi : -1, fd;
	AUTO_VEC VEC(struct uprobe_point) points = {};
	struct fd_path path = fd_path(file->fd);

	engine->generation++;
	vec_for_each(chosen, &file->sites) {
		struct uprobe_point point = chosen->point;

		if (chosen->site->probe->disarmed)
			continue;
		point.cookie = FT_COOKIE(chosen->silent ? 0 : chosen->site->id, engine->generation);
		if (multi >= 0) {
			vec_push(&points, point);
			continue;
		}
		fd = attach_event(engine, path.text, process->anchor, &point);
		if (fd < 0)
			return fd;
		vec_push(links, { fd, chosen->site->probe });
		engine->event_count++;
	}
	if (!points.count)
		return 0;
	fd = uprobe_attach_multi(multi, path.text, process->pid, points.items, points.count);
	if (fd >= 0)
		vec_push(links, { fd });
	return MIN(fd, 0);
}

/*
 * The kernel raises a semaphore in the first writable mapping of its page. Where the file has two,
 * that is the wrong one until the loader has made it read-only.
 */
static bool semaphores_are_ready(pid_t tid, const struct usdt_file *file)
{
	AUTO_VEC file_mapping_vec mappings = {};
	AUTO_ARENA arena = {};
	int writable = 0, all = 0;

	process_read_mappings(tid, &arena, &mappings);
	vec_for_each(mapping, &mappings) {
		if (mapping->inode != file->id.inode ||
		    file->aliased_semaphore - mapping->offset >= mapping->end - mapping->start)
			continue;
		/* The second mapping is made last, so a writable one before it is not the one. */
		writable = mapping->writable ? writable + 1 : writable ? 2 : 0;
		all++;
	}
	return writable == 1 && all > 1;
}

/* Returns 0, -EAGAIN to be called again, or another -errno with *why set. */
static int attach(struct usdt_engine *engine, struct process *process,
		  struct attachment *attachment, const char **why)
{
	const struct usdt_file *file = attachment->file;
	bool by_events = engine->selection.bounded || process->anchor != process->pid;
	link_vec links = {};
	int result;

	if (file->aliased_semaphore && !semaphores_are_ready(process->anchor, file)) {
		attachment->waiting_since = attachment->waiting_since ?: monotonic_ns();
		*why = "its semaphores share a page with other data; link it with -z "
		       "separate-loadable-segments";
		return process->pid && monotonic_ns() - attachment->waiting_since <
					       RELOCATION_WAIT_NS
			       ? -EAGAIN
			       : -ENOTSUP;
	}
	if (by_events && !engine->selection.specs->count && !engine->other_programs &&
	    engine->event_count + closer_backlog(engine->closer) + file->sites.count >
		    MAX_DEFAULT_EVENTS) {
		*why = "too many sites would be slow to detach; name probes with --probe";
		/* What a multi link armed before the main thread left goes on working. */
		return attachment->announced && !engine->selection.bounded ? 0 : -E2BIG;
	}
	result = make_links(engine, process, file, &links);
	*why = result == -EACCES ? "on this kernel that takes CAP_SYS_ADMIN" : strerror(-result);
	/* The old links go only now, so that no hit falls between the two sets. */
	close_links(engine, result ? &links : &attachment->links);
	if (!result)
		attachment->links = links;
	return result;
}

static void announce(struct usdt_engine *engine, pid_t pid, struct attachment *attachment)
{
	AUTO_FREE char *reason =
		must_printf("%s%s", attachment->reason,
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
			close_links(engine, &attachment->links);
		if (!attachment->mapped)
			continue;
		if (attachment->stale)
			result = choose_anchor(engine, process)
					 ? attach(engine, process, attachment, &why)
					 : -ESRCH;
		attachment->stale = result == -EAGAIN || result == -ESRCH;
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
	*again = engine->dirty.count;
	return worst;
}
