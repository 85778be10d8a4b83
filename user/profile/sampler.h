/*
 * Samples a tracer's processes from a timer on each CPU. A timer for each thread would need a
 * descriptor for each, and would never fire in a process that lives for less than its period.
 */
#pragma once

#include "kernel/tracer.h"
#include "stacks.h"

struct sampler_options {
	enum ft_scope scope;
	unsigned int frequency;
	size_t buffer_size; /* a power of two; or 0, for one that suits this machine */
	pid_t held_command; /* a process that is not to be sampled until its exec, or 0 */
};

struct sampler;

/* Nothing is sampled until sampler_start(). */
int sampler_create(struct tracer *tracer, const struct sampler_options *options,
		   struct sampler **sampler, struct error *error);
void sampler_start(struct sampler *sampler);
/* Call it now and then, to go on sampling a CPU that went offline and has returned. */
void sampler_follow_cpus(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
void sampler_destroy(struct sampler *sampler);

/* Its records are struct ft_sample. It wakes its reader only when it is a quarter full. */
struct ring *sampler_ring(struct sampler *sampler);
/* For a struct memo. */
uint64_t *sampler_known_places(struct sampler *sampler);
uint64_t sampler_lost(const struct sampler *sampler);
