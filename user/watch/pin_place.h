/* A pin folder that is in use, with its log of settled deaths: see pins.h. */
#pragma once

#include "kernel/pin_folder.h"

#define SETTLED_KEYS (1 << 17) /* more than a lifecycle ring has room for exits */

/* Every version reads this of every other. */
struct settled_log {
	uint64_t magic;
	uint64_t store; /* a hash of the path of the one that its deaths go to */
	uint64_t count; /* ever */
	uint64_t keys[SETTLED_KEYS];
};

struct pin_place {
	struct pin_folder folder;
	struct pinned_memory memory;
	struct settled_log *log;
	int_vec found; /* the numbers of the sets that were there, and are yet to be taken over */
	unsigned int last_number;
	size_t users;
};

typedef VEC(struct pin_place *) pin_place_vec;

int pin_place_open(const char *path, struct pin_place **place, struct error *error);
/* With no set left in it, the log goes too. */
void pin_place_close(struct pin_place *place);
/* For a failure to pin something there. Returns the result. */
int pin_place_explain(const struct pin_place *place, int result, struct error *error);

void pin_place_log(struct pin_place *place, uint64_t key);
bool pin_place_has_logged(const struct pin_place *place, uint64_t key);

/*
 * A file in the store lists the folders in use, so that a daemon whose configuration no longer
 * names one can still empty it. At worst that is left to a person, so failures are not reported.
 */
void pin_places_remember(const pin_place_vec *places, const char *store_path);
void pin_places_recall(const char *store_path, struct arena *arena, string_vec *paths);
