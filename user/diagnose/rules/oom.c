/* An OOM kill: what ran out, what held the memory, and who asked for more. */
#include <signal.h>

#include "base/text.h"
#include "diagnose/rules/rules.h"

/* "python3[412]" */
static const char *phrase_process(const struct scene *s, const struct ft_oom_process *process)
{
	return process->pid
		       ? arena_printf(s->arena, "%s[%" PRIu32 "]", process->comm, process->pid)
		       : arena_printf(s->arena, "%s (outside this PID namespace)", process->comm);
}

static const char *phrase_stack(const struct scene *s, const struct backtrace *backtrace)
{
	const struct frame *frame =
		backtrace_script_frame(backtrace) ?: backtrace_own_frame(backtrace);

	return frame ? arena_printf(s->arena, ", in %s", phrase_frame(s, frame)) : "";
}

static void cite_trigger(struct scene *s, const struct oom_kill *oom)
{
	const char *trigger = phrase_process(s, &oom->state.trigger);
	const char *size = phrase_size(s, oom->rss);

	if (oom->state.flags & FT_OOM_BY_ITSELF)
		cite(s, "It had %s resident, and its own allocation set off the kill%s", size,
		     phrase_stack(s, &s->report->backtrace));
	else if (oom->state.flags & FT_OOM_TRIGGER_OUTSIDE)
		cite(s,
		     "It had %s resident. %s set off the kill from outside the cgroup, as lowering "
		     "the limit does",
		     size, trigger);
	else
		cite(s, "It had %s resident. %s set off the kill%s%s", size, trigger,
		     oom->state.flags & (FT_OOM_IN_CGROUP | FT_OOM_IN_HOST) ? " by an allocation"
									    : "",
		     phrase_stack(s, &s->report->oom_trigger));
}

/* A cgroup is charged for a page only if one of its processes was the first to use it. */
static void cite_excess(struct scene *s, const struct oom_kill *oom)
{
	if (oom->state.flags & FT_OOM_IN_CGROUP && oom->rss > oom->state.limit &&
	    oom->rss > oom->state.usage)
		cite(s, "That is more than the limit because it includes pages that are charged to "
			"other cgroups, such as those of shared libraries");
}

static void cite_holders(struct scene *s, const struct ft_oom_state *state)
{
	uint64_t split = state->anon + state->file + state->shmem;
	AUTO_STRBUF list = {};

	if (state->flags & FT_OOM_HAS_SPLIT)
		cite(s,
		     "Of the %s in use, %s was anonymous memory, %s cached files, and %s shared "
		     "memory or tmpfs%s",
		     phrase_size(s, state->usage), phrase_size(s, state->anon),
		     phrase_size(s, state->file), phrase_size(s, state->shmem),
		     split < state->usage - state->usage / 4
			     ? "; the rest was likely the kernel's: slab, sockets or huge pages"
			     : "");
	array_for_each(process, state->largest)
		if (process->comm[0])
			strbuf_printf(&list, "%s%s %s", list.size ? ", " : "",
				      phrase_process(s, process), phrase_size(s, process->rss));
	if (list.size)
		cite(s, "The largest processes: %s", strbuf_string(&list));
}

static void cite_choice(struct scene *s, const struct oom_kill *oom)
{
	if (oom->state.flags & FT_OOM_WHOLE_GROUP)
		cite(s, "memory.oom.group is set, so its cgroup's processes were killed together");
	else if (oom->score_adjustment > 0)
		cite(s, "Its oom_score_adj of %d made it a likelier victim", oom->score_adjustment);
}

/* Only what held more than half of the memory is named. */
static void advise_on_holder(struct scene *s, const struct ft_oom_state *state)
{
	const char *remedy = state->flags & FT_OOM_IN_CGROUP ? "raise the cgroup's memory limit"
							     : "add memory or swap";
	const struct ft_oom_process *largest = state->largest;

	if (state->flags & FT_OOM_TRIGGER_OUTSIDE && state->usage > state->limit)
		advise(s, "Find out why the limit was set below the %s in use",
		       phrase_size(s, state->usage));
	else if (state->flags & FT_OOM_HAS_SPLIT && state->shmem > state->usage / 2)
		advise(s,
		       "Most is shared memory or tmpfs files, which can outlive a kill: look in "
		       "/dev/shm, other tmpfs mounts and ipcs -m, or %s",
		       remedy);
	else if (largest->rss > state->usage / 2 && largest->pid == s->snapshot->pid)
		advise(s, "This process held most of it: find what grew, or %s", remedy);
	else if (largest->rss > state->usage / 2)
		advise(s, "%s held most of it, not this process: find what grew there, or %s",
		       phrase_process(s, largest), remedy);
	else
		advise(s, "No one process held most of it: see what else is running, or %s",
		       remedy);
}

/* Its record was lost, or it was saved by a release that kept only the fullest cgroup. */
static bool explain_without_state(struct scene *s, const struct oom_kill *oom)
{
	const struct ft_oom_state *state = &oom->state;

	if (oom->cgroup && state->usage >= state->limit - state->limit / 8) {
		cite(s, "The cgroup was using %s", phrase_size(s, state->usage));
		advise(s, "Raise the cgroup's memory limit, or find what grew");
		return say(s, "Out of memory: cgroup %s reached its limit of %s", oom->cgroup,
			   phrase_size(s, state->limit));
	}
	cite(s, "Nothing was captured of what had run out");
	advise(s, "See what was using memory in the kernel's log: journalctl -k -g oom");
	return say(s, "Out of memory: the kernel's OOM killer chose this process");
}

bool explain_oom_kill(struct scene *s)
{
	const struct oom_kill *oom = &s->snapshot->oom;
	const struct ft_oom_state *state = &oom->state;

	/* The killer also marks as its victim a process that another has already killed. */
	if (s->fault->signal != SIGKILL || !oom->happened ||
	    (!oom_has_state(oom) && s->report->sender.known))
		return false;
	if (!oom_has_state(oom))
		return explain_without_state(s, oom);
	cite_trigger(s, oom);
	cite_excess(s, oom);
	cite_holders(s, state);
	cite_choice(s, oom);
	if (!(state->flags & (FT_OOM_IN_CGROUP | FT_OOM_IN_HOST))) {
		cite(s,
		     "Neither a cgroup of the process nor the host was seen to be short by then");
		advise(s, "See the kernel's log for a cpuset, a NUMA policy or SysRq-F: journalctl "
			  "-k -g oom");
		return say(s, "Out of memory: the kernel's OOM killer chose this process");
	}
	advise_on_holder(s, state);
	if (state->flags & FT_OOM_IN_HOST)
		return say(s, "Out of memory: the host used up its %s",
			   phrase_size(s, state->limit));
	return say(s, "Out of memory: cgroup %s reached its limit of %s", oom->cgroup ?: "?",
		   phrase_size(s, state->limit));
}
