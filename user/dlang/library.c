/*
 * What every script can use, written in D. A definition is parsed when a script first names it.
 * Names that begin with $ are the library's own: see the end of the table in functions.c, and
 * check/probe.c. A ?: with a constant condition has only the chosen branch checked.
 */
#include "base/text.h"
#include "d_text.h"
#include "dlang/parse/parser.h"

static const struct {
	const char *names;
	const char *text;
} definitions[] = {
	{ "curthread", "inline struct task_struct *curthread = $probe_task;" },
	{ "$thread",
	  "this uint64_t $key;"
	  "inline uint64_t $thread = this->$key ? this->$key : (this->$key = $is_current ?"
	  "	$task_address() ^ (uint64_t)$tid() << 40 :"
	  "	(uint64_t)curthread ^ (uint64_t)curthread->pid << 40);" },

	/* A tracer in a PID namespace gives the numbers that it sees, and 0 outside it. */
	{ "$level_is $level_of $pid_level $number $pid_of $tid_of",
	  "inline int $level_is[struct pid *p, int l] ="
	  "	l <= p->level && p->numbers[l].ns->ns.inum == $pid_namespace;"
	  "inline int $level_of[struct pid *p] = $level_is[p, 1] ? 1 : $level_is[p, 2] ? 2 :"
	  "	$level_is[p, 3] ? 3 : $level_is[p, 4] ? 4 : -1;"
	  "inline int $pid_level[struct task_struct *t] ="
	  "	$pid_namespace ? $level_of[t->thread_pid] : 0;"
	  "this struct pid *$p; this int $l;"
	  "inline int $number[struct pid *p] = (this->$p = p, this->$l = $level_of[this->$p],"
	  "	this->$l < 0 ? 0 : this->$p->numbers[this->$l].nr);"
	  "inline int $pid_of[struct task_struct *t] ="
	  "	$pid_namespace ? $number[t->group_leader->thread_pid] : t->tgid;"
	  "inline int $tid_of[struct task_struct *t] ="
	  "	$pid_namespace ? $number[t->thread_pid] : t->pid;" },
	{ "pid", "inline pid_t pid = $is_current && !$pid_namespace ? $pid_tid() >> 32 :"
		 "	$pid_of[curthread];" },
	{ "tid", "inline id_t tid = $is_current && !$pid_namespace ? $pid_tid() :"
		 "	$tid_of[curthread];" },
	{ "ppid", "inline pid_t ppid = $pid_of[curthread->real_parent];" },
	{ "uid", "inline uid_t uid = $is_current ? $gid_uid() : curthread->cred->uid.val;" },
	{ "gid", "inline gid_t gid = $is_current ? $gid_uid() >> 32 : curthread->cred->gid.val;" },
	{ "execname",
	  "inline string execname = $is_current ? $comm() : stringof(curthread->comm);" },
	{ "execargs", "inline string execargs = curpsinfo->pr_psargs;" },
	{ "cwd", "inline string cwd = curthread->fs ? d_path(&curthread->fs->pwd) : \"<none>\";" },
	{ "root",
	  "inline string root = curthread->fs ? $path(&curthread->fs->root, 0) : \"<none>\";" },
	{ "zonename", "inline string zonename = \"global\";" },
	{ "errno", "inline int errno = $errno;" },
	{ "cpu", "inline processorid_t cpu = $cpu();" },
	{ "id", "inline uint_t id = $probe_id();" },
	{ "epid", "inline uint64_t epid = (uint64_t)id << 32 | $clause;" },
	{ "probeprov",
	  "inline string probeprov ="
	  "	$provider_has_pid ? strjoin($site_name(0), lltostr(pid)) : $site_name(0);" },
	{ "probemod", "inline string probemod = $site_name(1);" },
	{ "probefunc", "inline string probefunc = $site_name(2);" },
	{ "probename", "inline string probename = $site_name(3);" },
	{ "stackdepth", "inline uint32_t stackdepth = $stack_depth(0);" },
	{ "ustackdepth", "inline uint32_t ustackdepth = $stack_depth(1);" },
	{ "caller", "inline uintptr_t caller = $caller(0);" },
	/* At a function's first or last instruction, its return address is on top of the stack. */
	{ "ucaller",
	  "inline uint64_t ucaller = $at_function_edge() ?" D_CALLER_AT_ENTRY " : $caller(1);" },

	{ "timestamp",
	  "this uint64_t $now;"
	  "inline uint64_t timestamp = this->$now ? this->$now : (this->$now = $clock());" },
	{ "walltimestamp", "inline int64_t walltimestamp = timestamp + $to_wall_clock;" },
	/* A thread's clock starts at 1 when first read, and stands while it is off its CPU. */
	{ "vtimestamp",
	  "self uint64_t $away, $left; this uint64_t $ran;"
	  "inline uint64_t vtimestamp = this->$ran ? this->$ran : (this->$ran = self->$away,"
	  "	this->$ran = this->$ran ? $clock() - this->$ran :"
	  "		(self->$away = $clock() - 1, 1));"
	  "sched:::off-cpu /self->$away/ {"
	  "	self->$left = curthread->exit_state ? self->$away = 0 : timestamp; }"
	  "sched:::on-cpu /self->$left/ {"
	  "	self->$away += timestamp - self->$left; self->$left = 0; }" },

	{ "psinfo_t",
	  "typedef struct psinfo { int pr_nlwp; pid_t pr_pid, pr_ppid, pr_pgid, pr_sid;"
	  "	uid_t pr_uid, pr_euid; gid_t pr_gid, pr_egid; uintptr_t pr_addr;"
	  "	size_t pr_size, pr_rssize; char pr_fname[16]; string pr_psargs; int pr_argc;"
	  "	uintptr_t pr_argv, pr_envp; char pr_dmodel; int pr_projid, pr_zoneid; } psinfo_t;"
	  "translator psinfo_t < struct task_struct *t > {"
	  "	pr_nlwp = t->signal->nr_threads; pr_pid = $pid_of[t];"
	  "	pr_ppid = $pid_of[t->real_parent];"
	  "	pr_pgid = $pid_namespace ? $number[t->signal->pids[2]] :"
	  "		t->signal->pids[2]->numbers[0].nr;"
	  "	pr_sid = $pid_namespace ? $number[t->signal->pids[3]] :"
	  "		t->signal->pids[3]->numbers[0].nr;"
	  "	pr_uid = t->cred->uid.val; pr_euid = t->cred->euid.val;"
	  "	pr_gid = t->cred->gid.val; pr_egid = t->cred->egid.val;"
	  "	pr_addr = (uintptr_t)t; pr_fname = t->comm;"
	  "	pr_psargs = t->mm && t->mm == $task()->mm ?"
	  "		$arguments(t->mm->arg_start, t->mm->arg_end) : stringof(t->comm);"
	  "	pr_argc = t->mm && t->mm == $task()->mm ?"
	  "		*(int *)copyin(t->mm->start_stack, 4) : 0;"
	  "	pr_argv = t->mm ? t->mm->start_stack + 8 : 0;"
	  "	pr_dmodel = PR_MODEL_LP64; pr_projid = 0; pr_zoneid = 0; };" },
	{ "lwpsinfo_t",
	  "typedef struct lwpsinfo { int pr_flag, pr_lwpid; uintptr_t pr_addr, pr_wchan;"
	  "	char pr_stype, pr_state, pr_sname, pr_nice, pr_oldpri, pr_cpu; int pr_pri;"
	  "	char pr_name[16]; processorid_t pr_onpro; } lwpsinfo_t;"
	  "translator lwpsinfo_t < struct task_struct *t > {"
	  "	pr_flag = t->__state & 4 ? PR_STOPPED : t->flags & 0x200000 ? PR_ISSYS : 0;"
	  "	pr_lwpid = $tid_of[t]; pr_addr = (uintptr_t)t; pr_wchan = 0; pr_stype = 0;"
	  "	pr_state = t->exit_state ? SZOMB : t->__state & 12 ? SSTOP :"
	  "		t->__state ? SSLEEP : t == $task() ? SONPROC : SRUN;"
	  "	pr_sname = t->exit_state ? 'Z' : t->__state & 12 ? 'T' : t->__state & 2 ? 'D' :"
	  "		t->__state ? 'S' : 'R';"
	  "	pr_nice = t->static_prio - 120;"
	  "	pr_pri = t->prio; pr_name = t->comm; pr_onpro = t->thread_info.cpu; };" },
	{ "curpsinfo", "inline psinfo_t *curpsinfo = xlate <psinfo_t *> (curthread);" },
	{ "curlwpsinfo", "inline lwpsinfo_t *curlwpsinfo = xlate <lwpsinfo_t *> (curthread);" },
	{ "cpuinfo_t", "typedef struct cpuinfo { processorid_t cpu_id; } cpuinfo_t;" },
	{ "curcpu", "this cpuinfo_t $cpus[1];"
		    "inline cpuinfo_t *curcpu = (this->$cpus[0].cpu_id = cpu, &this->$cpus[0]);" },

	{ "fileinfo_t",
	  "typedef struct fileinfo { string fi_name, fi_dirname, fi_pathname; offset_t fi_offset;"
	  "	string fi_fs, fi_mount; int fi_oflags; } fileinfo_t;"
	  "translator fileinfo_t < struct file *f > {"
	  "	fi_name = f ? stringof(f->f_path.dentry->d_name.name) : \"<none>\";"
	  "	fi_dirname = f ? dirname(d_path(&f->f_path)) : \"<none>\";"
	  "	fi_pathname = f ? d_path(&f->f_path) : \"<none>\";"
	  "	fi_offset = f ? f->f_pos : 0; fi_oflags = f ? f->f_flags : 0;"
	  "	fi_fs = f ? stringof(f->f_inode->i_sb->s_type->name) : \"<none>\"; };"
	  "translator fileinfo_t < struct request *r > {"
	  "	fi_name = \"<unknown>\"; fi_dirname = \"<unknown>\"; fi_pathname = \"<unknown>\";"
	  "	fi_offset = -1; fi_fs = \"<unknown>\"; fi_mount = \"<unknown>\";"
	  "	fi_oflags = 0; };" },
	{ "fds", "inline fileinfo_t fds[int fd] = xlate <fileinfo_t> ("
		 "	curthread->files && (uint_t)fd < curthread->files->fdt->max_fds ?"
		 "	curthread->files->fdt->fd[fd] : (struct file *)0);" },
	{ "bufinfo_t",
	  "typedef struct bufinfo { int b_flags; size_t b_bcount, b_bufsize, b_resid;"
	  "	caddr_t b_addr; uint64_t b_blkno, b_lblkno; dev_t b_edev; } bufinfo_t;"
	  "translator bufinfo_t < struct request *r > {"
	  "	b_flags = r->cmd_flags & 0xff ? B_WRITE : B_READ;"
	  "	b_bcount = r->__data_len; b_bufsize = r->__data_len; b_resid = 0;"
	  "	b_addr = (caddr_t)r; b_blkno = r->__sector; b_lblkno = r->__sector;"
	  "	b_edev = r->q->disk ? r->q->disk->major << 20 | r->q->disk->first_minor : 0; };" },
	{ "devinfo_t",
	  "typedef struct devinfo { int dev_major, dev_minor, dev_instance;"
	  "	string dev_name, dev_statname, dev_pathname; } devinfo_t;"
	  "inline string $disk[struct gendisk *d] = d ? stringof(d->disk_name) : \"<none>\";"
	  "translator devinfo_t < struct request *r > {"
	  "	dev_major = r->q->disk ? r->q->disk->major : 0; dev_instance = 0;"
	  "	dev_minor = r->q->disk ? r->q->disk->first_minor : 0;"
	  "	dev_name = $disk[r->q->disk]; dev_statname = $disk[r->q->disk];"
	  "	dev_pathname = strjoin(\"/dev/\", $disk[r->q->disk]); };" },
	/* A request ends in whichever task is interrupted, so its start decides who sees it. */
	{ "$issued", "int $issued[uint64_t]; io:::start { $issued[arg0] = 1; }" },
	/* Two threads can both find that they were the last. */
	{ "$ended $first_to_end", "uint64_t $ended[64];"
				  "inline int $first_to_end[struct task_struct *t] ="
				  "	$ended[t->tgid & 63] != t->group_leader->start_time &&"
				  "	($ended[t->tgid & 63] = t->group_leader->start_time, 1);" },
	{ "siginfo_t", "typedef struct d_siginfo { int si_signo, si_errno, si_code, si_pad;"
		       "	pid_t si_pid; uid_t si_uid; } siginfo_t;" },
};

bool d_has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; length && (at = strstr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

bool d_library_load(struct d_compiler *c, const char *name)
{
	array_for_each(definition, definitions) {
		size_t index = definition - definitions;

		if (!d_has_word(definition->names, name))
			continue;
		if (!map_get(&c->library_loaded, KEY(index))) {
			map_put(&c->library_loaded, KEY(index), c);
			d_parse_source(
				c, D_NEW(c, struct d_source, NULL, definition->text, D_NAME, true));
		}
		return true;
	}
	return false;
}
