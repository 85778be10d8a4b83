#include "profile/waiting.h"

#include "base/clock.h"
#include "live/threads.h"

enum {
	ASLEEP,
	READY,
	WAYS_TO_WAIT
};

struct waiting_thread {
	uint64_t round; /* in which it was last seen */
	struct ft_live_thread last;
	int64_t owed[WAYS_TO_WAIT]; /* time that no sample stands for yet */

	/* Where it was when it had left a CPU that many times, and in which state. */
	struct named_stack stack;
	uint64_t switches;
	uint32_t state;
	bool has_stack;
};

struct waiting_process {
	uint64_t round;
	struct map threads; /* by tid */
	struct live_memory memory;
};

struct waiting {
	struct waiting_sink sink;
	struct inspector *inspector;
	int64_t period;
	uint64_t round, now, interval; /* the last is since the round before */
	struct map processes;	       /* by pid */
	struct look look;
};

int waiting_create(struct waiting_sink sink, unsigned int frequency, struct waiting **created,
		   struct error *error)
{
	struct inspector *inspector;
	int result = inspector_create(&inspector, error);

	if (result)
		return result;
	*created = must_calloc(1, sizeof(**created));
	**created = (struct waiting){ sink, inspector, (int64_t)(NS_PER_SECOND / frequency) };
	return 0;
}

/* Forgets the threads and the processes that the present round has not seen. */
static void forget_unseen(struct waiting *w)
{
	map_for_each(outer, &w->processes) {
		struct waiting_process *process = outer->value;

		map_for_each(entry, &process->threads) {
			struct waiting_thread *thread = entry->value;

			if (thread->round == w->round)
				continue;
			vec_free(&thread->stack.frames);
			free(map_remove(&process->threads, entry->key, entry->key_size));
		}
		if (process->round == w->round)
			continue;
		map_deinit(&process->threads);
		live_memory_deinit(&process->memory);
		free(map_remove(&w->processes, outer->key, outer->key_size));
	}
}

void waiting_destroy(struct waiting *w)
{
	if (!w)
		return;
	w->round++;
	forget_unseen(w);
	map_deinit(&w->processes);
	look_deinit(&w->look);
	inspector_destroy(w->inspector);
	free(w);
}

static int way_of(const struct ft_live_thread *thread)
{
	return thread->state == FT_STATE_RUNNING ? READY : ASLEEP;
}

/* The kernel adds to its totals late, so what is owed may be below zero for a while. */
static struct waiting_thread *account(struct waiting *w, struct waiting_process *process,
				      const struct ft_live_thread *now)
{
	struct waiting_thread *thread = map_get(&process->threads, KEY(now->header.tid));
	int64_t queued, ran;

	if (!thread) {
		thread = must_calloc(1, sizeof(*thread));
		map_put(&process->threads, KEY(now->header.tid), thread);
	}
	if (thread->round && now->run_time >= thread->last.run_time) {
		queued = (int64_t)(now->queue_time - thread->last.queue_time);
		ran = (int64_t)(now->run_time - thread->last.run_time);
		thread->owed[READY] += queued;
		thread->owed[ASLEEP] +=
			(int64_t)(now->header.time - thread->last.header.time) - queued - ran;
	} else if (now->off_cpu) {
		/* A first look stands for the time since the last round, as any sample would. */
		thread->owed[way_of(now)] = (int64_t)w->interval;
		thread->has_stack = false;
	}
	thread->round = w->round;
	thread->last = *now;
	return thread;
}

static uint64_t samples_owed(const struct waiting *w, const struct waiting_thread *thread)
{
	int64_t owed = thread->owed[way_of(&thread->last)];

	if (!thread->last.off_cpu || thread->last.state == FT_STATE_EXITED || owed <= 0)
		return 0;
	return (owed + w->period / 2) / w->period;
}

static bool needs_stack(const struct waiting *w, const struct waiting_thread *thread)
{
	return samples_owed(w, thread) &&
	       (!thread->has_stack || thread->switches != thread->last.switches ||
		thread->state != thread->last.state);
}

