/* The profile provider: tick-N on one CPU, and profile-N on all. */
#include "base/clock.h"
#include "base/text.h"
#include "d_text.h"
#include "drun/probes.h"

#define MAX_RATE 5000
#define MAX_TOTAL_RATE 25000
#define MAX_TIMERS 100

/* Any other rate comes to be when it is named. */
static const char *const listed[] = {
	"profile-97",	"profile-199",	"profile-499", "profile-997", "profile-1999",
	"profile-4001", "profile-4999", "tick-1",      "tick-10",     "tick-100",
	"tick-500",	"tick-1000",	"tick-5000",
};

static bool has_too_many(const struct d_probes *probes)
{
	uint64_t rate = 0;

	vec_for_each(trigger, &probes->triggers)
		rate += (*trigger)->hook->period ? NS_PER_SECOND / (*trigger)->hook->period : 0;
	return rate > MAX_TOTAL_RATE ||
	       probes->trigger_counts[D_TRIGGER_TICK] + probes->trigger_counts[D_TRIGGER_PROFILE] >
		       MAX_TIMERS;
}

static int offer(struct d_probes *probes, struct d_description *description, const char *name,
		 struct error *error)
{
	struct d_probe probe = { .fields = { "profile", "", "", name } };
	struct d_trigger trigger = { starts_with(name, "tick-") ? D_TRIGGER_TICK
								: D_TRIGGER_PROFILE };
	struct d_hook hook = {
		D_CONTEXT_SAMPLE,
		.unconfined = trigger.kind == D_TRIGGER_TICK,
		.interrupts_off = trigger.kind == D_TRIGGER_PROFILE,
		.arguments = { { D_SAMPLE_IN_USER_MODE " ? 0 : $context(R_PC)" },
			       { D_SAMPLE_IN_USER_MODE " ? $context(R_PC) : 0" } },
	};

	if (!d_description_matches(description, probe.fields) ||
	    !d_parse_interval(strchr(name, '-') + 1, &hook.period))
		return 0;
	if (hook.period < (int64_t)NS_PER_SECOND / MAX_RATE)
		return d_script_error(probes->script, error, &description->position, "PDESC_ZERO",
				      "%s is too fast; a timer can fire at most %d times a second",
				      name, MAX_RATE);
	probe.trigger = d_probes_trigger(probes, name, trigger, hook);
	d_probes_enable(probes, description, probe);
	if (has_too_many(probes))
		return d_script_error(probes->script, error, &description->position, "LIMIT",
				      "a script may have at most %d timers, which fire at most %d "
				      "times a second in all; let clauses share one",
				      MAX_TIMERS, MAX_TOTAL_RATE);
	return 0;
}

int d_match_timers(struct d_probes *probes, struct d_description *description, struct error *error)
{
	const char *name = description->fields[D_NAME];
	int result = 0;

	if ((starts_with(name, "tick-") || starts_with(name, "profile-")) && !strpbrk(name, "*?["))
		return offer(probes, description, name, error);
	array_for_each(each, listed)
		result = result ?: offer(probes, description, *each, error);
	return result;
}
