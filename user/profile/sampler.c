#include "profile/sampler.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "kernel/cpu_watch.h"
#include "kernel/object.h"
#include "kernel/perf_event.h"
#include "kernel/refusal.h"
#include "sample.skel.h"

/* By default the buffer holds an eighth of a second of samples of this size, from every CPU. */
#define TYPICAL_SAMPLE_SIZE (16 << 10)
#define MIN_DEFAULT_BUFFER (8 << 20)
#define MAX_DEFAULT_BUFFER (64 << 20)

struct sampler {
	struct sample_bpf *bpf;
	struct ring ring;
	unsigned int frequency;
	struct cpu_watch cpus;
	int_vec timers; /* by CPU, or -1 */
};

static size_t default_buffer_size(size_t cpus, unsigned int frequency)
{
	size_t size = MIN_DEFAULT_BUFFER;

	while (size < MAX_DEFAULT_BUFFER && size < cpus * frequency * TYPICAL_SAMPLE_SIZE / 8)
		size *= 2;
	return size;
}

static int load(struct sampler *sampler, struct tracer *tracer,
		const struct sampler_options *options, const int_vec *cpus, struct error *error)
{
	size_t size = options->buffer_size ?: default_buffer_size(cpus->count, options->frequency);
	AUTO_OBJECT_LOADER loader;
	struct sample_bpf *bpf = sampler->bpf = sample_bpf__open_opts(object_loader_init(&loader));
	int result;

	if (!bpf)
		return refusal_explain(error, errno, "open the BPF programs");
	bpf->rodata->scope = options->scope;
	bpf->rodata->held_command = options->held_command;
	bpf->rodata->wakeup_level = size / 4;
	bpf_map__set_max_entries(bpf->maps.sample_ring, size);
	bpf_map__set_max_entries(bpf->maps.drafts, *vec_last(cpus) + 1);
	result = object_load_beside(&loader, bpf->skeleton, "sample_ring drafts searched_images",
				    tracer, error);
	if (result)
		return result;
	result = ring_init(&sampler->ring, bpf_map__fd(bpf->maps.sample_ring), size);
	return result ? refusal_explain(error, -result, "map the buffer for samples") : 0;
}

static int add_timer(struct sampler *sampler, int cpu, struct error *error)
{
	unsigned int frequency = sampler->frequency;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.freq = 1,
		.sample_freq = frequency,
		.disabled = 1,
		.exclude_idle = 1,
	};
	int fd = perf_event_create(attr, -1, cpu, 0), result = MIN(fd, 0);

	if (fd >= 0) {
		close_fd(&sampler->timers.items[cpu]);
		sampler->timers.items[cpu] = fd;
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF,
			  bpf_program__fd(sampler->bpf->progs.on_timer)))
			result = -errno;
	}
	if (!result)
		return 0;
	error_set_errno(error, -result, "cannot sample CPU %d at %u Hz", cpu, frequency);
	if (fd == -EINVAL)
		error_hint(error, "give -F no more than: sysctl kernel.perf_event_max_sample_rate");
	perf_event_hint(error, result);
	return result;
}

int sampler_create(struct tracer *tracer, const struct sampler_options *options,
		   struct sampler **created, struct error *error)
{
	struct sampler *sampler = must_calloc(1, sizeof(*sampler));
	AUTO_VEC int_vec cpus = {};
	int result = cpu_watch_poll(&sampler->cpus, &cpus, error)
			     ?: load(sampler, tracer, options, &cpus, error);

	sampler->frequency = options->frequency;
	while (!result && sampler->timers.count <= (size_t)*vec_last(&cpus))
		vec_push(&sampler->timers, -1);
	vec_for_each(cpu, &cpus)
		result = result ?: add_timer(sampler, *cpu, error);
	if (result)
		sampler_destroy(sampler);
	else
		*created = sampler;
	return result;
}

void sampler_start(struct sampler *sampler)
{
	vec_for_each(timer, &sampler->timers)
		if (*timer >= 0)
			ioctl(*timer, PERF_EVENT_IOC_ENABLE, 0);
}

void sampler_follow_cpus(struct sampler *sampler)
{
	AUTO_VEC int_vec cpus = {};
	struct error error;

	cpu_watch_poll(&sampler->cpus, &cpus, &error);
	vec_for_each(cpu, &cpus) {
		/* The kernel side has working memory only up to the last CPU that was online. */
		if ((size_t)*cpu >= sampler->timers.count) {
			notice("CPU %d has come online, and is not sampled; start again to include "
			       "it",
			       *cpu);
		} else if (add_timer(sampler, *cpu, &error)) {
			warning_print(&error);
		} else {
			ioctl(sampler->timers.items[*cpu], PERF_EVENT_IOC_ENABLE, 0);
			notice("CPU %d has come online; the profile lacks its first moments", *cpu);
		}
	}
}

void sampler_stop(struct sampler *sampler)
{
	vec_for_each(timer, &sampler->timers)
		close_fd(timer);
	vec_free(&sampler->timers);
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	sampler_stop(sampler);
	cpu_watch_deinit(&sampler->cpus);
	ring_deinit(&sampler->ring);
	sample_bpf__destroy(sampler->bpf);
	free(sampler);
}

struct ring *sampler_ring(struct sampler *sampler)
{
	return &sampler->ring;
}

uint64_t *sampler_known_places(struct sampler *sampler)
{
	return (uint64_t *)sampler->bpf->bss->known_places;
}

uint64_t sampler_lost(const struct sampler *sampler)
{
	return __atomic_load_n(&sampler->bpf->bss->lost_samples, __ATOMIC_RELAXED);
}
