/*
 * What lets a daemon report each death once, however it is stopped.
 *
 * A death is *waiting* from when a watch hands it over until it is *settled*: stored, or found not
 * to need that. Its records stay in the pinned rings for as long as it waits, so that the next
 * daemon reads them again. That one leaves out the deaths in a pinned log of settled ones. Between
 * the store and that log there is still a moment, but a death's id is the same at each reading,
 * and the store takes an id only once.
 *
 * Any thread may call pins_settle(). The rest is the main one's.
 */
#pragma once

#include "crash/captures.h"
#include "kernel/pinned.h"

/* One for a daemon. It outlives the watches, since their deaths may still be waiting. */
struct pins;

struct pins *pins_create(void);
/* Call it once no death is on its way to the store. The last watch's hooks stay pinned. */
void pins_destroy(struct pins *pins);

/* For a tally, which stands for like deaths from the time `first`, count is more than 1. */
void pins_settle(struct pins *pins, const char *id, uint64_t count, uint64_t first);

/*
 * Says which store takes the deaths from now on. The first time, which is before the watch's first
 * step, it takes over any folder that this store's last daemon had. It then returns whether hooks
 * were watching for the store while no daemon was, and how many deaths they could not keep.
 */
bool pins_claim_gap(struct pins *pins, const char *store_path, uint64_t *lost_deaths);

/* The rest is for the files of this folder. */

struct ring_positions {
	uint64_t lifecycle, crashes;
};

/* A pinned set that is in use. */
struct pin {
	struct pinned_set set;
	struct pin_place *place;
	bool retired;
	size_t waiting;
	struct pinned_counts missed; /* by an earlier daemon's set, while nobody read it */

	struct ring_positions wanted; /* what the watch itself may still need begins here */
	uint64_t next_wanted_lifecycle, next_lag_step, next_release;
};

typedef VEC(struct pin *) pin_vec;

/* Pins a tracer in a folder, unless that is NULL, and takes over the sets that are there. */
int pins_add(struct pins *pins, const char *path, struct tracer *tracer,
	     struct pinned_target target, struct pin **own, struct error *error);
/* The sets that have been taken over from earlier daemons, once. The caller frees the vector. */
pin_vec pins_take_earlier(struct pins *pins);
/* Takes its hooks away. pins_tidy() removes and frees it once none of its deaths waits. */
void pins_retire(struct pin *pin, uint64_t now);
/* Returns whether any death is waiting. */
bool pins_tidy(struct pins *pins);

struct waiting_death {
	uint64_t key;
	struct pin *pin;
	struct ring_positions start; /* of its records */
	uint64_t kernel_time, time, fingerprint;
	bool unkept; /* not even its exit is in the ring any more */
};

/* The same for one death, whichever hooks saw it. In hex, it is the crash's id. */
uint64_t pins_key(const struct pins *pins, const struct ft_exit *exit);
/* Whether it is waiting or settled. */
bool pins_know(struct pins *pins, uint64_t key);
void pins_await(struct pins *pins, const struct waiting_death *death);
/* For a death that a watch with no pin has handed over. */
void pins_pass_over(struct pins *pins, uint64_t key);

/* Gives back to the kernel what neither the watch's open captures nor waiting deaths need. */
void pins_release(struct pins *pins, struct pin *pin, struct tracer *tracer,
		  const struct captures *captures, bool at_once);
