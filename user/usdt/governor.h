/*
 * Disarms default probes once they cost the target more than about 1% of a core.
 *
 * With its strings and what it pushes out of the cache, a hit costs up to 2.5 us. The probes
 * therefore share an allowance of 4,000 hits a second, over all processes. They may run ahead of
 * it for a short burst, and past that the one with the most excess hits is disarmed.
 */
#pragma once

#include "usdt/engine.h"

#define GOVERNOR_INTERVAL_MS 20

/* Empty when zeroed. */
struct governor {
	VEC(struct probe_account {
		uint64_t hits;
		uint64_t hits_before; /* at debt_since */
		double debt;	      /* its share of the hits that are over the allowance */
		bool chosen;
	}) accounts;
	uint64_t time, debt_since;
};

/* Gives the accounts, by probe id, their hits so far. Call it for all, then governor_pay(). */
void governor_charge(struct governor *governor, uint32_t probe, uint64_t hits);
void governor_pay(struct governor *governor, uint64_t now);
/* The id of a probe that has to go, whose debt is then dropped; or -1. */
int governor_choose(struct governor *governor);

/* Does all three for the engine's probes, and disarms those that are chosen. */
void governor_run(struct governor *governor, struct usdt_engine *engine, uint64_t now);
void governor_deinit(struct governor *governor);
