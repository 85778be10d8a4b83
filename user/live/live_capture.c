#include "live/live_capture.h"

#include <errno.h>
#include <sys/stat.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "live/calls.h"
#include "live/threads.h"

#define BUSY_WAIT_NS (500 * NS_PER_MS)
#define BUSY_POLL_US 500
#define MAX_CGROUPS_SIZE (64 << 10)
/* What diagnose/locks.c reads on each side of the word that a thread waits on. */
#define LOCK_REACH 20

struct capturing {
	struct live_source *source;
	struct capture *capture;
	struct snapshot *snapshot;
	struct look look; /* the latest */
	struct live_memory memory;
	thread_copy_vec copies;
	struct memory locks;
};

static void capturing_deinit(struct capturing *c)
{
	look_deinit(&c->look);
	live_memory_deinit(&c->memory);
	thread_copies_deinit(&c->copies);
	memory_deinit(&c->locks);
}

static int look_again(struct capturing *c)
{
	int result = inspector_look(c->source->inspector, (pid_t)c->snapshot->pid, true, &c->look);

	return result ?: c->look.process.tid ? 0 : -ESRCH;
}

/* A thread that is stuck with the mmap lock would make every reader of the memory stuck too. */
static int look_when_readable(struct capturing *c)
{
	uint64_t deadline = monotonic_ns() + BUSY_WAIT_NS;
	int result;

	while (!(result = look_again(c)) && c->look.process.mappings_busy &&
	       monotonic_ns() < deadline)
		usleep(BUSY_POLL_US);
	return result;
}

static bool is_held(const struct ft_live_thread *thread)
{
	return thread->state == FT_STATE_STOPPED || thread->state == FT_STATE_TRACED ||
	       thread->state == FT_STATE_FROZEN;
}

static void recover_syscall(struct capturing *c, struct ft_live_thread *thread)
{
	uint32_t code[2];

	if (is_held(thread) &&
	    live_memory_read(&c->memory, thread->regs.slot[FT_PC] - sizeof(*code), code,
			     sizeof(code)) == sizeof(code))
		kernel_regs_recover_syscall(&thread->regs, code);
}

static uint64_t futex_address(const struct ft_live_thread *thread)
{
	return streq(host_arch->syscall_name((int)thread->regs.slot[FT_SYSCALL]), "futex")
		       ? thread->regs.slot[syscall_argument_slots[0]]
		       : 0;
}

/* All are read between the last two looks, so that their owners are those of one moment. */
static void read_locks(struct capturing *c)
{
	vec_for_each(copy, &c->copies) {
		uint8_t bytes[LOCK_REACH];
		uint64_t address;

		recover_syscall(c, &copy->thread);
		address = futex_address(&copy->thread);
		for (uint64_t at = address - LOCK_REACH; address && at <= address; at += LOCK_REACH)
			memory_add(&c->locks, at, bytes,
				   live_memory_read(&c->memory, at, bytes, sizeof(bytes)));
	}
	memory_finish(&c->locks);
}

static bool lock_has_changed(const struct capturing *c, uint64_t address)
{
	uint8_t then[LOCK_REACH], now[LOCK_REACH];
	size_t size = address ? live_memory_read(&c->memory, address, now, sizeof(now)) : 0;

	return size &&
	       (!memory_read(&c->locks, address, then, size) || memcmp(then, now, size) != 0);
}

static enum stillness stillness_of(const struct capturing *c, const struct thread_copy *copy)
{
	const struct ft_live_thread *then = &copy->thread;
	const struct ft_live_thread *now = look_find(&c->look, then->header.tid);

	if (!copy->exact)
		return STILL_NEVER;
	if (!now || now->regs.slot[FT_SP] != then->regs.slot[FT_SP] ||
	    now->regs.slot[FT_PC] != then->regs.slot[FT_PC])
		return STILL_WHILE_COPIED;
	return thread_stood_still(then, now) && now->state == then->state &&
			       !lock_has_changed(c, futex_address(then))
		       ? STILL_THROUGHOUT
		       : STILL_IN_PLACE;
}

/* A debugger, a SIGSTOP or a freezer interrupts a wait, which begins again when the thread goes on.
 */
static bool is_waiting(const struct ft_live_thread *thread)
{
	if (is_held(thread))
		return kernel_regs_were_waiting(&thread->regs);
	return thread->state == FT_STATE_SLEEPING || thread->state == FT_STATE_UNINTERRUPTIBLE;
}

