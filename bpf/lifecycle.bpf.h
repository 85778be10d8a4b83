/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Fork, exec, exit, moves between cgroups, and files being mapped as code. */
#pragma once

#include "capture.bpf.h"
#include "syscalls.bpf.h"
#include "unarmed.bpf.h"

#define PROT_EXEC 0x4
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define BINPRM_FLAGS_ENFORCE_NONDUMP 1 /* the program is not readable */

/* The files and root directories that user space holds open. */
TABLE(cached_files, struct ft_file_id, __u8, 1 << 14);

/* Threads other than main ones through which probes are attached. */
TABLE(anchors, __u32, __u8, 1024);

/* Wakes a thread on this same CPU, which opens the file before the process can go far. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} open_requests SEC(".maps");

static __always_inline void emit_both(void *record, __u64 size, bool urgent)
{
	emit_control(record, size);
	emit_lifecycle(record, size, urgent);
}

/* Completes and sends record.mapped, which lacks only the file. Returns 1 if it needs no opening.
 */
VERIFIED_ONCE int announce_file(struct scratch *s, __u64 file)
{
	struct ft_mapped *record;
	struct ft_file_id id;
	__u64 size = 0;
	__u8 *known;

	if (!s)
		return 0;
	record = &s->record.mapped;
	identify_file(file, &record->id);
	id = record->id; /* older verifiers take a key only from the stack or a map */
	known = bpf_map_lookup_elem(&cached_files, &id);
	/* A path is costly to build. In the background, the one that the cache has will do. */
	if (!background || control_wanted || !known) {
		walk_file_path(s, file);
		size = take_path(s, record->path);
	}
	record->path_size = size;
	/* A new file has to be examined before anyone can overwrite it. */
	emit_both(record, sizeof(*record) + size, !known);
	return known && *known != FT_CACHED_WITH_HOOK;
}

/*
 * Another root's /tmp may have been mounted over since its last exec. In the background that is
 * not worth a wake-up at each exec, since to a confined service every root is another.
 */
static __always_inline bool root_needs_opening(struct ft_mapped *record)
{
	__u8 *root = bpf_map_lookup_elem(&cached_files, &record->root);

	return !root || (*root != FT_CACHED && record->fd == FT_FD_EXE && !background);
}

static __always_inline void announce_and_open(void *context, struct scratch *s, __u64 file)
{
	struct ft_mapped *record = &s->record.mapped;

	if (announce_file(s, file) && !root_needs_opening(record))
		return;
	record->path_size = 0;
	bpf_perf_event_output(context, &open_requests, BPF_F_CURRENT_CPU, record, sizeof(*record));
}

/* Lets user space compare a file that it opened with one that a record names. */
SEC("deferred")
int identify_descriptor(struct ft_identify *request)
{
	__u64 file = file_of_descriptor(current_task(), request->fd);
	struct ft_file_id id = {};

	if (!file)
		return 1;
	if (request->as_root)
		identify_root(opened_path((struct file *)file), &id);
	else
		identify_file(file, &id);
	request->id = id;
	return 0;
}

SEC("deferred/sched_process_fork")
int on_fork(__u64 *args)
{
	struct task_struct *parent = (struct task_struct *)args[0];
	struct task_struct *child = (struct task_struct *)args[1];
	struct ft_process *process = NULL;
	struct ft_fork record = {};
	__u32 pid;

	if (!is_main_thread(child))
		return 0;
	record.parent_watched = !!watched_process(parent);
	/* The death of one of the tracer's own workers must not make more work for them. */
	if ((record.parent_watched || visible_pid(parent) != tracer_pid) &&
	    (scope == FT_SCOPE_CGROUPS ? in_watched_cgroup(child)
				       : record.parent_watched || scope == FT_SCOPE_HOST))
		process = start_watching(child);
	if (!process) {
		/* User space may have added an earlier holder of this pid just as it died. */
		pid = visible_pid(child);
		bpf_map_delete_elem(&processes, &pid);
		return 0;
	}
	fill_header(&record.header, FT_FORK, child, process);
	record.parent = visible_pid(parent);
	note_new_child(record.header.pid);
	emit_both(&record, sizeof(record), !record.parent_watched);
	return 0;
}

/* Most processes have nothing in these tables, which are large and so seldom in the cache. */
static __always_inline void forget_thread(__u32 kernel_tid, const struct ft_process *process)
{
	if (!process || process->has_threads)
		bpf_map_delete_elem(&threads, &kernel_tid);
	if (process && counts_unarmed_hits)
		settle_breakpoint(bpf_map_lookup_elem(&hits, &kernel_tid));
	if (control_wanted)
		bpf_map_delete_elem(&hits, &kernel_tid);
}

