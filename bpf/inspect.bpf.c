// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Iterators that read a live process's threads, mappings and sockets from the kernel's structures.
 * They run in our own read() of them, so the process is neither stopped nor woken. User space
 * limits each to one process, and runs one at a time, which lets them build their records in
 * globals.
 */
#include "inspect.h"
#include "files.bpf.h"
#include "machine.bpf.h"

#define TASK_INTERRUPTIBLE 1
#define TASK_UNINTERRUPTIBLE 2
#define TASK_STOPPED 4
#define TASK_TRACED 8
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define FIRST_FAIR_PRIORITY 100
#define RWSEM_WRITER_OR_WAITERS 3
#define VM_ACCESS (FT_MAP_READ | FT_MAP_WRITE | FT_MAP_EXEC)
#define VM_MAYSHARE 0x80
#define SOCKFS_MAGIC 0x534f434b
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10

/* The arguments of an iterator's program. */
struct iteration {
	struct {
		void *seq;
	} * meta;
	struct task_struct *task;
	union {
		void *vma;
		__u32 fd;
	};
	void *file;
};

bool with_kernel_frames, finished;
struct ft_live_process process;
struct ft_live_thread thread;
struct ft_live_mapping mapping;
struct ft_live_socket socket;

/*
 * A program is run once more at the end, with no task. A listing of one thread that took several
 * read()s would otherwise have no end: the kernel gives its last part again and again.
 */
static __always_inline bool is_finished(struct iteration *iteration)
{
	if (!iteration->task)
		finished = true;
	return finished;
}

/* Makes a pointer that the verifier knows the type of into one for KERNEL_READ(). */
static __always_inline void *untyped(void *typed)
{
	void *plain = NULL;

	bpf_probe_read_kernel(&plain, sizeof(plain), &typed);
	return plain;
}

static __always_inline __u32 state_of(struct task_struct *task)
{
	__u32 state = KERNEL_READ(task, __state);

	if (KERNEL_READ(task, exit_state))
		return FT_STATE_EXITED;
	if (state & TASK_TRACED)
		return FT_STATE_TRACED;
	if (state & TASK_STOPPED)
		return FT_STATE_STOPPED;
	/* The first is cgroup v1's way, and the second v2's. */
	if ((state & TASK_FROZEN) ||
	    ((state & TASK_INTERRUPTIBLE) && BPF_CORE_READ_BITFIELD_PROBED(task, frozen)))
		return FT_STATE_FROZEN;
	if (state & (TASK_INTERRUPTIBLE | TASK_NOLOAD))
		return FT_STATE_SLEEPING;
	return state & TASK_UNINTERRUPTIBLE ? FT_STATE_UNINTERRUPTIBLE : FT_STATE_RUNNING;
}

/*
 * When a task left its CPU, on the run queues' clock; or 0. That is its arrival and the length of
 * its turn, which only the fair scheduler keeps. Otherwise it is on the queue's task clock, which
 * leaves out interrupts and stolen time, and which is another's once the task has been moved.
 */
static __always_inline __u64 departure_of(struct task_struct *task)
{
	struct rq *queue = KERNEL_READ(task, se.cfs_rq, rq);
	__u64 last = KERNEL_READ(task, se.exec_start);

	if (bpf_core_field_exists(task->sched_info.last_arrival) &&
	    KERNEL_READ(task, prio) >= FIRST_FAIR_PRIORITY &&
	    KERNEL_READ(task, sched_info.last_arrival))
		return KERNEL_READ(task, sched_info.last_arrival) +
		       KERNEL_READ(task, se.sum_exec_runtime) -
		       KERNEL_READ(task, se.prev_sum_exec_runtime);
	return last ? last + KERNEL_READ(queue, clock) - KERNEL_READ(queue, clock_task) : 0;
}

static __always_inline __u64 idle_time(struct task_struct *task)
{
	__u64 left, now;

	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	left = departure_of(task);
	now = KERNEL_READ(current_task(), se.cfs_rq, rq, clock);
	return left && now > left ? now - left : 0;
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return KERNEL_READ(task, nvcsw) + KERNEL_READ(task, nivcsw);
}

static __always_inline void describe_process(struct task_struct *task, struct mm_struct *mm)
{
	process.tid = thread.header.tid;
	process.thread_count = KERNEL_READ(task, signal, nr_threads);
	process.mappings_busy = KERNEL_READ(mm, mmap_lock.count.counter) & RWSEM_WRITER_OR_WAITERS;
	process.execs = KERNEL_READ(task, self_exec_id);
	process.stack_start = KERNEL_READ(mm, start_stack);
	process.heap_start = KERNEL_READ(mm, start_brk);
	process.heap_end = KERNEL_READ(mm, brk);
	process.vdso = vdso_address(mm);
	process.arguments_start = KERNEL_READ(mm, arg_start);
	process.arguments_end = KERNEL_READ(mm, arg_end);
	process.environment_end = KERNEL_READ(mm, env_end);
	bpf_core_read(process.auxv, sizeof(process.auxv), &mm->saved_auxv);
}

