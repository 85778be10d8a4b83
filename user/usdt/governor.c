#include "usdt/governor.h"

#include "base/clock.h"

#define HITS_PER_SECOND 4000.0
#define BURST_HITS 20000.0
#define LASTING_HITS 2000.0

static double total_debt(const struct governor *governor)
{
	double total = 0;

	vec_for_each(account, &governor->accounts)
		total += account->debt;
	return total;
}

void governor_charge(struct governor *governor, uint32_t probe, uint64_t hits)
{
	struct probe_account *account;

	while (governor->accounts.count <= probe)
		vec_add(&governor->accounts);
	account = &governor->accounts.items[probe];
	account->debt += (double)(hits - account->hits);
	account->hits = hits;
}

void governor_pay(struct governor *governor, uint64_t now)
{
	double elapsed = (double)(now - (governor->time ?: now)) / NS_PER_SECOND;
	double total = total_debt(governor), left = MAX(total - elapsed * HITS_PER_SECOND, 0);

	governor->time = now;
	if (!left || !governor->debt_since)
		governor->debt_since = now;
	vec_for_each(account, &governor->accounts) {
		account->debt = left ? account->debt * left / total : 0;
		account->hits_before = left ? account->hits_before : account->hits;
	}
}

static double debt_seconds(const struct governor *governor)
{
	return (double)MAX(governor->time - governor->debt_since, NS_PER_MS) / NS_PER_SECOND;
}

/* A burst has to be paid off, or probes that are a little too costly would last for minutes. */
static double permitted_debt(const struct governor *governor)
{
	return MAX(BURST_HITS - debt_seconds(governor) * HITS_PER_SECOND, LASTING_HITS);
}

/* Whether those that are left would have run up no debt on their own. */
static bool the_rest_fit(const struct governor *governor)
{
	uint64_t hits = 0;

	vec_for_each(account, &governor->accounts)
		hits += account->chosen ? 0 : account->hits - account->hits_before;
	return (double)hits <= debt_seconds(governor) * HITS_PER_SECOND;
}

int governor_choose(struct governor *governor)
{
	struct probe_account *most = governor->accounts.items;

	if (!most || total_debt(governor) <= permitted_debt(governor) || the_rest_fit(governor))
		return -1;
	vec_for_each(account, &governor->accounts)
		if (account->debt > most->debt)
			most = account;
	most->debt = 0;
	most->chosen = true;
	return (int)(most - governor->accounts.items);
}

static void disarm(const struct governor *governor, struct usdt_engine *engine,
		   struct usdt_probe *probe)
{
	const struct probe_account *account = &governor->accounts.items[probe->id];
	AUTO_FREE char *reason = must_printf(
		"governor: the probes cost over 1%% of a core, and this one the most, at %.0f hits "
		"a second; name it with --probe to keep it",
		(double)(account->hits - account->hits_before) / debt_seconds(governor));

	usdt_engine_disarm(engine, probe, reason);
}

void governor_run(struct governor *governor, struct usdt_engine *engine, uint64_t now)
{
	struct usdt_registry *registry = usdt_engine_selection(engine)->registry;
	const struct ft_probe_state *states = tracer_probe_states(registry->tracer);

	if (governor->time && now - governor->time < GOVERNOR_INTERVAL_MS * NS_PER_MS / 2)
		return;
	vec_for_each(entry, &registry->probes) {
		const struct usdt_probe *probe = *entry;

		if (probe->governed && !probe->disarmed)
			governor_charge(governor, probe->id,
					__atomic_load_n(&states[probe->id].hits, __ATOMIC_RELAXED));
	}
	governor_pay(governor, now);
	for (int id; (id = governor_choose(governor)) >= 0;)
		disarm(governor, engine, registry->probes.items[id]);
}

void governor_deinit(struct governor *governor)
{
	vec_free(&governor->accounts);
}
