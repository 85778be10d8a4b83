/*
 * Decides what a store gives up. Crash loops come first, and lose only detail: their older rows are
 * folded into tallies, each of which is its newest crash with the count of all. A crash is
 * forgotten only when every group is as small as it can be. The store's lock must be held.
 */
#pragma once

#include "store/store.h"

#define GROUP_SAMPLES 5

uint64_t retention_free_bytes(struct store *store);

/* Tries to have that many bytes free. Without may_evict, it only folds groups. */
int retention_make_space(struct store *store, uint64_t wanted, bool may_evict, struct error *error);

/* Folds a group that has grown long, whether or not room is short. */
int retention_fold_loop(struct store *store, const char *signature, struct error *error);

/* Inside a transaction. Keeps a group's earliest samples and its latest. */
void retention_trim_samples(struct store *store, const char *signature, uint64_t kept);
