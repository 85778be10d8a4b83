#include <signal.h>

#include "diagnose/rules/rules.h"
#include "model/signals.h"

bool explain_seccomp(struct scene *s)
{
	const struct snapshot_thread *thread = scene_thread(s, s->report->tid);
	bool strict = s->fault->signal == SIGKILL && thread && thread->killed_by_seccomp;
	int number = strict ? thread->syscall : s->fault->syscall;
	bool native = strict ? !s->arch->is_32_bit(&s->fault->regs)
			     : s->fault->audit_arch == s->arch->audit_arch;
	const char *name = native ? s->arch->syscall_name(number) : NULL;

	if (!strict && (s->fault->signal != SIGSYS || s->fault->code != SYS_SECCOMP))
		return false;
	cite(s, "System call %d%s, made by %s", number, native ? "" : " of another architecture",
	     phrase_place(s));
	if (strict)
		advise(s, "Strict mode allows only read, write, _exit and sigreturn; use a filter "
			  "instead");
	else
		advise(s, "Allow it in the filter (SystemCallFilter=, or the container's seccomp "
			  "profile)");
	s->report->cause.subject = name;
	if (!name)
		return say(s, "seccomp refused system call %d", number);
	return say(s, "seccomp refused the system call %s", name);
}

bool explain_oom_kill(struct scene *s)
{
	const struct oom_kill *oom = &s->snapshot->oom;

	if (s->fault->signal != SIGKILL || !oom->happened)
		return false;
	/* A charge fails a little short of the limit, and some may have been freed since. */
	if (oom->cgroup && oom->usage >= oom->limit - oom->limit / 8) {
		cite(s, "It was using %s of its limit of %" PRIu64 " bytes",
		     phrase_size(s, oom->usage), oom->limit);
		advise(s, "Raise the cgroup's memory limit, or find what grew");
		return say(s, "Out of memory: cgroup %s reached its limit of %s", oom->cgroup,
			   phrase_size(s, oom->limit));
	}
	cite(s, "No memory cgroup of the process was near a limit, so the host likely ran out");
	advise(s, "See what was using memory in the kernel's log: journalctl -k -g oom");
	return say(s, "Out of memory: the kernel's OOM killer chose this process");
}

static bool explain_limit(struct scene *s)
{
	bool cpu = s->fault->signal == SIGXCPU;

	cite(s, "The kernel sends %s for that; the process was in %s",
	     signal_name(s->fault->signal).text, phrase_place(s));
	advise(s, "Raise the limit: %s",
	       cpu ? "ulimit -t, or LimitCPU=" : "ulimit -f, or LimitFSIZE=");
	return say(s, "Killed for exceeding its limit on %s", cpu ? "CPU time" : "file size");
}

bool explain_killed(struct scene *s)
{
	const struct sender *sender = &s->report->sender;
	struct signal_name signal = signal_name(s->fault->signal);
	bool by_itself = sender->known && sender->pid == s->snapshot->pid;

	if (fault_is_synchronous(s->fault) || (!s->stack->frames.count && !sender->known))
		return false;
	if ((s->fault->signal == SIGXCPU && !sender->known) ||
	    (s->fault->signal == SIGXFSZ && by_itself && s->fault->code == SI_USER))
		return explain_limit(s);
	if (by_itself) {
		cite(s, "No instruction faulted; the thread was in %s", phrase_place(s));
		advise(s, "Find the raise() or kill() call, and what made the program give up");
		return say(s, "The process sent itself %s", signal.text);
	}
	cite(s, "No instruction faulted; the backtrace shows only where it happened to be");
	if (sender->known) {
		advise(s, "Find out why %s sent it: a timeout, a watchdog, or a person",
		       sender->comm);
		if (!sender->pid)
			return say(s, "Killed with %s by %s, from outside this PID namespace",
				   signal.text, sender->comm);
		return say(s, "Killed with %s by %s (pid %" PRIu32 ")", signal.text, sender->comm,
			   sender->pid);
	}
	advise(s, s->fault->signal == SIGQUIT
			  ? "A terminal sends it for Ctrl-\\"
			  : "Check for a CPU time limit, and for the end of its PID namespace");
	return say(s, "Killed with %s; no process was seen to send it", signal.text);
}
