#include "watch/pins.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "watch/pin_place.h"

/* A daemon that keeps dying must not fill the kernel with sets, nor die of one set for ever. */
#define MAX_EARLIER_SETS 16
#define MAX_FAILED_READINGS 3

#define RELEASE_INTERVAL_NS (2 * NS_PER_MS)
/* An exec, a signal or a handled fault is kept this long, in case a death follows. */
#define LAG_NS NS_PER_SECOND
/* Past these, the kernel side would leave parts out of new records. Old deaths give way instead. */
#define HELD_CRASH_EIGHTHS 3
#define HELD_LIFECYCLE_EIGHTHS 2

struct pins {
	uint64_t boot;
	pin_vec all;
	struct pin *newest; /* or NULL */
	pin_vec earlier;    /* taken over, and yet to be given to a watch */
	struct pinned_target target;
	char *store_path; /* or NULL */
	bool gap_was_watched, gap_has_hole;
	uint64_t lost_deaths;

	pthread_mutex_t lock; /* guards these two, the logs, and each pin's count of deaths */
	pin_place_vec places;
	struct map waiting;
};

struct pins *pins_create(void)
{
	struct pins *pins = must_calloc(1, sizeof(*pins));
	AUTO_STRBUF boot = {};

	file_read(&boot, 128, "/proc/sys/kernel/random/boot_id");
	pins->boot = hash_bytes(HASH_SEED, boot.data, boot.size);
	pthread_mutex_init(&pins->lock, NULL);
	return pins;
}

uint64_t pins_key(const struct pins *pins, const struct ft_exit *exit)
{
	return hash_bytes(hash_bytes(pins->boot, KEY(exit->birth)), KEY(exit->header.pid));
}

bool pins_know(struct pins *pins, uint64_t key)
{
	HOLD(&pins->lock);

	vec_for_each(place, &pins->places)
		if (pin_place_has_logged(*place, key))
			return true;
	return map_get(&pins->waiting, KEY(key));
}

void pins_await(struct pins *pins, const struct waiting_death *death)
{
	HOLD(&pins->lock);
	struct waiting_death *copy;

	if (map_get(&pins->waiting, KEY(death->key)))
		return;
	copy = must_calloc(1, sizeof(*copy));
	*copy = *death;
	copy->pin->waiting++;
	map_put(&pins->waiting, KEY(copy->key), copy);
}

static void log_key(struct pins *pins, uint64_t key)
{
	vec_for_each(place, &pins->places)
		pin_place_log(*place, key);
}

void pins_pass_over(struct pins *pins, uint64_t key)
{
	HOLD(&pins->lock);

	if (!map_get(&pins->waiting, KEY(key)))
		log_key(pins, key);
}

static void settle(struct pins *pins, struct waiting_death *death)
{
	log_key(pins, death->key);
	death->pin->waiting--;
	death->pin->set.label->unkept_deaths -= death->unkept;
	map_remove(&pins->waiting, KEY(death->key));
	free(death);
}

void pins_settle(struct pins *pins, const char *id, uint64_t count, uint64_t first)
{
	HOLD(&pins->lock);
	uint64_t key = strtoull(id, NULL, 16);
	struct waiting_death *last = map_get(&pins->waiting, KEY(key));

	if (!last)
		return;
	if (count > 1)
		map_for_each(entry, &pins->waiting) {
			struct waiting_death *other = entry->value;

			if (other != last && other->fingerprint == last->fingerprint &&
			    other->time >= first && other->time <= last->time)
				settle(pins, other);
		}
	settle(pins, last);
}

static uint64_t oldest_to_hold(const struct ring *ring, unsigned int eighths)
{
	return ring->position - MIN(ring->position, ring->size / 8 * eighths);
}

static void follow_reader(struct pin *pin, struct tracer *tracer, const struct captures *captures,
			  uint64_t now)
{
	const struct ring *lifecycle = tracer_ring(tracer, FT_STREAM_LIFECYCLE);
	const struct ring *crashes = tracer_ring(tracer, FT_STREAM_CRASHES);

	/* A ring that is an eighth full wakes us for every record. */
	if (now >= pin->next_lag_step ||
	    lifecycle->position - pin->next_wanted_lifecycle > lifecycle->size / 32) {
		pin->wanted.lifecycle = pin->next_wanted_lifecycle;
		pin->next_wanted_lifecycle = lifecycle->position;
		pin->next_lag_step = now + LAG_NS;
	}
	pin->wanted.crashes = crashes->position;
	map_for_each(entry, &captures->by_process) {
		const struct capture *open = entry->value;

		if (open->held_position < oldest_to_hold(crashes, HELD_CRASH_EIGHTHS))
			pin->set.label->cut_until =
				MAX(pin->set.label->cut_until, open->header.time);
		else if (open->header.time || now - open->held_time < LAG_NS)
			pin->wanted.crashes = MIN(pin->wanted.crashes, open->held_position);
	}
}