/* The kernel's side of an ordinary wait is always the same, and tells the reader nothing. */
static bool is_stuck_in_kernel(const struct snapshot_thread *thread)
{
	enum wait_kind kind = thread->wait.kind;

	return thread->state == FT_STATE_UNINTERRUPTIBLE ||
	       (thread->state == FT_STATE_SLEEPING &&
		(kind == WAIT_FILE || kind == WAIT_SYSCALL || kind == WAIT_KERNEL));
}

static void add_kernel_frames(struct capturing *c, const struct ft_live_thread *from,
			      struct snapshot_thread *thread)
{
	struct arena *arena = &c->snapshot->arena;

	thread->kernel_depth = MIN(from->kernel_depth, FT_WAIT_FRAMES);
	thread->kernel_frames = arena_alloc(arena, thread->kernel_depth * sizeof(struct frame));
	for (size_t i = 0; i < thread->kernel_depth; i++) {
		uint64_t address = from->kernel_frames[i];
		struct kernel_symbol symbol =
			kernel_symbols_at(&c->source->kernel_symbols, address - 1);

		thread->kernel_frames[i] = (struct frame){
			.address = address,
			.module = arena_printf(arena, "[%s]", symbol.module ?: "kernel"),
			.offset = address,
			.function = arena_strdup(arena, symbol.name),
		};
	}
}

static void add_thread(struct capturing *c, const struct ft_live_thread *from,
		       enum stillness stillness, struct calls *calls)
{
	struct snapshot_thread *thread = vec_add(&c->snapshot->threads);

	thread->tid = from->header.tid;
	thread->ns_tid = from->ns_tid;
	comm_copy(thread->name, from->header.comm);
	thread->state = from->state < FT_STATES ? from->state : FT_STATE_UNKNOWN;
	thread->stillness = stillness;
	thread->idle_time = from->state == FT_STATE_RUNNING ? 0 : from->idle_time;
	thread->syscall = -1;
	if (thread_has_user_side(from)) {
		thread_take_registers(thread, &from->regs);
		thread->waiting = is_waiting(from);
	}
	if (thread->waiting)
		calls_describe(calls, thread);
	if (is_stuck_in_kernel(thread) || (c->memory.fd < 0 && thread->waiting))
		add_kernel_frames(c, from, thread);
}

static void add_threads(struct capturing *c)
{
	CLEANUP(calls_deinit)
	struct calls calls = { c->source->inspector, &c->memory, c->snapshot };
	AUTO_MAP copied = {};

	for (int main_thread = 1; main_thread >= 0; main_thread--)
		vec_for_each(copy, &c->copies)
			if ((copy->thread.header.tid == c->snapshot->pid) == main_thread)
				add_thread(c, &copy->thread, stillness_of(c, copy), &calls);
	vec_for_each(copy, &c->copies)
		map_put(&copied, KEY(copy->thread.header.tid), copy);
	/* One that has only just begun may own a lock. */
	vec_for_each(thread, &c->look.threads)
		if (!map_get(&copied, KEY(thread->header.tid)))
			add_thread(c, thread, STILL_NEVER, &calls);
}

static void add_regions(struct memory *to, const struct memory *from)
{
	vec_for_each(region, &from->regions)
		memory_add(to, region->address, region->bytes.data, region->bytes.size);
}

static void add_memory(struct capturing *c)
{
	struct memory *memory = &c->snapshot->memory;
	const uint8_t *there;

	live_memory_take_blocks(&c->memory, memory);
	add_regions(memory, &c->locks);
	vec_for_each(copy, &c->copies) {
		add_regions(memory, &copy->memory);
		add_regions(&c->snapshot->dontdump_stacks, &copy->dont_dump);
	}
	memory_finish(&c->snapshot->dontdump_stacks);
	memory_finish(memory);
	/* A lock may also be in a stack or a block, which was copied earlier. */
	vec_for_each(region, &c->locks.regions)
		if (memory_view(memory, region->address, &there) >= region->bytes.size && there)
			memcpy((uint8_t *)there, region->bytes.data, region->bytes.size);
}

