#include "profile/run.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "kernel/features.h"
#include "profile/sampler.h"
#include "stack/user_stacks.h"
#include "target/decode.h"
#include "target/file_openers.h"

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
	struct debug_search search;
	struct tracer *tracer;
	struct file_cache *cache;
	struct cpu_workers *openers;
	struct user_stacks *stacks;
	struct sampler *sampler;
	struct profile profile;
	bool shows_progress;
};

static void profiling_deinit(struct profiling *p)
{
	profile_deinit(&p->profile);
	sampler_destroy(p->sampler);
	cpu_workers_stop(p->openers);
	user_stacks_destroy(p->stacks);
	file_cache_destroy(p->cache);
	tracer_destroy(p->tracer);
	debug_search_deinit(&p->search);
}

static const struct place *kernel_place(struct profiling *p, uint64_t address, bool return_address)
{
	struct places *places = user_stacks_places(p->stacks);
	struct code_module module = { .start = KERNEL_START, .end = UINT64_MAX };
	struct kernel_symbol symbol;
	bool added;
	struct place *place = places_elsewhere(places, 0, address, return_address, &added);

	if (!added)
		return place;
	symbol = sampler_kernel_symbol(p->sampler, address - return_address);
	module.path = symbol.module ?: "[kernel]";
	place->kernel = true;
	place->module = places_module(places, &module, NULL, 0);
	place->functions[0].name = places_string(places, symbol.name);
	return place;
}

static void add_user_frames(struct profiling *p, const struct record *record,
			    const struct ft_sample *sample, struct named_stack *stack)
{
	struct stack_copy copy = { (pid_t)sample->header.pid, sample->header.time,
				   .first_sp = sample->first_sp };
	const uint8_t *bytes = (const uint8_t *)(sample + 1);

	registers_from_kernel(&copy.regs, &sample->regs);
	for (size_t i = 0; i < MIN(sample->page_count, FT_SAMPLE_PAGES); i++) {
		uint64_t page =
			(sample->stack_start / FT_CHUNK_SIZE + sample->pages[i]) * FT_CHUNK_SIZE;
		uint64_t start = MAX(page, sample->stack_start);
		size_t size = record_tail(record, bytes,
					  MIN(page + FT_CHUNK_SIZE, sample->stack_end) - start);

		memory_add(&copy.memory, start, bytes, size);
		bytes += size;
	}
	memory_finish(&copy.memory);
	user_stacks_unwind(p->stacks, &copy, MAX_FRAMES, stack);
	memory_deinit(&copy.memory);
}

static void add_sample(struct profiling *p, const struct record *record)
{
	const struct ft_sample *sample = RECORD_AS(record, struct ft_sample);
	struct named_stack stack = {};
	char thread[COMM_SIZE];

	if (!sample)
		return;
	for (size_t i = 0; i < MIN(sample->kernel_depth, FT_KERNEL_FRAMES); i++)
		vec_push(&stack.frames, { kernel_place(p, sample->kernel_frames[i], i > 0) });
	if (sample->has_user_stack)
		add_user_frames(p, record, sample, &stack);
	else
		stack.cut_short = !stack.frames.count;
	comm_copy(thread, sample->header.comm);
	profile_add(&p->profile, places_string(user_stacks_places(p->stacks), thread), &stack);
	vec_free(&stack.frames);
}

/* Takes the samples up to a time, but gives up after `patience`. Returns the time that it got to.
 */
static uint64_t take_samples(struct profiling *p, uint64_t until, uint64_t patience)
{
	struct ring *ring = sampler_ring(p->sampler);
	uint64_t start = monotonic_ns();
	struct record record;

	user_stacks_follow(p->stacks);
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
		{ tracer_ring(p->tracer, FT_STREAM_LIFECYCLE)->fd, POLLIN },
	};
	uint64_t next_round = 0;

	while (!p->run.over) {
		uint64_t elapsed = timed_run_elapsed(&p->run);
		uint64_t reached = take_samples(p, tracer_now(p->tracer), ROUND_NS);

		if (elapsed >= next_round) {
			next_round = elapsed + ROUND_NS;
			show_progress(p);
			user_stacks_forget(p->stacks, reached - MIN(reached, SAMPLE_DELAY_NS));
			file_cache_sweep(p->cache);
			p->run.over = target_is_gone(&p->run.target, p->tracer);
		}
		if (!p->run.over)
			timed_run_wait(&p->run, fds, ARRAY_SIZE(fds), next_round);
		if (!p->run.over)
			timed_run_wait(&p->run, NULL, 0, elapsed + SHORTEST_ROUND_NS);
	}
}

static int start_kernel_side(struct profiling *p, struct error *error)
{
	const struct target *target = &p->run.target;
	struct tracer_options tracing = { target->scope, .no_crashes = true };
	struct sampler_options sampling = { target->scope, p->options->frequency,
					    p->options->buffer_size, target->command.pid };
	AUTO_VEC int_vec pids = {};
	int result = feature_check_privilege(error);

	result = result ?: tracer_create(&tracing, &p->tracer, error);
	if (result)
		return result;
	p->cache = file_cache_create(p->tracer, &p->search);
	result = sampler_create(p->tracer, &sampling, &p->sampler, error);
	result = result ?: file_openers_start(p->tracer, p->cache, &p->openers, error);
	result = result ?: tracer_attach(p->tracer, error);
	result = result ?: user_stacks_create(p->tracer, p->cache, &p->stacks, error);
	result = result ?: target_enrol(target, p->tracer, &pids, error);
	vec_for_each(pid, &pids)
		if (!result && *pid != target->command.pid)
			user_stacks_add_process(p->stacks, *pid);
	return result;
}

static int record_profile(struct profiling *p, struct error *error)
{
	struct profile *profile = &p->profile;
	int result;

	profile->target = p->run.target.description.data;
	profile->frequency = p->options->frequency;
	profile->start_time = clock_ns(CLOCK_REALTIME);
	sampler_start(p->sampler);
	result = timed_run_start(&p->run, error);
	if (result)
		return result;
	if (!p->run.target.command.pid)
		notice("sampling %s at %u Hz", profile->target, profile->frequency);
	sample_until_over(p);
	sampler_stop(p->sampler);
	profile->duration = timed_run_elapsed(&p->run);
	profile->lost_samples = sampler_lost(p->sampler);
	take_samples(p, UINT64_MAX, UINT64_MAX);
	profile->lost_mappings = user_stacks_lost(p->stacks);
	user_stacks_name_generated(p->stacks);
	if (p->shows_progress)
		notice_raw("\r\033[K");
	return 0;
}

/* What a file or a program is given, the user has yet to be told. */
static void report_outcome(struct profiling *p)
{
	AUTO_VEC string_vec notes = {};
	AUTO_STRBUF summary = {};
	AUTO_ARENA arena = {};

	if (tracer_unwatched_processes(p->tracer))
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
	vec_for_each(directory, &options->debug_directories)
		vec_push(&p.search.directories, *directory);
	/* Nothing is created or truncated until we know that we can sample at all. */
	result = result ?: start_kernel_side(&p, error);
	result = result ?: output_open(&p.run.output, &options->run.output, error);
	result = result ?: record_profile(&p, error);
	result = result ?: write_profile(&p, error);
	profiling_deinit(&p);
	*command_status = timed_run_end(&p.run, result, error);
	return result;
}
