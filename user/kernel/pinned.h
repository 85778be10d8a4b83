/*
 * A pinned set: one tracer's tracepoint hooks, with the rings that they write to and a label that
 * tells a later daemon how to read those. No uprobe is part of it.
 *
 * A daemon never goes on with the hooks of an earlier one. It pins a set of its own, and reads the
 * old ones to their end, so the programs and the configuration are free to change.
 */
#pragma once

#include "kernel/pin_folder.h"
#include "kernel/tracer.h"

/* The kernel side's totals. */
struct pinned_counts {
	uint64_t lost_lifecycle, lost_deaths, unwatched;
};

/* Hashes of the watched cgroups' paths, and of the ids by which the hooks know them. */
struct pinned_target {
	uint64_t paths, ids;
};

/* Every version reads this of every other. Add only at the end, where an older one has zeroes. */
struct pinned_label {
	uint64_t magic;
	uint64_t format; /* of the records */
	uint64_t pid_namespace;
	uint64_t reports, records_output;
	/* Where these are among the hooks' variables. */
	struct pinned_counts count_offsets;
	uint64_t tracer_pid_offset;
	struct pinned_counts counted; /* what a daemon has shown of the totals */
	uint64_t hooks;		      /* how many there are, once all are pinned */
	uint64_t until;		      /* when they were taken away, or 0 */
	uint64_t cut_until;	      /* captures up to this time may lack their first records */
	uint64_t unkept_deaths;	      /* those that only the daemon's memory has */
	/* Where in it a daemon is at work, or 0; where the last one died, and how many in a row. */
	uint64_t reading, failed_at, failures;
	struct pinned_target target;
};

struct pinned_set {
	const struct pin_folder *folder;
	unsigned int number;
	struct pinned_label *label;
	struct pinned_memory label_memory, variables;
	struct ring lifecycle, crashes; /* both hold what is read */
	int processes_fd;
	bool exits_only; /* its other records are not for us to read */
};

/* The numbers of the sets in a folder, oldest first. */
void pinned_list(const struct pin_folder *folder, int_vec *numbers);

/* Pins an attached tracer. Close the set even on failure, which leaves nothing pinned. */
int pinned_create(struct pinned_set *set, const struct pin_folder *folder, unsigned int number,
		  const struct tracer *tracer);
/* Takes over an earlier daemon's set. It fails if not even its exits can be read; close it then
 * too. */
int pinned_open(struct pinned_set *set, const struct pin_folder *folder, unsigned int number);
/* It stays pinned. */
void pinned_close(struct pinned_set *set);

/* How many of a set's hooks are pinned. */
size_t pinned_count_hooks(const struct pin_folder *folder, unsigned int number);
/* Whether all its hooks are there, and have been since it was made. */
bool pinned_is_watching(const struct pinned_set *set);
/* What the totals have grown by since any daemon last asked. */
struct pinned_counts pinned_take_counts(struct pinned_set *set);
/* Of a process's capture, with those of threads that ended after its exit was written. */
uint32_t pinned_lost_records(const struct pinned_set *set, const struct ft_exit *exit);

/* Unpins its hooks. Records from after `now` no longer count. */
void pinned_detach(struct pinned_set *set, uint64_t now);
/* Unpins all of it. */
void pinned_remove(const struct pin_folder *folder, unsigned int number);
