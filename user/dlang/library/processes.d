/* Processes, threads and CPUs, as the proc and sched providers give them. */

#pragma D provides psinfo_t
typedef struct psinfo {
	int pr_nlwp;
	pid_t pr_pid, pr_ppid, pr_pgid, pr_sid;
	uid_t pr_uid, pr_euid;
	gid_t pr_gid, pr_egid;
	uintptr_t pr_addr;
	size_t pr_size, pr_rssize;
	char pr_fname[16];
	string pr_psargs;
	int pr_argc;
	uintptr_t pr_argv, pr_envp;
	char pr_dmodel;
	int pr_projid, pr_zoneid, pr_taskid, pr_poolid;
} psinfo_t;

/* Only the memory of the process that is on this CPU can be read. */
inline int $shares_memory[struct task_struct *t] = t->mm && t->mm == $task()->mm;
inline int $group_id[struct pid *p] = $pid_namespace ? $number[p] : p->numbers[0].nr;

translator psinfo_t < struct task_struct *t > {
	pr_nlwp = t->signal->nr_threads;
	pr_pid = $pid_of[t];
	pr_ppid = $pid_of[t->real_parent];
	pr_pgid = $group_id[t->signal->pids[2]];
	pr_sid = $group_id[t->signal->pids[3]];
	pr_uid = t->cred->uid.val;
	pr_euid = t->cred->euid.val;
	pr_gid = t->cred->gid.val;
	pr_egid = t->cred->egid.val;
	pr_addr = (uintptr_t)t;
	pr_fname = t->group_leader->comm;
	pr_psargs = $shares_memory[t] ? $arguments(t->mm->arg_start, t->mm->arg_end) :
		stringof(t->comm);
	pr_argc = $shares_memory[t] ? *(int *)copyin(t->mm->start_stack, 4) : 0;
	pr_argv = t->mm ? t->mm->start_stack + 8 : 0;
	pr_envp = $shares_memory[t] ?
		t->mm->start_stack + 8 * (*(int *)copyin(t->mm->start_stack, 4) + 2) : 0;
	pr_dmodel = PR_MODEL_LP64;
	pr_projid = 0;
	pr_zoneid = 0;
	pr_taskid = 0;
	pr_poolid = 0;
};

#pragma D provides lwpsinfo_t $old_priority $leaving_state
typedef struct lwpsinfo {
	int pr_flag, pr_lwpid;
	uintptr_t pr_addr, pr_wchan;
	char pr_stype, pr_state, pr_sname, pr_nice, pr_oldpri, pr_cpu;
	int pr_pri;
	char pr_name[16];
	processorid_t pr_onpro;
	char pr_clname[8];
} lwpsinfo_t;

/* In change-pri, the priority that the thread had, plus 2 so that it is not 0. */
this int $old_priority;
/* Of a thread that is leaving its CPU, the state that it left in, plus 1. It may be woken since. */
this int $leaving_state;
inline int $is_leaving[struct task_struct *t] = this->$leaving_state && t == $task();
/* 0x200 is TASK_WAKING. */
inline int $state[struct task_struct *t] =
	$is_leaving[t] ? this->$leaving_state - 1 : t->__state & ~0x200;

translator lwpsinfo_t < struct task_struct *t > {
	pr_flag = $state[t] & 4 ? PR_STOPPED : !t->pid ? PR_ISSYS | PR_IDLE :
		t->flags & 0x200000 ? PR_ISSYS : 0;
	pr_lwpid = $tid_of[t];
	pr_addr = (uintptr_t)t;
	pr_wchan = 0;
	pr_stype = $state[t] & 3 ? SOBJ_CV : SOBJ_NONE;
	pr_state = t->exit_state ? SZOMB : $state[t] & 12 ? SSTOP : $state[t] ? SSLEEP :
		t == $task() && !this->$leaving_state ? SONPROC : SRUN;
	pr_sname = t->exit_state ? 'Z' : $state[t] & 12 ? 'T' : $state[t] & 2 ? 'D' :
		$state[t] ? 'S' : 'R';
	pr_nice = t->static_prio - 120;
	pr_pri = this->$old_priority && t == curthread ? this->$old_priority - 2 : t->prio;
	pr_name = t->comm;
	pr_onpro = t->thread_info.cpu;
	/* As ps(1) names the policies. */
	pr_clname = t->policy == 1 ? "FF" : t->policy == 2 ? "RR" : t->policy == 3 ? "B" :
		t->policy == 5 ? "IDL" : t->policy == 6 ? "DLN" : t->policy == 7 ? "EXT" : "TS";
};

#pragma D provides curpsinfo
inline psinfo_t *curpsinfo = xlate <psinfo_t *> (curthread);

#pragma D provides curlwpsinfo
inline lwpsinfo_t *curlwpsinfo = xlate <lwpsinfo_t *> (curthread);

#pragma D provides cpuinfo_t
typedef struct cpuinfo {
	processorid_t cpu_id;
	int cpu_pset, cpu_chip, cpu_lgrp;
} cpuinfo_t;

#pragma D provides curcpu $queue_cpu
this cpuinfo_t $cpus[2];
/* See D_SYSTEM_TOPOLOGY. */
inline int $topology[uint_t id, int byte] =
	id < 1024 ? ($system(7 + id / 4) >> 16 * (id % 4) + 8 * byte & 255) - 1 : -1;
inline cpuinfo_t *$cpu_info[int slot, int id] = (
	this->$cpus[slot].cpu_id = id,
	this->$cpus[slot].cpu_pset = 0,
	this->$cpus[slot].cpu_chip = $topology[this->$cpus[slot].cpu_id, 0],
	this->$cpus[slot].cpu_lgrp = $topology[this->$cpus[slot].cpu_id, 1],
	&this->$cpus[slot]);
inline cpuinfo_t *curcpu = $cpu_info[0, cpu];
inline cpuinfo_t *$queue_cpu = $cpu_info[1, curthread->thread_info.cpu];

#pragma D provides $default_pset $default_chip $default_lgrp
inline int $default_pset = 0;
inline int $default_chip = curcpu->cpu_chip;
inline int $default_lgrp = curcpu->cpu_lgrp;

#pragma D provides siginfo_t
typedef struct d_siginfo {
	int si_signo, si_errno, si_code, si_pad;
	pid_t si_pid;
	uid_t si_uid;
} siginfo_t;

/* Two threads can both find that they were the last. */
#pragma D provides $first_to_end
uint64_t $ended[64];
inline int $first_to_end[struct task_struct *t] =
	$ended[t->tgid & 63] != t->group_leader->start_time &&
	($ended[t->tgid & 63] = t->group_leader->start_time, 1);

/* No tracepoint tells of a new priority, so it is noticed when the thread is next switched. */
#pragma D provides $priority_changed
self int $priority;
inline int $priority_changed = (this->$old_priority = self->$priority,
	self->$priority = curthread->exit_state ? 0 : curthread->prio + 2,
	this->$old_priority && self->$priority && this->$old_priority != self->$priority);
