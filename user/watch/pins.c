#include "watch/pins.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"

#define LOG_NAME "settled"
#define LOG_MAGIC 0x31676f6c746c6166ULL
#define LOG_KEYS (1 << 17) /* more than a lifecycle ring has room for exits */
/* A daemon that keeps dying must not fill the kernel with sets, nor die of one set for ever. */
#define MAX_EARLIER_SETS 16
#define MAX_FAILED_READINGS 3

#define RELEASE_INTERVAL_NS (2 * NS_PER_MS)
/* An exec, a signal or a handled fault is kept this long, in case a death follows. */
#define LAG_NS NS_PER_SECOND
/* Past these, the kernel side would leave parts out of new records. Old deaths give way instead. */
#define HELD_CRASH_EIGHTHS 3
#define HELD_LIFECYCLE_EIGHTHS 2

/* Every version reads this of every other. */
struct settled_log {
	uint64_t magic;
	uint64_t store; /* a hash of its path */
	uint64_t count; /* ever */
	uint64_t keys[LOG_KEYS];
};

struct pin_place {
	struct pin_folder folder;
	struct pinned_memory memory;
	struct settled_log *log;
	unsigned int last_number;
	size_t users;
};

struct pins {
	uint64_t boot;
	pin_vec all;
	struct pin *newest; /* or NULL */
	bool gap_was_watched, gap_has_hole, gap_claimed;
	uint64_t lost_deaths;

	pthread_mutex_t lock; /* guards these two, the logs, and each pin's count of deaths */
	VEC(struct pin_place *) places;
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

	vec_for_each(place, &pins->places) {
		const struct settled_log *log = (*place)->log;

		for (size_t i = 0, count = MIN(log->count, LOG_KEYS); i < count; i++)
			if (log->keys[i] == key)
				return true;
	}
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
	vec_for_each(place, &pins->places) {
		struct settled_log *log = (*place)->log;

		log->keys[log->count % LOG_KEYS] = key;
		__atomic_add_fetch(&log->count, 1, __ATOMIC_RELEASE);
	}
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

static int explain(struct error *error, int result, const char *path)
{
	error_set_errno(error, -result, "[watch] pin: cannot keep the hooks in %s", path);
	if (result == -EEXIST)
		error_hint(error, "something else there is named faulttrace-*; name a new folder");
	return result;
}

/* Without the log, the store still knows the ids of all but a long loop's crashes. */
static int open_log(struct pin_place *place)
{
	const uint64_t magic = LOG_MAGIC;
	int result = pinned_memory_open(&place->memory, &place->folder, LOG_NAME);

	if (!result && place->memory.size == sizeof(*place->log) &&
	    !memcmp(place->memory.bytes, KEY(magic)))
		return 0;
	if (result == -EMFILE || result == -ENOMEM)
		return result;
	pinned_memory_close(&place->memory);
	pin_folder_remove(&place->folder, LOG_NAME);
	return pinned_memory_create(&place->memory, &place->folder, LOG_NAME, sizeof(*place->log),
				    KEY(magic));
}

static void close_place(struct pin_place *place)
{
	AUTO_VEC int_vec numbers = {};

	pinned_list(&place->folder, &numbers);
	if (!numbers.count)
		pin_folder_remove(&place->folder, LOG_NAME);
	pinned_memory_close(&place->memory);
	pin_folder_close(&place->folder);
	free(place);
}

/* Lists the sets that are there if the folder is new to us. */
static int find_place(struct pins *pins, const char *path, struct pin_place **found,
		      int_vec *numbers, struct error *error)
{
	HOLD(&pins->lock);
	struct pin_place *place;
	int result;

	vec_for_each(known, &pins->places) {
		*found = *known;
		if (pin_folder_is_at(&(*known)->folder, path))
			return 0;
	}
	*found = place = must_calloc(1, sizeof(*place));
	result = pin_folder_open(&place->folder, path, error);
	if (!result && (result = open_log(place)))
		explain(error, result, path);
	if (result) {
		close_place(place);
		return result;
	}
	place->log = place->memory.bytes;
	pinned_list(&place->folder, numbers);
	place->last_number = numbers->count ? *vec_last(numbers) : 0;
	vec_push(&pins->places, place);
	return 0;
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

static void judge_coverage(struct pins *pins, const struct pin *earlier, struct pinned_target ours)
{
	struct pinned_target theirs = earlier->set.label->target;

	pins->gap_was_watched |= pinned_is_watching(&earlier->set);
	if (theirs.paths != ours.paths || theirs.ids == ours.ids)
		return;
	notice("a watched cgroup was made again while no daemon was running, so the pinned hooks "
	       "missed its crashes");
	pins->gap_has_hole = true;
}

int pins_add(struct pins *pins, const char *path, struct tracer *tracer,
	     struct pinned_target target, struct pin **own, pin_vec *earlier, struct error *error)
{
	AUTO_VEC int_vec numbers = {};
	struct pin_place *place;
	struct pinned_set set;
	int result = find_place(pins, path, &place, &numbers, error);

	if (result)
		return result;
	result = pinned_create(&set, &place->folder, ++place->last_number, tracer);
	if (result) {
		pinned_close(&set);
		pins_tidy(pins);
		return explain(error, result, path);
	}
	set.label->target = target;
	pins->newest = *own = use_set(pins, place, &set);
	for (size_t i = 0; i < numbers.count; i++) {
		struct pin *pin = take_over(pins, place, numbers.items[i],
					    numbers.count - i > MAX_EARLIER_SETS);

		if (!pin)
			continue;
		count_missed(pins, pin);
		judge_coverage(pins, pin, target);
		vec_push(earlier, pin);
	}
	return 0;
}

bool pins_claim_gap(struct pins *pins, const char *store_path, uint64_t *lost_deaths)
{
	uint64_t store = hash_bytes(HASH_SEED, store_path, strlen(store_path));
	bool first = !pins->gap_claimed, same;

	pins->gap_claimed = true;
	if (!pins->newest)
		return false;
	same = pins->newest->place->log->store == store;
	pins->newest->place->log->store = store;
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
		close_place(pins->places.items[i]);
		vec_erase(&pins->places, i, 1);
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
	while (pins->all.count)
		close_pin(pins, 0);
	pins_tidy(pins);
	map_deinit(&pins->waiting);
	vec_free(&pins->places);
	vec_free(&pins->all);
	free(pins);
}
