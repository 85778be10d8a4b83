/* Makes and closes the links that attach a file's probes to a process. */
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/closer.h"
#include "proc/process.h"
#include "usdt/engine_parts.h"

/* Perf events close one by one. Past this many, probes are no longer armed by default. */
#define MAX_DEFAULT_EVENTS 256
#define RELOCATION_WAIT_NS (2 * NS_PER_SECOND)

void links_close_one(struct usdt_engine *engine, const struct link *link)
{
	engine->event_count -= link->probe != NULL;
	closer_add(engine->closer, link->fd);
}

void links_close(struct usdt_engine *engine, link_vec *links)
{
	vec_for_each(link, links)
		links_close_one(engine, link);
	vec_free(links);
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
		      const struct attachment *attachment, link_vec *links)
{
	const struct usdt_file *file = attachment->file;
	int multi = process->anchor == process->pid ? engine->programs.multi : -1, fd;
	AUTO_VEC VEC(struct uprobe_point) points = {};
	struct fd_path path = fd_path(file->fd);

	engine->generation++;
	vec_for_each(chosen, &file->sites) {
		struct uprobe_point point = chosen->point;

		if (chosen->site->probe->disarmed)
			continue;
		point.cookie = FT_COOKIE(chosen->silent ? 0 : chosen->site->id, engine->generation);
		if (attachment->without_semaphores)
			point.semaphore_offset = 0;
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

/* A loader that never makes the first mapping read-only, as static musl has, leaves no way. */
static int await_semaphores(const struct usdt_engine *engine, const struct process *process,
			    struct attachment *attachment)
{
	if (!attachment->file->aliased_semaphore || attachment->without_semaphores ||
	    semaphores_are_ready(process->anchor, attachment->file))
		return 0;
	attachment->waiting_since = attachment->waiting_since ?: monotonic_ns();
	if (process->pid && !attachment->relocated &&
	    monotonic_ns() - attachment->waiting_since < RELOCATION_WAIT_NS)
		return -EAGAIN;
	/* A timeline says so in its `armed` record, but a script would just miss the hits. */
	attachment->without_semaphores = process->pid && !engine->other_programs;
	return attachment->without_semaphores ? 0 : -ENOTSUP;
}

int links_attach(struct usdt_engine *engine, const struct process *process,
		 struct attachment *attachment, const char **why)
{
	const struct usdt_file *file = attachment->file;
	bool by_events = engine->selection.bounded || process->anchor != process->pid;
	link_vec links = {};
	int result = await_semaphores(engine, process, attachment);

	*why = "its semaphores share a page with other data; link it with -z "
	       "separate-loadable-segments";
	if (result)
		return result;
	if (by_events && !engine->selection.specs->count && !engine->other_programs &&
	    engine->event_count + closer_backlog(engine->closer) + file->sites.count >
		    MAX_DEFAULT_EVENTS) {
		*why = "too many sites would be slow to detach; name probes with --probe";
		/* What a multi link armed before the main thread left goes on working. */
		return attachment->announced && !engine->selection.bounded ? 0 : -E2BIG;
	}
	if (!engine->other_programs && process->pid)
		tracer_count_unarmed_hits(engine->tracer);
	result = make_links(engine, process, attachment, &links);
	*why = result == -EACCES ? "on this kernel that takes CAP_SYS_ADMIN" : strerror(-result);
	/* The old links go only now, so that no hit falls between the two sets. */
	links_close(engine, result ? &links : &attachment->links);
	if (!result)
		attachment->links = links;
	return result;
}

void links_attach_hold(struct usdt_engine *engine, pid_t pid, struct attachment *attachment)
{
	const struct uprobe_point point = { attachment->file->start_offset };
	struct fd_path path = fd_path(attachment->file->fd);
	int program = point.offset ? tracer_hold_program(engine->tracer) : -1;

	if (program < 0)
		return;
	attachment->hold_link =
		engine->programs.multi >= 0
			? uprobe_attach_multi(program, path.text, pid, &point, 1)
			: uprobe_attach_event(program, engine->event_type, path.text, pid, &point);
}
