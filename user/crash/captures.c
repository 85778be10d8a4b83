#include "crash/captures.h"

#include <unistd.h>

#include <sys/wait.h>

#include "arch/host.h"
#include "proc/process.h"
#include "target/decode.h"

#define MAX_HISTORY_COPIES 64
#define SMALLEST_COUNTER_BATCH 32L

static uint64_t key_of(const struct ft_header *header)
{
	return (uint64_t)header->serial << 32 | header->pid;
}

struct capture *capture_create(void)
{
	struct capture *capture = must_calloc(1, sizeof(*capture));

	capture->snapshot.arch = host_arch;
	capture->snapshot.page_size = getpagesize();
	return capture;
}

void capture_destroy(struct capture *capture)
{
	vec_for_each(copy, &capture->histories)
		strbuf_deinit(&copy->records);
	vec_free(&capture->histories);
	vec_free(&capture->faults);
	vec_free(&capture->argv);
	fatal_records_deinit(&capture->fatal);
	map_deinit(&capture->files_by_id);
	snapshot_deinit(&capture->snapshot);
	free(capture);
}

void captures_deinit(struct captures *captures)
{
	map_for_each(entry, &captures->by_process)
		capture_destroy(entry->value);
	map_deinit(&captures->by_process);
}

struct capture *captures_find(const struct captures *captures, const struct ft_header *header)
{
	uint64_t key = key_of(header);

	return map_get(&captures->by_process, KEY(key));
}

struct capture *captures_take(struct captures *captures, const struct ft_header *header)
{
	uint64_t key = key_of(header);

	return map_remove(&captures->by_process, KEY(key)) ?: capture_create();
}

uint32_t capture_file(struct capture *capture, const struct ft_file_id *id)
{
	const size_t identity_size = offsetof(struct ft_file_id, size);
	uint32_t *number = map_get(&capture->files_by_id, id, identity_size);

	if (!number) {
		vec_push(&capture->snapshot.files,
			 { .path = "?", .id = *id, .loaded_size = id->size });
		number = arena_alloc(&capture->snapshot.arena, sizeof(*number));
		*number = capture->snapshot.files.count;
		map_put(&capture->files_by_id, id, identity_size, number);
	}
	return *number;
}

static void add_death(struct capture *capture, const struct record *record)
{
	const struct ft_death *death = RECORD_AS(record, struct ft_death);
	struct snapshot *snapshot = &capture->snapshot;
	const char *arguments;

	if (!death)
		return;
	arguments = death->cgroup + record_tail(record, death->cgroup, death->cgroup_size);
	argv_split_title(arguments, record_tail(record, arguments, death->argv_size),
			 &snapshot->arena, &capture->argv);
	capture->birth = death->birth;
	capture->header = death->header;
	capture->root = death->root;
	capture->exe = death->exe;
	capture->vdso = death->vdso;
	capture->dumpable = death->dumpable;
	snapshot->wait_status = (int)death->status;
	snapshot->cgroup = record_path(record, death->cgroup, death->cgroup_size, &snapshot->arena);
	memcpy(snapshot->auxv, death->auxv, sizeof(snapshot->auxv));
	snapshot->stack_start = death->stack_start;
	snapshot->stack_limit = death->stack_limit;
	snapshot->heap_start = death->heap_start;
	snapshot->heap_end = death->heap_end;
	snapshot->ns_pid = death->ns_pid;
	snapshot->uid = death->uid;
	snapshot->thread_count = death->thread_count;
	snapshot->mappings_partial = death->mappings_partial;
}

static struct fault to_fault(const struct ft_siginfo *info, const struct ft_regs *regs)
{
	struct fault fault = { info->time,    info->signal,	info->code, info->address,
			       info->syscall, info->audit_arch, info->trap, info->error_code };

	registers_from_kernel(&fault.regs, regs);
	return fault;
}

static void add_fault(struct capture *capture, const struct record *record)
{
	const struct ft_fault *handled = RECORD_AS(record, struct ft_fault);

	if (!handled)
		return;
	vec_push(&capture->faults,
		 { handled->header.tid, to_fault(&handled->fault.info, &handled->fault.regs) });
	vec_last(&capture->faults)->fault.moved_stack = handled->fault.alt_end;
	vec_last(&capture->faults)->fault.recovered_before = handled->fault.recovered_before;
	vec_last(&capture->faults)->finished = handled->fault.finished;
}

void thread_take_registers(struct snapshot_thread *thread, const struct ft_regs *regs)
{
	registers_from_kernel(&thread->regs, regs);
	thread->syscall = (int)regs->slot[FT_SYSCALL];
	for (size_t i = 0; i < ARRAY_SIZE(thread->arguments); i++)
		thread->arguments[i] = regs->slot[syscall_argument_slots[i]];
}