static void put_pieces(struct strbuf *record, const struct memory *memory)
{
	vec_for_each(region, &memory->regions) {
		struct ft_piece piece = { region->address, region->bytes.size };

		strbuf_put(record, KEY(piece));
		strbuf_put(record, region->bytes.data, piece.size);
		strbuf_put(record, &(uint64_t){ 0 }, -piece.size % sizeof(uint64_t));
	}
}

/* The way to an ordinary sleep is always the same, and would crowd the program's frames out. */
static void set_kernel_frames(struct ft_sample *sample, const struct ft_live_thread *from)
{
	memcpy(sample->kernel_frames, from->kernel_frames, sizeof(from->kernel_frames));
	sample->kernel_depth = MIN(from->kernel_depth,
				   from->state == FT_STATE_UNINTERRUPTIBLE ? FT_WAIT_FRAMES : 1);
	if (way_of(from) == READY) {
		sample->kernel_frames[0] = WAITING_FOR_CPU;
		sample->kernel_depth = 1;
	}
}

/* Of a copy that is not exact, only the registers can be believed. */
static void name_copy(struct waiting *w, const struct thread_copy *copy, uint64_t first_sp,
		      struct waiting_thread *thread)
{
	const struct ft_live_thread *from = &copy->thread;
	struct ft_sample sample = { .header = from->header,
				    .has_user_stack = thread_has_user_side(from),
				    .stack = { from->regs, first_sp } };
	AUTO_STRBUF record = {};

	set_kernel_frames(&sample, from);
	strbuf_put(&record, KEY(sample));
	if (copy->exact) {
		put_pieces(&record, &copy->memory);
		put_pieces(&record, &copy->dont_dump);
	}
	thread->stack.frames.count = 0;
	w->sink.name(w->sink.context, (const void *)record.data, record.size, &thread->stack);
	thread->switches = from->switches;
	thread->state = from->state;
	thread->has_stack = true;
}

static void read_stacks(struct waiting *w, struct waiting_process *process, thread_copy_vec *copies)
{
	struct copying copying = { w->inspector, &process->memory, .self_contained = true,
				   .keep_state = true };
	uint64_t first_sp = w->look.process.stack_start;

	/* With no memory to read, each stack is cut short after its first frame. */
	if (!w->look.process.tid || w->look.process.mappings_busy ||
	    live_memory_open(&process->memory, w->inspector, &w->look.process))
		live_memory_close(&process->memory);
	threads_copy(&copying, copies, &w->look);
	live_memory_close(&process->memory);
	vec_for_each(copy, copies)
		name_copy(w, copy, first_sp,
			  map_get(&process->threads, KEY(copy->thread.header.tid)));
}

static void pay_samples(struct waiting *w, struct waiting_thread *thread)
{
	uint64_t samples = thread->round == w->round ? samples_owed(w, thread) : 0;

	if (!samples)
		return;
	thread->owed[way_of(&thread->last)] -= (int64_t)samples * w->period;
	w->sink.count(w->sink.context, &thread->last.header, &thread->stack, samples);
}

static void sample_process(struct waiting *w, pid_t pid, struct waiting_process *process)
{
	CLEANUP(thread_copies_deinit) thread_copy_vec copies = {};

	inspector_look(w->inspector, pid, true, &w->look);
	vec_for_each(now, &w->look.threads)
		if (needs_stack(w, account(w, process, now)))
			vec_push(&copies, { *now });
	if (copies.count)
		read_stacks(w, process, &copies);
	map_for_each(entry, &process->threads)
		pay_samples(w, entry->value);
}

void waiting_sample(struct waiting *w, const int_vec *pids, uint64_t now)
{
	w->interval = w->round++ ? now - w->now : 0;
	w->now = now;
	vec_for_each(pid, pids) {
		struct waiting_process *process = map_get(&w->processes, KEY(*pid));

		if (!process) {
			process = must_calloc(1, sizeof(*process));
			process->memory.fd = -1;
			map_put(&w->processes, KEY(*pid), process);
		}
		process->round = w->round;
		sample_process(w, *pid, process);
	}
	forget_unseen(w);
}