SEC("deferred")
int list_threads(struct iteration *iteration)
{
	struct task_struct *typed = iteration->task, *task;
	struct mm_struct *mm;
	long size = 0;

	if (is_finished(iteration) || !typed)
		return 0;
	task = untyped(typed);
	fill_header_of(&thread.header, FT_THREAD, (__u64)task, 0);
	thread.ns_tid = innermost_id(task);
	thread.switches = switches_of(task);
	thread.state = state_of(task);
	thread.run_time = KERNEL_READ(task, se.sum_exec_runtime);
	if (bpf_core_field_exists(task->sched_info.run_delay))
		thread.queue_time = KERNEL_READ(task, sched_info.run_delay);
	thread.idle_time = idle_time(task);
	copy_regs(&thread.regs, user_regs(typed), typed);
	if (with_kernel_frames && thread.state != FT_STATE_EXITED)
		size = bpf_get_task_stack(typed, thread.kernel_frames, sizeof(thread.kernel_frames),
					  0);
	thread.kernel_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	/* In this order: a task counts a switch before it leaves its CPU. */
	thread.off_cpu = !BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) &&
			 switches_of(task) == thread.switches;
	mm = KERNEL_READ(task, mm);
	if (mm && !process.tid)
		describe_process(task, mm);
	bpf_seq_write(iteration->meta->seq, &thread, sizeof(thread));
	return 0;
}

SEC("deferred")
int list_mappings(struct iteration *iteration)
{
	struct vm_area_struct *vma = untyped(iteration->vma);
	__u64 flags = KERNEL_READ(vma, vm_flags), file = (__u64)KERNEL_READ(vma, vm_file);

	if (is_finished(iteration))
		return 0;
	mapping = (struct ft_live_mapping){
		.start = KERNEL_READ(vma, vm_start),
		.end = KERNEL_READ(vma, vm_end),
		.offset = file ? KERNEL_READ(vma, vm_pgoff) * FT_PAGE_SIZE : 0,
		.flags = (flags & VM_ACCESS) | (flags & VM_MAYSHARE ? FT_MAP_SHARED : 0),
		.dont_dump = (flags & VM_DONTDUMP) != 0,
	};
	if (file)
		mapping.flags |=
			FT_MAP_FILE | (identify_file(file, &mapping.id) ? 0 : FT_MAP_UNLINKED);
	bpf_seq_write(iteration->meta->seq, &mapping, sizeof(mapping));
	return 0;
}

static __always_inline void describe_unix_socket(struct sock *sock)
{
	struct unix_sock *local = (struct unix_sock *)sock;
	struct unix_address *address;
	__u64 size;

	socket.peer_pid = visible_number((__u64)KERNEL_READ(sock, sk_peer_pid));
	if (!bpf_core_type_exists(struct unix_sock))
		return;
	address = KERNEL_READ(local, addr) ?: KERNEL_READ(local, peer, addr);
	size = KERNEL_READ(address, len) - sizeof(__u16); /* of the family, which comes first */
	KEEP(size);
	if (size <= sizeof(socket.path))
		bpf_probe_read_kernel(socket.path, size,
				      (void *)MEMBER_ADDRESS(address, struct unix_address, name) +
					      sizeof(__u16));
}

SEC("deferred")
int list_sockets(struct iteration *iteration)
{
	struct file *file = untyped(iteration->file);
	struct sock_common *common;
	struct socket *opened;

	if (is_finished(iteration) || KERNEL_READ(file, f_inode, i_sb, s_magic) != SOCKFS_MAGIC)
		return 0;
	opened = KERNEL_READ(file, private_data);
	common = (struct sock_common *)KERNEL_READ(opened, sk);
	socket = (struct ft_live_socket){ .fd = iteration->fd,
					  .family = KERNEL_READ(common, skc_family),
					  .type = KERNEL_READ(opened, type),
					  .port = KERNEL_READ(common, skc_num),
					  .peer_port = KERNEL_READ(common, skc_dport) };
	if (socket.family == AF_UNIX) {
		describe_unix_socket((struct sock *)common);
	} else if (socket.family == AF_INET) {
		bpf_core_read(socket.address, sizeof(__u32), &common->skc_rcv_saddr);
		bpf_core_read(socket.peer_address, sizeof(__u32), &common->skc_daddr);
	} else if (socket.family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(socket.address, sizeof(socket.address), &common->skc_v6_rcv_saddr);
		bpf_core_read(socket.peer_address, sizeof(socket.address), &common->skc_v6_daddr);
	}
	bpf_seq_write(iteration->meta->seq, &socket, sizeof(socket));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
