#include "usdt/governor.h"

#include <inttypes.h>

#include "base/clock.h"

#define HITS_PER_SECOND 10000
#define SHARED_BURST (3 * HITS_PER_SECOND)

bool governor_charge(struct probe_account *account, uint64_t hits, uint64_t elapsed)
{
	uint64_t allowance = elapsed / (NS_PER_SECOND / HITS_PER_SECOND);

	account->excess += hits - account->hits;
	account->excess -= MIN(account->excess, allowance);
	account->hits = hits;
	return account->excess > HITS_PER_SECOND;
}

static void disarm(struct usdt_engine *engine, struct usdt_probe *probe, uint64_t hits,
		   uint64_t elapsed, const char *company)
{
	AUTO_FREE char *reason =
		must_printf("governor: %" PRIu64 " hits a second%s cost over 1%% of a core; "
			    "name it with --probe to keep it",
			    (uint64_t)(hits * NS_PER_SECOND / MAX(elapsed, NS_PER_MS)), company);

	usdt_engine_disarm(engine, probe, reason);
}

static struct probe_account *costliest(const struct governor *governor)
{
	struct probe_account *most = governor->accounts.items;

	vec_for_each(account, &governor->accounts)
		if (account->shared > most->shared)
			most = account;
	return most;
}

static void settle_shared(struct governor *governor, struct usdt_engine *engine, uint64_t now)
{
	struct usdt_registry *registry = usdt_engine_selection(engine)->registry;
	uint64_t elapsed = now - (governor->behind_since ?: now), total = 0;
	uint64_t allowance = elapsed / (NS_PER_SECOND / HITS_PER_SECOND);

	vec_for_each(account, &governor->accounts)
		total += account->shared;
	if (governor->behind_since && total > allowance && total <= allowance + SHARED_BURST)
		return;
	while (governor->behind_since && total > allowance) {
		struct probe_account *account = costliest(governor);

		disarm(engine, registry->probes.items[account - governor->accounts.items],
		       account->shared, elapsed, ", with the other probes',");
		total -= account->shared;
		account->shared = 0;
	}
	vec_for_each(account, &governor->accounts)
		account->shared = 0;
	governor->behind_since = now;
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

		if (!probe->governed || probe->disarmed)
			continue;
		account->shared += recent;
		if (governor_charge(account, hits, elapsed)) {
			disarm(engine, probe, recent, elapsed, "");
			account->shared = 0;
		}
	}
	settle_shared(governor, engine, now);
}

void governor_deinit(struct governor *governor)
{
	vec_free(&governor->accounts);
}
