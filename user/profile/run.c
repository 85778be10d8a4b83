#include "profile/run.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "kernel/symbols.h"
#include "profile/sampler.h"
#include "profile/waiting.h"
#include "stack/user_stacks.h"
#include "target/decode.h"
#include "target/process_history.h"
#include "target/tracing.h"

#define MAX_FRAMES 1024
#define ROUND_NS (250 * NS_PER_MS)
/* A target that starts many processes would otherwise wake us for every file of each. */
#define SHORTEST_ROUND_NS (10 * NS_PER_MS)
/* A sample is in the ring a moment after its time. */
#define SAMPLE_DELAY_NS NS_PER_SECOND
#define KERNEL_START (~0ULL << 63)

struct profiling {
	const struct profiling_options *options;
	struct timed_run run;
	struct tracing tracing;
	struct user_stacks stacks;
	struct kernel_symbols kernel_symbols;
	struct map kernel_places;
	struct sampler *sampler;
	struct waiting *waiting; /* NULL without --wall */
	uint64_t next_look;
	struct profile profile;
	bool shows_progress;
};

static void profiling_deinit(struct profiling *p)
{
	profile_deinit(&p->profile);
	waiting_destroy(p->waiting);
	sampler_destroy(p->sampler);
	map_deinit(&p->kernel_places);
	kernel_symbols_deinit(&p->kernel_symbols);
	user_stacks_deinit(&p->stacks);
	tracing_deinit(&p->tracing);
}

static struct place *kernel_place(struct profiling *p, uint64_t address, bool return_address)
{
	struct code_module module = { .path = "[kernel]",
				      .start = KERNEL_START,
				      .end = UINT64_MAX };
	const uint64_t key[] = { address, return_address };
	struct place *place = map_get(&p->kernel_places, KEY(key));
	struct kernel_symbol symbol;

	if (place)
		return place;
	symbol = kernel_symbols_at(&p->kernel_symbols, address - return_address);
	if (symbol.module)
		module.path = arena_printf(&p->stacks.arena, "[%s]", symbol.module);
	place = arena_alloc(&p->stacks.arena, sizeof(*place) + sizeof(struct frame));
	*place = (struct place){
		.module = symbolizer_module(&p->stacks.symbolizer, &module, (struct ft_file_id){}),
		.address = address,
		.function_address = address,
		.return_address = return_address,
		.kernel = true,
		.count = 1,
	};
	place->frames[0].function =
		address == WAITING_FOR_CPU ? "[waiting for a CPU]" : symbol.name;
	map_put(&p->kernel_places, KEY(key), place);
	return place;
}

static void name_sample(void *context, const struct ft_sample *sample, size_t size,
			struct named_stack *stack)
{
	struct profiling *p = context;

	for (size_t i = 0; i < MIN(sample->kernel_depth, FT_KERNEL_FRAMES); i++)
		vec_push(&stack->frames, { kernel_place(p, sample->kernel_frames[i], i > 0) });
	if (sample->has_user_stack)
		user_stacks_unwind(&p->stacks, (pid_t)sample->header.pid, sample->header.time,
				   &sample->stack, size - offsetof(struct ft_sample, stack),
				   MAX_FRAMES, true, stack);
	else
		stack->cut_short = !stack->frames.count;
}

static void count_samples(void *context, const struct ft_header *header,
			  const struct named_stack *stack, uint64_t samples)
{
	struct profiling *p = context;
	char thread[COMM_SIZE];

	comm_copy(thread, header->comm);
	profile_add(&p->profile, symbolizer_string(&p->stacks.symbolizer, thread), stack, samples);
}

static void add_sample(struct profiling *p, const struct record *record)
{
	const struct ft_sample *sample = RECORD_AS(record, struct ft_sample);
	struct named_stack stack = {};

	if (!sample)
		return;
	name_sample(p, sample, record->size, &stack);
	count_samples(p, &sample->header, &stack, 1);
	vec_free(&stack.frames);
}

/* Returns when it is next due. However many threads there are, it takes at most half a CPU. */
static uint64_t sample_waiting_threads(struct profiling *p)
{
	uint64_t start = timed_run_elapsed(&p->run), spent = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	AUTO_VEC int_vec pids = {};

	if (!p->waiting)
		return UINT64_MAX;
	if (start < p->next_look)
		return p->next_look;
	tracer_list_processes(p->tracing.tracer, &pids);
	waiting_sample(p->waiting, &pids, start);
	spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - spent;
	return p->next_look = start + MAX(NS_PER_SECOND / p->options->frequency, 2 * spent);
}

/* Takes the samples up to a time, for at most `patience`. Returns the time that it got to. */
static uint64_t take_samples(struct profiling *p, uint64_t until, uint64_t patience)
{
	struct ring *ring = sampler_ring(p->sampler);
	uint64_t start = monotonic_ns();
	struct record record;

	process_history_follow(&p->tracing.processes);
	while (ring_peek(ring, &record) == RING_READY && record.header->time <= until) {
		if (monotonic_ns() - start > patience)
			return record.header->time;
		add_sample(p, &record);
		ring_pop(ring);
	}
	return until;
}

