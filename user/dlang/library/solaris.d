/*
 * The parts of Solaris's and FreeBSD's kernels that portable scripts read. `name is $kernel_name here, and a
 * member that struct TAG lacks is $TAG_member of a pointer to that struct.
 */

#pragma D provides $kernel_hp_avenrun $kernel_avenrun $kernel_mpid $kernel_freemem
inline int32_t $kernel_hp_avenrun[int i] = $system(i);
inline int32_t $kernel_avenrun[int i] = $system(i) >> 8;
inline pid_t $kernel_mpid = $system(3);
inline uint64_t $kernel_freemem = $system(4);

#pragma D provides $kernel_averunnable
struct $loadavg {
	uint32_t ldavg[3];
	long fscale;
};

this struct $loadavg $loads[1];
inline struct $loadavg $kernel_averunnable = *(this->$loads[0].ldavg[0] = $system(0),
	this->$loads[0].ldavg[1] = $system(1), this->$loads[0].ldavg[2] = $system(2),
	this->$loads[0].fscale = 65536, &this->$loads[0]);

/* Linux reserves no swap ahead, keeps none in memory, and swaps out no whole process. */
#pragma D provides $kernel_k_anoninfo $kernel_availrmem $kernel_swapfs_minfree $kernel_nswapped
struct k_anoninfo {
	uint64_t ani_max, ani_free, ani_phys_resv, ani_mem_resv, ani_locked_swap;
};

translator struct k_anoninfo < int unused > {
	ani_max = $system(5);
	ani_free = $system(6);
	ani_phys_resv = $system(5) - $system(6);
	ani_mem_resv = 0;
	ani_locked_swap = 0;
};

inline struct k_anoninfo $kernel_k_anoninfo = xlate <struct k_anoninfo> (0);
inline uint64_t $kernel_availrmem = $kernel_freemem;
inline uint64_t $kernel_swapfs_minfree = 0;
inline int $kernel_nswapped = 0;

#pragma D provides $kernel_ncpus $kernel_ncpus_online $kernel__pagesize $kernel_physmem $kernel_hz
inline int $kernel_ncpus = $online_cpus;
inline int $kernel_ncpus_online = $online_cpus;
inline uint64_t $kernel__pagesize = $page_size;
inline uint64_t $kernel_physmem = $physical_pages;
inline int $kernel_hz = 100; /* the rate of sched:::tick */

#pragma D provides $kernel_lbolt $kernel_lbolt64 $default_machtimestamp
inline int64_t $kernel_lbolt = timestamp / (1000000000 / $kernel_hz);
inline int64_t $kernel_lbolt64 = $kernel_lbolt;
inline uint64_t $default_machtimestamp = timestamp;

#pragma D provides $kernel_utsname $kernel_architecture $kernel_platform
inline struct new_utsname $kernel_utsname = $task()->nsproxy->uts_ns->name;
inline string $kernel_architecture = stringof($kernel_utsname.machine);
inline string $kernel_platform = $kernel_architecture;

/* A task stands for a thread, a process, its user area and its table of files. */
#pragma D provides $task_struct_t_procp $task_struct_p_parent $task_struct_p_user
inline struct task_struct *$task_struct_t_procp[struct task_struct *t] = t->group_leader;
inline struct task_struct *$task_struct_p_parent[struct task_struct *t] =
	t->real_parent->group_leader;
inline struct task_struct $task_struct_p_user[struct task_struct *t] = *t;

#pragma D provides $default_curproc $task_struct_td_proc $task_struct_td_tid $task_struct_td_name
inline struct task_struct *$default_curproc = curthread->group_leader;
inline struct task_struct *$task_struct_td_proc[struct task_struct *t] = t->group_leader;
inline id_t $task_struct_td_tid[struct task_struct *t] = $tid_of[t];
inline string $task_struct_td_name[struct task_struct *t] = stringof(t->comm);

#pragma D provides $task_struct_p_pid $task_struct_p_comm $task_struct_p_pptr
inline pid_t $task_struct_p_pid[struct task_struct *t] = $pid_of[t];
inline string $task_struct_p_comm[struct task_struct *t] = stringof(t->comm);
inline struct task_struct *$task_struct_p_pptr[struct task_struct *t] = $task_struct_p_parent[t];

#pragma D provides zoneid_t user_addr_t
typedef int zoneid_t;
typedef uint64_t user_addr_t;

#pragma D provides kthread_t proc_t
typedef struct task_struct kthread_t, proc_t;

/* Scripts leave out idle CPUs by their priority of -1. */
#pragma D provides $task_struct_t_pri $task_struct_t_tid $task_struct_p_pidp $task_struct_pid_id
inline int $task_struct_t_pri[struct task_struct *t] = t->pid ? (t->prio < 0 ? 0 : t->prio) : -1;
inline id_t $task_struct_t_tid[struct task_struct *t] = $tid_of[t];
inline struct task_struct *$task_struct_p_pidp[struct task_struct *t] = t;
inline pid_t $task_struct_pid_id[struct task_struct *t] = $pid_of[t];

#pragma D provides $task_struct_p_ppid $task_struct_p_lwpcnt $task_struct_u_comm
inline pid_t $task_struct_p_ppid[struct task_struct *t] = $pid_of[t->real_parent];
inline int $task_struct_p_lwpcnt[struct task_struct *t] = t->signal->nr_threads;
inline string $task_struct_u_comm[struct task_struct *t] = stringof(t->comm);

#pragma D provides $task_struct_u_psargs $task_struct_u_finfo $task_struct_u_cdir
inline string $task_struct_u_psargs[struct task_struct *t] = xlate <psinfo_t> (t).pr_psargs;
inline struct task_struct $task_struct_u_finfo[struct task_struct *t] = *t;
inline struct path *$task_struct_u_cdir[struct task_struct *t] = &t->fs->pwd;

#pragma D provides uf_entry_t $task_struct_fi_list
typedef struct uf_entry {
	struct file *uf_file;
} uf_entry_t;

inline uf_entry_t *$task_struct_fi_list[struct task_struct *t] = (uf_entry_t *)t->files->fdt->fd;

/* A struct path stands for a vnode. */
#pragma D provides $file_f_vnode $file_f_offset $path_v_path
inline struct path *$file_f_vnode[struct file *f] = &f->f_path;
inline offset_t $file_f_offset[struct file *f] = f->f_pos;
inline string $path_v_path[struct path *p] = d_path(p);

/* A run queue stands for a CPU and its dispatcher, which does not count the running thread. */
#pragma D provides $task_struct_t_cpu $rq_cpu_disp $rq_cpu_id $rq_disp_nrunnable
inline struct rq *$task_struct_t_cpu[struct task_struct *t] = t->se.cfs_rq->rq;
inline struct rq *$rq_cpu_disp[struct rq *q] = q;
inline processorid_t $rq_cpu_id[struct rq *q] = q->cpu;
inline int $rq_disp_nrunnable[struct rq *q] = q->nr_running - (q->nr_running && q->curr != q->idle);