/* A death whose records begin before `oldest` gives them up, and the label says so first. */
static void release(struct pins *pins, struct pin *pin, struct ring_positions oldest)
{
	HOLD(&pins->lock);
	struct pinned_label *label = pin->set.label;
	struct ring_positions needed = pin->wanted;

	map_for_each(entry, &pins->waiting) {
		struct waiting_death *death = entry->value;

		if (death->pin != pin)
			continue;
		if (death->start.crashes >= oldest.crashes)
			needed.crashes = MIN(needed.crashes, death->start.crashes);
		else
			label->cut_until = MAX(label->cut_until, death->kernel_time);
		if (death->start.lifecycle >= oldest.lifecycle) {
			needed.lifecycle = MIN(needed.lifecycle, death->start.lifecycle);
		} else if (!death->unkept) {
			death->unkept = true;
			label->unkept_deaths++;
		}
	}
	ring_release(&pin->set.lifecycle, needed.lifecycle);
	ring_release(&pin->set.crashes, needed.crashes);
}

void pins_release(struct pins *pins, struct pin *pin, struct tracer *tracer,
		  const struct captures *captures, bool at_once)
{
	uint64_t now = tracer_now(tracer);

	if (!at_once && now < pin->next_release)
		return;
	pin->next_release = now + RELEASE_INTERVAL_NS;
	follow_reader(pin, tracer, captures, now);
	release(pins, pin,
		(struct ring_positions){
			.lifecycle = oldest_to_hold(tracer_ring(tracer, FT_STREAM_LIFECYCLE),
						    HELD_LIFECYCLE_EIGHTHS),
			.crashes = oldest_to_hold(tracer_ring(tracer, FT_STREAM_CRASHES),
						  HELD_CRASH_EIGHTHS),
		});
	pinned_take_counts(&pin->set); /* the watch shows them */
}

static int find_place(struct pins *pins, const char *path, struct pin_place **place,
		      struct error *error)
{
	HOLD(&pins->lock);
	int result;

	vec_for_each(known, &pins->places) {
		*place = *known;
		if (pin_folder_is_at(&(*known)->folder, path))
			return 0;
	}
	result = pin_place_open(path, place, error);
	if (!result)
		vec_push(&pins->places, *place);
	return result;
}

static struct pin *use_set(struct pins *pins, struct pin_place *place, const struct pinned_set *set)
{
	struct pin *pin = must_calloc(1, sizeof(*pin));

	*pin = (struct pin){ .set = *set, .place = place };
	place->users++;
	vec_push(&pins->all, pin);
	return pin;
}

static void count_missed(struct pins *pins, struct pin *pin)
{
	uint64_t unkept = pin->set.label->unkept_deaths;

	pin->missed = pinned_take_counts(&pin->set);
	pin->missed.lost_deaths += unkept;
	pin->missed.lost_lifecycle += unkept;
	pin->set.label->unkept_deaths = 0;
	pins->lost_deaths += pin->missed.lost_deaths;
	if (pin->missed.lost_deaths)
		notice("while no daemon was running, the buffer in %s had no room for up to "
		       "%" PRIu64 " crashes",
		       pin->place->folder.path, pin->missed.lost_deaths);
}

static uint64_t count_failures(struct pinned_label *label)
{
	if (label->reading)
		label->failures = label->reading == label->failed_at ? label->failures + 1 : 1;
	label->failed_at = label->reading ?: label->failed_at;
	label->reading = 0;
	return label->failures;
}

/* NULL if there is nothing in it that we can read. */
static struct pin *take_over(struct pins *pins, struct pin_place *place, unsigned int number,
			     bool too_many)
{
	const char *path = place->folder.path;
	struct pinned_set set;
	int result = pinned_open(&set, &place->folder, number);
	uint64_t failures = result ? 0 : count_failures(set.label);
	/* A daemon was killed as it made or removed it. */
	bool unused =
		result == -ENOENT && !set.label && !pinned_count_hooks(&place->folder, number);

	if (result || too_many || failures >= 2UL * MAX_FAILED_READINGS) {
		pinned_close(&set);
		pins->gap_has_hole |= !unused;
		if (result == -EMFILE || result == -ENOMEM) {
			notice("cannot read the pin in %s: %s; it is left for the next start", path,
			       strerror(-result));
			return NULL;
		}
		if (!unused)
			notice("the pin in %s is incompatible or damaged, and has been replaced; "
			       "any crashes that it held are lost",
			       path);
		pinned_remove(&place->folder, number);
		return NULL;
	}
	set.exits_only |= failures >= MAX_FAILED_READINGS;
	if (set.exits_only)
		notice("the pin in %s is incompatible, and has been replaced; the crashes that it "
		       "held have only their names and signals",
		       path);
	return use_set(pins, place, &set);
}

