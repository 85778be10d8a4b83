#include "target/fatal_hooks.h"

#include <errno.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/map.h"
#include "elf/rust_symbol.h"
#include "kernel/closer.h"
#include "kernel/features.h"
#include "runtime/fatal.h"

/* Perf events close one by one, and each holds up the opening of the next. */
#define MAX_CLOSING_EVENTS 64

struct hook_link {
	struct hook_key {
		struct ft_file_id file;
		uint64_t pid; /* 0 for all */
	} key;
	int fd; /* -1 while it is being made, and if that failed */
	bool busy;
};

struct fatal_hooks {
	struct tracer *tracer;
	bool by_file, multi, warned;
	int event_type;
	struct closer *closer;
	pthread_mutex_t lock;
	struct map links;
};

struct fatal_hooks *fatal_hooks_create(struct tracer *tracer, bool by_file)
{
	struct fatal_hooks *hooks = must_calloc(1, sizeof(*hooks));

	*hooks = (struct fatal_hooks){ .tracer = tracer,
				       .by_file = by_file,
				       .multi = feature_uprobe_multi(),
				       .event_type = feature_uprobe_event_type() };
	hooks->closer = closer_create(hooks->multi);
	lock_init_urgent(&hooks->lock);
	return hooks;
}

bool fatal_hooks_are_by_file(const struct fatal_hooks *hooks)
{
	return hooks->by_file;
}

static void drop_link(struct fatal_hooks *hooks, struct hook_link *link)
{
	if (link->busy)
		return;
	if (link->fd >= 0)
		closer_add(hooks->closer, link->fd);
	map_remove(&hooks->links, KEY(link->key));
	free(link);
}

void fatal_hooks_destroy(struct fatal_hooks *hooks)
{
	if (!hooks)
		return;
	map_for_each(entry, &hooks->links)
		drop_link(hooks, entry->value);
	closer_destroy(hooks->closer);
	map_deinit(&hooks->links);
	free(hooks);
}

/* 0 unless the address is in code. A file is anyone's to make, and a breakpoint changes a byte. */
static uint64_t code_offset(const struct exports *file, uint64_t address)
{
	array_for_each(segment, file->segments)
		if (address && segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    address - segment->p_vaddr < segment->p_filesz)
			return address - segment->p_vaddr + segment->p_offset;
	return 0;
}

static uint64_t hook_address(int fd, const struct exports *file, const struct fatal_hook *hook)
{
	if (!hook->symbol || (hook->only_with && !exports_find(file, hook->only_with)))
		return 0;
	return hook->is_rust ? rust_symbol_find(fd, hook->symbol)
			     : exports_find(file, hook->symbol);
}

struct uprobe_point fatal_hook_find(int fd)
{
	struct exports file;

	if (!exports_init(&file, fd))
		return (struct uprobe_point){};
	for_each_runtime(runtime) {
		const struct fatal_hook *hook = runtime->fatal ? &runtime->fatal->hook : NULL;
		uint64_t offset = hook ? code_offset(&file, hook_address(fd, &file, hook)) : 0;

		if (offset)
			return (struct uprobe_point){ .offset = offset,
						      .cookie = hook->argument | hook->flags };
	}
	return (struct uprobe_point){};
}

/* NULL if it has one already. */
static struct hook_link *begin_link(struct fatal_hooks *hooks, const struct hook_key *key)
{
	HOLD(&hooks->lock);
	struct hook_link *link;

	if (map_get(&hooks->links, KEY(*key)))
		return NULL;
	link = must_calloc(1, sizeof(*link));
	*link = (struct hook_link){ .key = *key, .fd = -1, .busy = true };
	map_put(&hooks->links, KEY(link->key), link);
	return link;
}

static void end_link(struct fatal_hooks *hooks, struct hook_link *link, int result)
{
	HOLD(&hooks->lock);

	link->fd = MAX(result, -1);
	link->busy = false;
	if (result >= 0 || result == -ESRCH || hooks->warned)
		return;
	hooks->warned = true;
	notice("cannot hook a runtime's fatal errors: %s; some exceptions and panics may be missed",
	       result == -EACCES  ? "on this kernel that takes CAP_SYS_ADMIN"
	       : result == -EBUSY ? "this kernel detaches more slowly than processes come and go"
				  : strerror(-result));
}

void fatal_hooks_arm(struct fatal_hooks *hooks, pid_t pid, const struct ft_file_id *id, int fd,
		     const struct uprobe_point *point)
{
	pid_t filter = hooks->by_file ? 0 : pid;
	struct hook_link *link = filter || hooks->by_file
					 ? begin_link(hooks, &(struct hook_key){ *id, filter })
					 : NULL;
	int program = tracer_hook_program(hooks->tracer);

	if (!link)
		return;
	if (hooks->multi)
		end_link(hooks, link,
			 uprobe_attach_multi(program, fd_path(fd).text, filter, point, 1));
	else if (closer_backlog(hooks->closer) > MAX_CLOSING_EVENTS)
		end_link(hooks, link, -EBUSY);
	else
		end_link(hooks, link,
			 uprobe_attach_event(program, hooks->event_type, fd_path(fd).text, filter,
					     point));
}

void fatal_hooks_forget_file(struct fatal_hooks *hooks, const struct ft_file_id *id)
{
	HOLD(&hooks->lock);
	struct hook_key key = { .file = *id };
	struct hook_link *link = map_get(&hooks->links, KEY(key));

	if (link)
		drop_link(hooks, link);
}

void fatal_hooks_prune(struct fatal_hooks *hooks)
{
	HOLD(&hooks->lock);
	struct ft_process process;

	map_for_each(entry, &hooks->links) {
		struct hook_link *link = entry->value;

		if (link->key.pid &&
		    !tracer_get_process(hooks->tracer, (pid_t)link->key.pid, &process))
			drop_link(hooks, link);
	}
}
