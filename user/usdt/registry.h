/*
 * Every probe and site that has been chosen for arming, under the numbers that the kernel knows
 * them by. One thread adds; any thread may read what it has added, which never moves or changes,
 * but for a probe's `disarmed`.
 */
#pragma once

#include "base/map.h"
#include "kernel/tracer.h"
#include "usdt/arguments.h"

/* A PROVIDER:NAME, in whichever files. */
struct usdt_probe {
	uint32_t id;
	const char *provider, *name, *full_name;
	bool governed; /* it was armed by default, and may be disarmed for its cost */
	bool disarmed;
};

struct usdt_site {
	uint32_t id;
	struct usdt_probe *probe;
	struct ft_file_id file;
	uint64_t address, semaphore; /* in the file */
	struct site_arguments arguments;
};

struct usdt_registry {
	struct tracer *tracer;
	struct arena arena;
	struct map probes_by_name;
	VEC(struct usdt_probe *) probes; /* for the adding thread only */
	const struct usdt_site **sites;
	uint32_t site_count;
};

void usdt_registry_init(struct usdt_registry *registry, struct tracer *tracer);
void usdt_registry_deinit(struct usdt_registry *registry);

/* spec is NULL for a probe that is armed by default. Returns NULL if the tables are full. */
const struct usdt_site *usdt_registry_add(struct usdt_registry *registry,
					  struct argument_scope *scope,
					  const struct ft_file_id *file,
					  const struct usdt_note *note,
					  const struct probe_spec *spec);

/* Sites are numbered from 1. NULL past the last. */
const struct usdt_site *usdt_registry_site(const struct usdt_registry *registry, uint32_t id);

/* Makes the kernel ignore a probe's hits from now on. */
void usdt_registry_mute(struct usdt_registry *registry, const struct usdt_probe *probe);
/* Mutes it, and marks it as one whose links are to go. */
void usdt_registry_disarm(struct usdt_registry *registry, struct usdt_probe *probe);

static inline bool usdt_probe_is_disarmed(const struct usdt_probe *probe)
{
	return __atomic_load_n(&probe->disarmed, __ATOMIC_RELAXED);
}

/* Fills in a probe event's name and arguments, which point into the record and into args. */
bool usdt_registry_decode(const struct usdt_registry *registry, const void *record, size_t size,
			  struct probe_arg args[FT_MAX_ARGS], struct event *event);