static void add_thread(struct capture *capture, const struct record *record)
{
	const struct ft_thread *from = RECORD_AS(record, struct ft_thread);
	struct snapshot_thread *thread;

	if (!from)
		return;
	thread = vec_add(&capture->snapshot.threads);
	thread->tid = from->header.tid;
	comm_copy(thread->name, from->header.comm);
	thread->ns_tid = from->ns_tid;
	thread_take_registers(thread, &from->regs);
	thread->blocked = from->blocked;
	thread->waiting = kernel_regs_were_waiting(&from->regs);
	thread->killed_by_seccomp = from->killed_by_seccomp;
	if (from->fatal.signal)
		thread->fatal = to_fault(&from->fatal, &from->regs);
	for (size_t i = 0; i < capture->faults.count;) {
		if (capture->faults.items[i].tid != thread->tid) {
			i++;
			continue;
		}
		if (capture->faults.items[i].finished)
			thread->recovered = capture->faults.items[i].fault;
		else
			vec_push(&thread->handled, capture->faults.items[i].fault);
		vec_erase(&capture->faults, i, 1);
	}
	capture->gave_up |= from->gave_up;
	if (from->fatal.signal || thread->handled.count || from->gave_up ||
	    (thread->tid == from->header.pid &&
	     !ft_signal_in(WTERMSIG(capture->snapshot.wait_status), FT_FAULT_SIGNALS)))
		capture->script_mark += from->script_mark;
}

static void add_mapping(struct capture *capture, const struct record *record)
{
	const struct ft_mapping *from = RECORD_AS(record, struct ft_mapping);
	struct snapshot *snapshot = &capture->snapshot;
	struct snapshot_file *file;
	uint32_t number;

	if (!from)
		return;
	number = from->flags & FT_MAP_FILE ? capture_file(capture, &from->id) : 0;
	if (from->header.tid == FT_TRIGGER_TID && snapshot->oom.trigger_code.count &&
	    from->start < vec_last(&snapshot->oom.trigger_code)->end)
		return;
	vec_push(from->header.tid == FT_TRIGGER_TID ? &snapshot->oom.trigger_code
						    : &snapshot->mappings,
		 { from->start, from->end, number ? from->offset : 0, from->flags, number,
		   from->start - (number ? from->offset : 0) });
	if (!number || !from->path_size)
		return;
	file = &snapshot->files.items[number - 1];
	file->path = record_path(record, from->path, from->path_size, &snapshot->arena);
	file->ctime = from->ctime;
	file->unlinked = from->flags & FT_MAP_UNLINKED;
}

static void add_memory(struct capture *capture, const struct record *record)
{
	const struct ft_memory *memory = RECORD_AS(record, struct ft_memory);
	struct snapshot *snapshot = &capture->snapshot;
	bool secret = record->header->type == FT_DONTDUMP_STACK;
	bool of_trigger = record->header->tid == FT_TRIGGER_TID;
	struct memory *to = secret ? &snapshot->dontdump_stacks : &snapshot->memory;

	if (memory && !(secret && of_trigger))
		memory_add_pieces(of_trigger ? &snapshot->oom.trigger_memory : to, &memory->piece,
				  record_tail(record, &memory->piece, SIZE_MAX));
}

static void add_unmappings(struct capture *capture, const struct record *record)
{
	const struct ft_unmappings *history = RECORD_AS(record, struct ft_unmappings);
	struct snapshot *snapshot = &capture->snapshot;

	for (size_t i = 0; history && i < FT_UNMAPPINGS; i++) {
		const struct ft_unmapping *from = &history->entries[i];
		size_t length = strnlen(from->name, sizeof(from->name));

		if (from->time && from->call < FT_UNMAPPING_CALLS)
			vec_push(&snapshot->unmappings,
				 { .time = from->time,
				   .start = from->start,
				   .end = from->end,
				   .tid = from->tid,
				   .call = from->call,
				   .flags = from->flags,
				   .name = length ? arena_copy(&snapshot->arena, from->name, length)
						  : NULL,
				   .was_tail = from->was_tail });
	}
}

/* Each CPU keeps a batch of the blocks that it has used out of the kernel's total. */
static enum free_space free_space_in(const struct ft_storage *storage)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	int64_t uncounted = MAX(SMALLEST_COUNTER_BATCH, 2 * cpus) * cpus * getpagesize();

	if (strncmp(storage->type, "tmpfs", sizeof(storage->type)) != 0)
		return FREE_SPACE_UNKNOWN;
	/* Others may have freed a little since the fault. */
	return storage->size && storage->used + uncounted >=
					(int64_t)(storage->size - storage->size / 8)
		       ? FREE_SPACE_NONE
		       : FREE_SPACE_SOME;
}

