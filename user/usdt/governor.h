/*
 * Disarms default probes that cost the target more than about 1% of a core.
 *
 * A hit costs about a microsecond, so each probe has an allowance of 10,000 hits a second, over all
 * processes. It may run one second's allowance ahead, which lets a short burst through.
 * Together they have the same allowance and a longer burst, and past it the costliest go first.
 */
#pragma once

#include "usdt/engine.h"

#define GOVERNOR_INTERVAL_MS 20

/* Empty when zeroed. */
struct governor {
	VEC(struct probe_account {
		uint64_t hits;
		uint64_t excess; /* over the allowance */
		uint64_t shared; /* its hits since `behind_since` */
	}) accounts;
	uint64_t time;
	uint64_t behind_since; /* when all of them together were last within the allowance */
};

/* Charges a probe for its hits so far, `elapsed` after the last call. True if it is too costly. */
bool governor_charge(struct probe_account *account, uint64_t hits, uint64_t elapsed);

void governor_run(struct governor *governor, struct usdt_engine *engine, uint64_t now);
void governor_deinit(struct governor *governor);
