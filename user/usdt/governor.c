#include "usdt/governor.h"

#include <inttypes.h>

#include "base/clock.h"

#define HITS_PER_SECOND 10000

bool governor_charge(struct probe_account *account, uint64_t hits, uint64_t elapsed)
{
	uint64_t allowance = elapsed / (NS_PER_SECOND / HITS_PER_SECOND);

	account->excess += hits - account->hits;
	account->excess -= MIN(account->excess, allowance);
	account->hits = hits;
	return account->excess > HITS_PER_SECOND;
}

void governor_run(struct governor *governor, struct usdt_engine *engine, uint64_t now)
{
	struct usdt_registry *registry = usdt_engine_selection(engine)->registry;
	const struct ft_probe_state *states = tracer_probe_states(registry->tracer);
	uint64_t elapsed = now - (governor->time ?: now);

	if (governor->time && elapsed < GOVERNOR_INTERVAL_MS * NS_PER_MS / 2)
		return;
	governor->time = now;
	while (governor->accounts.count < registry->probes.count)
		vec_add(&governor->accounts);
	vec_for_each(entry, &registry->probes) {
		struct usdt_probe *probe = *entry;
		struct probe_account *account = &governor->accounts.items[probe->id];
		uint64_t hits = __atomic_load_n(&states[probe->id].hits, __ATOMIC_RELAXED);
		uint64_t recent = hits - account->hits;
		AUTO_FREE char *reason = NULL;

		if (!probe->governed || probe->disarmed || !governor_charge(account, hits, elapsed))
			continue;
		reason = must_printf("governor: %" PRIu64 " hits a second cost over 1%% of a core; "
				     "name it with --probe to keep it",
				     (uint64_t)(recent * NS_PER_SECOND / MAX(elapsed, NS_PER_MS)));
		usdt_engine_disarm(engine, probe, reason);
	}
}

void governor_deinit(struct governor *governor)
{
	vec_free(&governor->accounts);
}