static void add_storage(struct capture *capture, const struct record *record)
{
	const struct ft_storage *from = RECORD_AS(record, struct ft_storage);
	struct snapshot *snapshot = &capture->snapshot;
	uint32_t number = from ? capture_file(capture, &from->id) : 0;

	if (number)
		snapshot->files.items[number - 1].storage = (struct storage){
			.type = arena_copy(&snapshot->arena, from->type,
					   strnlen(from->type, sizeof(from->type))),
			.allocated = from->allocated,
			.size = from->size,
			.free_space = free_space_in(from),
		};
}

static int by_size(const void *a, const void *b)
{
	const struct ft_oom_process *first = a, *second = b;

	return COMPARE(second->rss, first->rss) ?: COMPARE(!first->comm[0], !second->comm[0]);
}

static void add_oom(struct capture *capture, const struct record *record)
{
	const struct ft_oom *from = RECORD_AS(record, struct ft_oom);
	struct oom_kill *oom = &capture->snapshot.oom;

	if (!from)
		return;
	oom->happened = true;
	oom->state = from->state;
	oom->rss = from->rss;
	oom->score_adjustment = from->score_adjustment;
	if (from->state.flags & FT_OOM_IN_CGROUP)
		oom->cgroup =
			record_path(record, from->path, from->path_size, &capture->snapshot.arena);
	if (from->has_stack)
		registers_from_kernel(&oom->trigger_regs, &from->trigger_regs);
	oom->state.trigger.comm[COMM_SIZE - 1] = '\0';
	array_for_each(process, oom->state.largest)
		process->comm[COMM_SIZE - 1] = '\0';
	qsort(oom->state.largest, FT_OOM_LARGEST, sizeof(*oom->state.largest), by_size);
}

/* The copy that an entry belongs to. A new one takes the place of the last like it, or the oldest.
 */
static struct history_copy *copy_for(struct capture *capture, const struct ft_history *entry)
{
	struct history_copy *found = NULL, *oldest = NULL;

	vec_for_each(copy, &capture->histories) {
		if (copy->tid == entry->header.tid && copy->depth == entry->depth)
			found = copy;
		if (!oldest || copy->time < oldest->time)
			oldest = copy;
	}
	if (!found)
		found = oldest && capture->histories.count == MAX_HISTORY_COPIES
				? oldest
				: vec_add(&capture->histories);
	if (found->time != entry->header.time)
		found->records.size = 0;
	found->time = entry->header.time;
	found->tid = entry->header.tid;
	found->depth = entry->depth;
	return found;
}

static void add_history(struct capture *capture, const struct record *record)
{
	const struct ft_history *entry = RECORD_AS(record, struct ft_history);
	struct strbuf *records;
	uint64_t size;

	if (!entry)
		return;
	records = &copy_for(capture, entry)->records;
	size = record_tail(record, entry->probe, entry->size);
	strbuf_put(records, KEY(size));
	strbuf_put(records, entry->probe, size);
	strbuf_put(records, &(uint64_t){ 0 }, -size % sizeof(size));
}

bool captures_read(struct captures *captures, struct ring *ring)
{
	static void (*const readers[])(struct capture *, const struct record *) = {
		[FT_DEATH] = add_death,
		[FT_THREAD] = add_thread,
		[FT_FAULT] = add_fault,
		[FT_MAPPING] = add_mapping,
		[FT_MEMORY] = add_memory,
		[FT_HISTORY] = add_history,
		[FT_UNMAPPED] = add_unmappings,
		[FT_STORAGE] = add_storage,
		[FT_OOM] = add_oom,
		[FT_DONTDUMP_STACK] = add_memory,
	};
	enum ring_state state;
	struct record record;

	for (; (state = ring_peek(ring, &record)) == RING_READY; ring_pop(ring)) {
		struct capture *capture = captures_find(captures, record.header);
		uint64_t key = key_of(record.header);

		if (!capture) {
			capture = capture_create();
			map_put(&captures->by_process, KEY(key), capture);
		}
		if (!capture->held_time || capture->held_position < ring_released(ring)) {
			capture->held_position = ring->position;
			capture->held_time = record.header->time;
		}
		if (!fatal_records_add(&capture->fatal, &capture->snapshot, &record) &&
		    record.header->type < ARRAY_SIZE(readers) && readers[record.header->type])
			readers[record.header->type](capture, &record);
	}
	return state == RING_EMPTY;
}