static __always_inline void announce_exec(struct scratch *s, struct task_struct *task)
{
	struct ft_exec *record = &s->record.exec;
	struct mm_struct *mm = KERNEL_READ(task, mm);
	__u64 path_size, argv_size = KERNEL_READ(mm, arg_end) - KERNEL_READ(mm, arg_start);

	identify_root(root_path(task), &record->root);
	walk_file_path(s, (__u64)KERNEL_READ(mm, exe_file));
	record->path_size = path_size = take_path(s, record->text);
	record->argv_truncated = argv_size > FT_ARGV_SIZE;
	KEEP(argv_size);
	if (argv_size > FT_ARGV_SIZE)
		argv_size = FT_ARGV_SIZE;
	if (bpf_probe_read_user(record->text + path_size, argv_size,
				(void *)KERNEL_READ(mm, arg_start)))
		argv_size = 0;
	record->argv_size = argv_size;
	emit_control(record, sizeof(*record));
	emit_lifecycle(record, sizeof(*record) + path_size + argv_size, false);
}

SEC("deferred/sched_process_exec")
int on_exec(__u64 *args)
{
	struct task_struct *task = current_task();
	struct linux_binprm *binprm = (struct linux_binprm *)args[2];
	struct ft_process *process = current_process();
	struct scratch *s = scratch_of(SCRATCH_EXEC);
	__u64 exe, interpreter;
	struct vm_area_struct *vma;
	struct ft_mapped *mapped;
	__u32 old_tid = args[1];
	struct ft_file_id root;

	if (!process || !s)
		return 0;
	forget_thread(old_tid, process);
	process->handled_signals = process->fatal_calls = 0;
	fill_header(&s->record.exec.header, FT_EXEC, task, process);
	drop_unmappings(s->record.exec.header.pid, process);
	s->record.exec.by_other_thread = old_tid != typed_task()->pid;
	s->record.exec.gained_privilege =
		BPF_CORE_READ_BITFIELD_PROBED(binprm, secureexec) ||
		(KERNEL_READ(binprm, interp_flags) & BINPRM_FLAGS_ENFORCE_NONDUMP);
	announce_exec(s, task);

	root = s->record.exec.root;
	mapped = &s->record.mapped;
	mapped->root = root;
	mapped->header.type = FT_MAPPED;
	mapped->start = mapped->end = mapped->offset = 0;
	mapped->fd = FT_FD_EXE;
	exe = (__u64)KERNEL_READ(task, mm, exe_file);
	announce_and_open(args, s, exe);

	/* The kernel maps the dynamic loader too, and the process starts in it. */
	forget_leaf(&s->vmas);
	vma = vma_from(&s->vmas, user_regs(typed_task())->slot[FT_PC]);
	interpreter = (__u64)KERNEL_READ(vma, vm_file);
	if (!interpreter || interpreter == exe)
		return 0;
	mapped->start = KERNEL_READ(vma, vm_start);
	mapped->end = KERNEL_READ(vma, vm_end);
	mapped->offset = KERNEL_READ(vma, vm_pgoff) * FT_PAGE_SIZE;
	mapped->fd = FT_FD_NONE;
	announce_and_open(args, s, interpreter);
	return 0;
}

/*
 * The one tracepoint that mmap(), munmap() and exit_mm() all pass on every kernel. Hooking system
 * calls instead would slow down each system call of each process on the host.
 */
static __always_inline int at_mmap_lock(__u64 *args, bool captures)
{
	struct task_struct *task = typed_task();
	struct ft_process *process;
	struct ft_mapped *record;
	struct unmap_call unmap;
	struct mmap_call call;
	struct scratch *s;
	__u64 file;

	if (task->flags & PF_EXITING) {
		process = captures ? current_process() : NULL;
		if (process)
			capture_if_crashing(current_task(), process, SCRATCH_MMAP_LOCK);
		return 0;
	}
	/*
	 * The calls below take the lock for writing, and a page fault for reading. On newer kernels
	 * this argument says which. On older ones it is a string, and never NULL.
	 */
	if (!args[1])
		return 0;
	if (keeps_unmappings && read_unmap_call(task, &unmap)) {
		remember_unmapping(&unmap);
		return 0;
	}
	if (!read_mmap_call(task, &call) || !(call.protection & PROT_EXEC) ||
	    (call.flags & MAP_ANONYMOUS))
		return 0;
	task = current_task();
	process = current_process();
	s = scratch_of(SCRATCH_MMAP_LOCK);
	if (!process || !s)
		return 0;
	file = file_of_descriptor(task, call.fd);
	if (!file)
		return 0;
	record = &s->record.mapped;
	fill_header(&record->header, FT_MAPPED, task, process);
	record->start = call.flags & MAP_FIXED ? call.address : 0;
	record->end = record->start + call.size;
	record->offset = call.offset;
	record->fd = call.fd;
	identify_root(root_path(task), &record->root);
	announce_and_open(args, s, file);
	return 0;
}

