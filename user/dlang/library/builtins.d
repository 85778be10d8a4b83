/* The variables that every probe has. */

#pragma D provides curthread
inline struct task_struct *curthread = $probe_task;

/* The key of a thread's own variables. A task's address can be reused, and so can its id. */
#pragma D provides $thread
this uint64_t $key;
inline uint64_t $thread = this->$key ? this->$key : (this->$key = $is_current ?
	$task_address() ^ (uint64_t)$tid() << 40 :
	(uint64_t)curthread ^ (uint64_t)curthread->pid << 40);

/* Whether --cgroup takes in the task that is on this CPU. */
#pragma D provides $in_scope
inline int $in_scope = $cgroup ? $is_in_cgroup($task()->cgroups->dfl_cgrp, $cgroup) : 1;

#pragma D provides $owns_thread
inline int $owns_thread = $cgroup ? $is_in_cgroup(curthread->cgroups->dfl_cgrp, $cgroup) : 1;

/* A tracer in a PID namespace gives the numbers that it sees, and 0 outside it. */
#pragma D provides $pid_level $number $pid_of $tid_of
inline int $level_is[struct pid *p, int l] =
	l <= p->level && p->numbers[l].ns->ns.inum == $pid_namespace;
inline int $level_of[struct pid *p] = $level_is[p, 1] ? 1 : $level_is[p, 2] ? 2 :
	$level_is[p, 3] ? 3 : $level_is[p, 4] ? 4 : -1;
inline int $pid_level[struct task_struct *t] = $pid_namespace ? $level_of[t->thread_pid] : 0;
this struct pid *$p;
this int $l;
inline int $number[struct pid *p] = (this->$p = p, this->$l = $level_of[this->$p],
	this->$l < 0 ? 0 : this->$p->numbers[this->$l].nr);
inline int $pid_of[struct task_struct *t] =
	$pid_namespace ? $number[t->group_leader->thread_pid] : t->tgid;
inline int $tid_of[struct task_struct *t] = $pid_namespace ? $number[t->thread_pid] : t->pid;

#pragma D provides pid tid ppid uid gid execname
inline pid_t pid = $is_current && !$pid_namespace ? $pid_tid() >> 32 : $pid_of[curthread];
inline id_t tid = $is_current && !$pid_namespace ? $pid_tid() : $tid_of[curthread];
inline pid_t ppid = $pid_of[curthread->real_parent];
inline uid_t uid = $is_current ? $gid_uid() : curthread->cred->uid.val;
inline gid_t gid = $is_current ? $gid_uid() >> 32 : curthread->cred->gid.val;
inline string execname = $is_current ? $comm() : stringof(curthread->comm);

#pragma D provides $is_dtrace
inline int $is_dtrace = pid == $tracer || execname == "dtrace";

#pragma D provides execargs cwd root zonename
inline string execargs = curpsinfo->pr_psargs;
inline string cwd = curthread->fs ? d_path(&curthread->fs->pwd) : "<none>";
inline string root = curthread->fs ? $path(&curthread->fs->root, 0) : "<none>";
inline string zonename = "global";

#pragma D provides errno cpu id epid probeprov probemod probefunc probename
inline int errno = $errno;
inline processorid_t cpu = $cpu();
inline uint_t id = $probe_id();
inline uint64_t epid = (uint64_t)id << 32 | $clause;
inline string probeprov = $provider_has_pid ? strjoin($site_name(0), lltostr(pid)) : $site_name(0);
inline string probemod = $site_name(1);
inline string probefunc = $site_name(2);
inline string probename = $site_name(3);

#pragma D provides stackdepth ustackdepth caller ucaller
inline uint32_t stackdepth = $stack_depth(0);
inline uint32_t ustackdepth = $stack_depth(1);
inline uintptr_t caller = $caller(0);
inline uint64_t ucaller = $site_flags() & $AT_FUNCTION_EDGE ? $caller_at_entry() : $caller(1);

#pragma D provides timestamp walltimestamp $now
this uint64_t $now;
inline uint64_t timestamp = this->$now ? this->$now : (this->$now = $clock());
inline int64_t walltimestamp = timestamp + $to_wall_clock;

/*
 * A thread's clock starts at 1 when first read, and is the time less what it has spent away from
 * its CPU. A switch can come between the two reads, or go unseen; the second leaves $left set, and
 * the time since then is counted as time away.
 */
#pragma D provides vtimestamp
self uint64_t $away, $left;
this uint64_t $ran, $was_away;
inline uint64_t $read_thread_clock = (this->$was_away = self->$away,
	this->$ran = $clock() - this->$was_away,
	self->$away == this->$was_away ? this->$ran : $clock() - self->$away);
inline uint64_t vtimestamp = this->$ran ? this->$ran : (this->$ran =
	!self->$away ? (self->$away = $clock() - 1, 1) :
	self->$left ? self->$left - self->$away + ($is_off_cpu ? 0 :
		(self->$away += $clock() - self->$left, self->$left = 0)) :
	$read_thread_clock);

sched:::off-cpu
/self->$away/
{
	if (curthread->exit_state)
		self->$away = self->$left = 0;
	else if (!self->$left)
		self->$left = timestamp;
}

sched:::on-cpu
/self->$left/
{
	self->$away += timestamp - self->$left;
	self->$left = 0;
}

/* It rises each time that a thread leaves its CPU, and so dates a copy of its stack. */
#pragma D provides $switches
inline uint64_t $switches = curthread->nvcsw + curthread->nivcsw;

/* A negative size, as from a call that failed, stays the error that it is. */
#pragma D provides $at_most
this int64_t $size;
inline size_t $at_most[size_t size, int64_t most] =
	(this->$size = size) > most ? most : this->$size;