static void add_mappings(struct capturing *c, struct watched *process)
{
	struct snapshot *snapshot = c->snapshot;

	vec_for_each(from, &c->memory.mappings) {
		struct live_file *file = live_memory_file(&c->memory, from);
		uint32_t number = file ? capture_file(c->capture, &from->id) : 0;

		vec_push(&snapshot->mappings, { from->start, from->end, from->offset, from->flags,
						number, from->start - from->offset });
		if (!file)
			continue;
		snapshot->files.items[number - 1].path = arena_strdup(&snapshot->arena, file->path);
		snapshot->files.items[number - 1].unlinked = from->flags & FT_MAP_UNLINKED;
		if (!snapshot->exe_file && streq(file->path, snapshot->exe))
			snapshot->exe_file = number;
		if (file->fd >= 0)
			vec_push(&process->files,
				 { file_cache_adopt(c->source->table.cache, &from->id,
						    take_fd(&file->fd), &(struct strbuf){}),
				   snapshot->files.items[number - 1].path });
	}
}

/* A process in a container has its debug info and its perf map under a root of its own. */
static void add_root(struct capturing *c, struct watched *process)
{
	AUTO_FREE char *path = must_printf("/proc/%u/root", c->look.process.tid);
	AUTO_CLOSE int fd = file_locate_in_root(-1, path);
	struct stat its, ours;
	bool same;

	if (fd < 0 || fstat(fd, &its) || stat("/", &ours))
		return;
	same = its.st_dev == ours.st_dev && its.st_ino == ours.st_ino;
	/* Each process has its own entry, since two with one root may have another /tmp. */
	process->root = file_cache_adopt(c->source->table.cache,
					 &(struct ft_file_id){ .generation = c->snapshot->pid },
					 same ? -1 : dup(fd), &(struct strbuf){});
	close_fd(&process->root->tmp_fd);
	process->root->tmp_fd = file_locate_in_root(fd, "/tmp");
}

static const char *read_cgroup(pid_t tid, struct arena *arena)
{
	AUTO_STRBUF text = {};
	char *rest;

	file_read(&text, MAX_CGROUPS_SIZE, "/proc/%d/cgroup", tid);
	rest = strbuf_string(&text);
	for (char *line; (line = strsep(&rest, "\n"));)
		if (starts_with(line, "0::"))
			return arena_strdup(arena, line + strlen("0::"));
	return NULL;
}

static void describe_process(struct capturing *c, const struct process_status *status)
{
	const struct ft_live_process *process = &c->look.process;
	struct snapshot *snapshot = c->snapshot;
	pid_t tid = (pid_t)process->tid;

	snapshot->trigger = TRIGGER_LIVE;
	snapshot->time = clock_ns(CLOCK_REALTIME);
	snapshot->start_time = process_start_time(status->pid);
	snapshot->ns_pid = status->ns_pid;
	snapshot->uid = status->uid;
	comm_copy(snapshot->comm, status->comm);
	snapshot_identify(snapshot);
	snapshot->exe = process_read_exe(tid, &snapshot->arena);
	snapshot->cgroup = read_cgroup(tid, &snapshot->arena);
	if (c->memory.fd >= 0)
		process_read_argv(tid, &snapshot->arena, &snapshot->argv);
	memcpy(snapshot->auxv, process->auxv, sizeof(snapshot->auxv));
	snapshot->stack_start = process->stack_start;
	snapshot->heap_start = process->heap_start;
	snapshot->heap_end = process->heap_end;
	snapshot->thread_count = process->thread_count;
	c->capture->vdso = process->vdso;
}

static int copy_threads(struct capturing *c)
{
	struct copying copying = { c->source->inspector, &c->memory };
	uint64_t execs = c->look.process.execs;
	int result = 0;

	if (!c->look.process.mappings_busy)
		result = live_memory_open(&c->memory, copying.inspector, &c->look.process);
	/* Opening the files took time, which the threads need not stay still for. */
	result = result ?: look_again(c);
	if (result)
		return result;
	vec_for_each(thread, &c->look.threads)
		vec_push(&c->copies, { *thread });
	threads_copy(&copying, &c->copies, &c->look);
	read_locks(c);
	return look_again(c) ?: c->look.process.execs == execs ? 0 : -EAGAIN;
}

int live_capture(struct live_source *source, const struct process_status *status,
		 struct capture *capture, struct watched *process)
{
	CLEANUP(capturing_deinit)
	struct capturing c = { source, capture, &capture->snapshot, .memory.fd = -1 };
	int result;

	c.snapshot->pid = status->pid;
	result = look_when_readable(&c) ?: copy_threads(&c);
	if (result)
		return result;
	describe_process(&c, status);
	add_threads(&c);
	add_memory(&c);
	add_mappings(&c, process);
	add_root(&c, process);
	return 0;
}