/* Only one of the two hooks captures, and the verifier is spared that code in the other. */
#define WITH_AND_WITHOUT_CAPTURE(tracepoint, name) \
	SEC("deferred/" tracepoint)                \
	int on_##name(__u64 *args)                 \
	{                                          \
		return at_##name(args, false);     \
	}                                          \
	SEC("deferred/" tracepoint)                \
	int on_##name##_capturing(__u64 *args)     \
	{                                          \
		return at_##name(args, true);      \
	}

WITH_AND_WITHOUT_CAPTURE("mmap_lock_acquire_returned", mmap_lock)

static __always_inline void announce_exit(struct task_struct *task, struct ft_process *process,
					  struct ft_exit *record)
{
	struct scratch *s = scratch_of(SCRATCH_EXIT);
	int status = group_exit_status(task);

	record->header.tid = record->header.pid;
	BPF_CORE_READ_INTO(&record->header.comm, task, group_leader, comm);
	record->status = status >= 0 ? status : typed_task()->exit_code;
	record->birth = KERNEL_READ(task, group_leader, start_time);
	record->captured = process->captures;
	record->lost_records = process->lost_records;
	record->oom_victim = !!KERNEL_READ(task, signal, oom_mm);
	if (s && record->captured) {
		s->header = record->header;
		s->lost_records = 0;
		copy_history(s, process->events, FT_MAX_HISTORY, FT_HISTORY_AT_EXIT);
		copy_lanes(s, process->lanes_in_use);
		record->lost_records += s->lost_records;
	}
	drop_history(record->header.pid, process);
	drop_unmappings(record->header.pid, process);
	forget_new_child(record->header.pid);
	drop_output(record->header.pid, process);
	/* Threads that are behind this one still need the entry for their capture. */
	record->entry_kept = record->captured && KERNEL_READ(task, signal, nr_threads) > 1;
	emit_control(record, sizeof(*record));
	if (!record->captured)
		emit_lifecycle(record, sizeof(*record), false);
	else if (!emit_essential_lifecycle(record, sizeof(*record), true) &&
		 (ft_signal_in(record->status & 0x7f, FT_CRASH_SIGNALS) ||
		  ft_is_asked_for(record->status, reports)))
		__sync_fetch_and_add(&lost_deaths, 1);
	if (!record->entry_kept)
		bpf_map_delete_elem(&processes, &record->header.pid);
}

/* Its pid, and the address of a namespace that ends with it, will pass to others. */
static __always_inline void forget_dead_tracer(struct task_struct *task)
{
	if (KERNEL_READ(task, signal, live.counter) || visible_pid(task) != tracer_pid)
		return;
	if (tracer_level && tracer_pid == 1)
		tracer_namespace = 0;
	tracer_pid = ~0U;
}

static __always_inline int at_exit(__u64 *args, bool captures)
{
	struct task_struct *task = current_task();
	struct ft_process *process = current_process();
	struct ft_exit record = {};

	if (process && captures)
		capture_if_crashing(task, process, SCRATCH_EXIT);
	forget_thread(typed_task()->pid, process);
	if (!process && pinned)
		forget_dead_tracer(task);
	if (!process)
		return 0;

	fill_header(&record.header, FT_EXIT, task, process);
	if (!KERNEL_READ(task, signal, live.counter)) {
		/* Several threads can see that none is left. */
		if (__sync_fetch_and_add(&process->exits, 1) == 0)
			announce_exit(task, process, &record);
	} else if (group_exit_status(task) < 0 &&
		   (is_main_thread(task) || !bpf_map_delete_elem(&anchors, &record.header.tid))) {
		record.header.type = FT_ANCHOR_EXIT;
		emit_control(&record.header, sizeof(record.header));
	}
	return 0;
}

WITH_AND_WITHOUT_CAPTURE("sched_process_exit", exit)

SEC("deferred/cgroup_attach_task")
int on_cgroup_move(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[2];
	struct ft_process *process = watched_process(task);
	bool inside = in_watched_cgroup(task);
	struct ft_header record = {};

	if (!is_main_thread(task) || inside == !!process)
		return 0;
	if (inside)
		process = start_watching(task);
	if (!process)
		return 0;
	process->has_threads = 1; /* it may have been here before */
	fill_header(&record, inside ? FT_ENTER : FT_LEAVE, task, process);
	emit_both(&record, sizeof(record), true);
	if (!inside) {
		drop_history(record.pid, process);
		drop_unmappings(record.pid, process);
		drop_output(record.pid, process);
		bpf_map_delete_elem(&processes, &record.pid);
	}
	return 0;
}