static void judge_coverage(struct pins *pins, const struct pin *earlier)
{
	struct pinned_target theirs = earlier->set.label->target, ours = pins->target;

	pins->gap_was_watched |= pinned_is_watching(&earlier->set);
	if (theirs.paths != ours.paths || theirs.ids == ours.ids)
		return;
	notice("a watched cgroup was made again while no daemon was running, so the pinned hooks "
	       "missed its crashes");
	pins->gap_has_hole = true;
}

static void take_over_all(struct pins *pins, struct pin_place *place)
{
	for (size_t i = 0; i < place->found.count; i++) {
		struct pin *pin = take_over(pins, place, place->found.items[i],
					    place->found.count - i > MAX_EARLIER_SETS);

		if (!pin)
			continue;
		count_missed(pins, pin);
		judge_coverage(pins, pin);
		vec_push(&pins->earlier, pin);
	}
	place->found.count = 0;
}

int pins_add(struct pins *pins, const char *path, struct tracer *tracer,
	     struct pinned_target target, struct pin **own, struct error *error)
{
	struct pin_place *place = NULL;
	struct pinned_set set;
	int result = path ? find_place(pins, path, &place, error) : 0;

	pins->target = target;
	if (result || !path)
		return result;
	result = pinned_create(&set, &place->folder, ++place->last_number, tracer);
	if (result) {
		pin_place_explain(place, result, error);
		pinned_close(&set);
		pins_tidy(pins);
		return result;
	}
	set.label->target = target;
	pins->newest = *own = use_set(pins, place, &set);
	take_over_all(pins, place);
	return 0;
}

pin_vec pins_take_earlier(struct pins *pins)
{
	pin_vec earlier = pins->earlier;

	pins->earlier = (pin_vec){};
	return earlier;
}

/* Those that the store's last daemon had, unless another store's daemon has had them since. */
static void take_over_former_places(struct pins *pins, const char *store_path, uint64_t store)
{
	AUTO_VEC string_vec paths = {};
	AUTO_ARENA arena = {};

	pin_places_recall(store_path, &arena, &paths);
	vec_for_each(path, &paths) {
		struct pin_place *place;
		struct error error;
		int result =
			access(*path, F_OK) ? -ENOENT : find_place(pins, *path, &place, &error);

		if (!result && place->found.count && place->log->store == store) {
			notice("[watch] pin no longer names %s; its hooks are being removed",
			       *path);
			take_over_all(pins, place);
		} else if (result && result != -ENOENT && result != -EWOULDBLOCK) {
			error_hint(&error,
				   "an earlier daemon left its hooks there; remove them by hand");
			warning_print(&error);
		}
	}
	pins_tidy(pins);
}

bool pins_claim_gap(struct pins *pins, const char *store_path, uint64_t *lost_deaths)
{
	uint64_t store = hash_bytes(HASH_SEED, store_path, strlen(store_path));
	bool first = !pins->store_path, same = false;

	if (first)
		take_over_former_places(pins, store_path, store);
	free(pins->store_path);
	pins->store_path = must_strdup(store_path);
	vec_for_each(place, &pins->places) {
		same |= (*place)->log->store == store;
		(*place)->log->store = store;
	}
	pin_places_remember(&pins->places, store_path);
	*lost_deaths = pins->lost_deaths;
	return first && same && pins->gap_was_watched && !pins->gap_has_hole;
}

void pins_retire(struct pin *pin, uint64_t now)
{
	pinned_detach(&pin->set, now);
	pin->retired = true;
}

static void close_pin(struct pins *pins, size_t index)
{
	struct pin *pin = pins->all.items[index];

	if (pin->retired)
		pinned_remove(&pin->place->folder, pin->set.number);
	if (pin == pins->newest)
		pins->newest = NULL;
	pinned_close(&pin->set);
	pin->place->users--;
	free(pin);
	vec_erase(&pins->all, index, 1);
}

bool pins_tidy(struct pins *pins)
{
	HOLD(&pins->lock);

	for (size_t i = pins->all.count; i--;)
		if (pins->all.items[i]->retired && !pins->all.items[i]->waiting)
			close_pin(pins, i);
	for (size_t i = pins->places.count; i--;) {
		if (pins->places.items[i]->users)
			continue;
		pin_place_close(pins->places.items[i]);
		vec_erase(&pins->places, i, 1);
		if (pins->store_path)
			pin_places_remember(&pins->places, pins->store_path);
	}
	return pins->waiting.count;
}

void pins_destroy(struct pins *pins)
{
	if (!pins)
		return;
	map_for_each(entry, &pins->waiting)
		settle(pins, entry->value);
	if (pins->newest)
		release(pins, pins->newest, (struct ring_positions){});
	pins_tidy(pins);
	/* What is left stays pinned, and so stays in the store's list. */
	free(pins->store_path);
	pins->store_path = NULL;
	while (pins->all.count)
		close_pin(pins, 0);
	pins_tidy(pins);
	map_deinit(&pins->waiting);
	vec_free(&pins->places);
	vec_free(&pins->all);
	vec_free(&pins->earlier);
	free(pins);
}