/* The cursor goes back to the margin, so that whatever a command prints replaces the line. */
static void show_progress(const struct profiling *p)
{
	if (p->shows_progress)
		notice_raw("\r\033[K  %" PRIu64 " s, %" PRIu64 " samples, %" PRIu64
			   " lost; Ctrl-C to finish\r",
			   timed_run_elapsed(&p->run) / (uint64_t)NS_PER_SECOND, p->profile.samples,
			   sampler_lost(p->sampler));
}

static void sample_until_over(struct profiling *p)
{
	const struct pollfd fds[] = {
		{ sampler_ring(p->sampler)->fd, POLLIN },
		{ tracer_ring(p->tracing.tracer, FT_STREAM_LIFECYCLE)->fd, POLLIN },
	};
	uint64_t next_round = 0;

	while (!p->run.over) {
		uint64_t elapsed = timed_run_elapsed(&p->run);
		uint64_t reached = take_samples(p, tracer_now(p->tracing.tracer), ROUND_NS);
		uint64_t next_look = sample_waiting_threads(p);

		if (elapsed >= next_round) {
			sampler_follow_cpus(p->sampler);
			next_round = elapsed + ROUND_NS;
			show_progress(p);
			process_history_forget(&p->tracing.processes,
					       reached - MIN(reached, SAMPLE_DELAY_NS));
			file_cache_sweep(p->tracing.cache);
			p->run.over = target_is_gone(&p->run.target, p->tracing.tracer);
		}
		if (!p->run.over)
			timed_run_wait(&p->run, fds, ARRAY_SIZE(fds), MIN(next_round, next_look));
		if (!p->run.over)
			timed_run_wait(&p->run, NULL, 0,
				       MIN(elapsed + SHORTEST_ROUND_NS, next_look));
	}
}

static int prepare_sampling(struct profiling *p, struct error *error)
{
	const struct target *target = &p->run.target;
	struct tracer_options options = { target->scope, .no_crashes = true, .code = true };
	struct sampler_options sampling = { target->scope, p->options->frequency,
					    p->options->buffer_size, target->command.pid };
	AUTO_VEC int_vec pids = {};
	int result = tracing_start(&p->tracing, &options, &p->options->debug_directories, error);

	user_stacks_init(&p->stacks, &p->tracing.processes);
	result = result ?: sampler_create(p->tracing.tracer, &sampling, &p->sampler, error);
	if (!result && p->options->wall)
		result = waiting_create((struct waiting_sink){ p, name_sample, count_samples },
					p->options->frequency, &p->waiting, error);
	return result ?: tracing_enrol(&p->tracing, target, &pids, error);
}

static int record_profile(struct profiling *p, struct error *error)
{
	struct profile *profile = &p->profile;
	int result;

	profile->target = p->run.target.description.data;
	profile->frequency = p->options->frequency;
	profile->wall = p->options->wall;
	profile->start_time = clock_ns(CLOCK_REALTIME);
	p->stacks.known_places = sampler_known_places(p->sampler);
	sampler_start(p->sampler);
	result = timed_run_start(&p->run, error);
	if (result)
		return result;
	if (!p->run.target.command.pid)
		notice("sampling %s at %u Hz", profile->target, profile->frequency);
	sample_until_over(p);
	p->next_look = 0;
	sample_waiting_threads(p);
	sampler_stop(p->sampler);
	profile->duration = timed_run_elapsed(&p->run);
	profile->lost_samples = sampler_lost(p->sampler);
	take_samples(p, UINT64_MAX, UINT64_MAX);
	profile->lost_mappings = p->tracing.processes.lost;
	user_stacks_name_generated(&p->stacks);
	map_for_each(note, &p->stacks.notes)
		vec_push(&p->profile.notes, note->value);
	if (p->shows_progress)
		notice_raw("\r\033[K");
	return 0;
}

/* If the profile went to a file or a program, the user has not seen its summary and notes. */
static void report_outcome(struct profiling *p)
{
	AUTO_VEC string_vec notes = {};
	AUTO_STRBUF summary = {};
	AUTO_ARENA arena = {};

	if (tracer_unwatched_processes(p->tracing.tracer))
		notice("some new processes were not sampled: the limit is %d at once",
		       FT_MAX_PROCESSES);
	if (p->options->format->for_people && !p->options->run.output.path)
		return;
	profile_summary(&p->profile, &summary);
	notice("%s", strbuf_string(&summary));
	profile_notes(&p->profile, &arena, &notes);
	vec_for_each(note, &notes)
		notice("%s", *note);
}

static int write_profile(struct profiling *p, struct error *error)
{
	int result;

	p->options->format->write(&p->run.output.page, &p->profile);
	result = output_flush(&p->run.output, 0, error);
	if (!result)
		report_outcome(p);
	return result;
}

int profiling_run(const struct profiling_options *options, int *command_status, struct error *error)
{
	struct profiling p = { options };
	int result = timed_run_init(&p.run, &options->run, error);

	p.shows_progress = isatty(STDERR_FILENO) && !streq(getenv("TERM"), "dumb");
	/* Nothing is created or truncated until we know that we can sample at all. */
	result = result ?: prepare_sampling(&p, error);
	result = result ?: output_open(&p.run.output, &options->run.output, error);
	result = result ?: record_profile(&p, error);
	result = result ?: write_profile(&p, error);
	profiling_deinit(&p);
	*command_status = timed_run_end(&p.run, result, error);
	return result;
}
