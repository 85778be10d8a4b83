#include "drun/output/aggregations.h"

#include <bpf/bpf.h>
#include <errno.h>

#define BATCH_BYTES (1 << 20)
#define MIN_BATCH 32 /* the kernel gives a whole bucket or nothing */
#define MAX_BATCH 1024
#define MAX_WAITING 16384
#define MAX_TRIES 100

struct taken_entry {
	struct d_aggregation_value value;
	struct d_aggregation_key key; /* and the rest of it */
};

struct d_aggregation_state {
	struct d_table table;
	VEC(struct taken_entry *) taken; /* the latest epoch first */

	/* Updates that came as records have no epoch, and wait here for the next action.
	 */
	struct d_table recorded;
	uint32_t firing;
};

void d_aggregations_init(struct d_aggregations *all)
{
	all->count = all->memory->script->aggregations.count;
	all->states = must_calloc(all->count + 1, sizeof(*all->states));
	vec_for_each(aggregation, &all->memory->script->aggregations)
		all->states[(*aggregation)->id] =
			(struct d_aggregation_state){ .table = { *aggregation, 1 },
						      .recorded = { *aggregation, 1 } };
}

void d_aggregations_deinit(struct d_aggregations *all)
{
	for (size_t id = 0; id < all->count; id++) {
		struct d_aggregation_state *state = &all->states[id];

		d_table_deinit(&state->table);
		d_table_deinit(&state->recorded);
		vec_for_each(entry, &state->taken)
			free(*entry);
		vec_free(&state->taken);
	}
	free(all->states);
}

/* Epochs wrap around. */
static int32_t epochs_after(uint32_t epoch, uint32_t other)
{
	return (int32_t)(epoch - other);
}

/* One batch of a map's entries. */
struct batch {
	int fd;
	size_t key_size;
	char *keys;
	struct d_aggregation_value *values;
	uint32_t count;
};

static struct d_aggregation_key *key_at(const struct batch *batch, uint32_t index)
{
	return (struct d_aggregation_key *)(batch->keys + index * batch->key_size);
}

/* The caller fills in the key. */
static struct d_aggregation_key *add_entry(struct d_aggregations *all, uint32_t id, size_t key_size,
					   const struct d_aggregation_value *value)
{
	struct taken_entry *entry = must_calloc(1, sizeof(entry->value) + key_size);

	entry->value = *value;
	vec_push(&all->states[id].taken, entry);
	all->waiting++;
	return (void *)((char *)entry + offsetof(struct taken_entry, key));
}

static void keep(struct d_aggregations *all, const struct batch *batch, uint32_t index)
{
	const struct d_aggregation_key *key = key_at(batch, index);

	memcpy(add_entry(all, key->aggregation, batch->key_size, &batch->values[index]), key,
	       batch->key_size);
}

/* Moves the entries of ended epochs out of the map. One that is not deleted is not kept. */
static int take_batch(struct d_aggregations *all, struct batch *batch)
{
	uint32_t ended = 0;
	int result;

	for (uint32_t i = 0; i < batch->count; i++) {
		if (epochs_after(key_at(batch, i)->epoch, all->unscanned_epoch) >= 0)
			continue;
		batch->values[ended] = batch->values[i];
		memmove(key_at(batch, ended++), key_at(batch, i), batch->key_size);
	}
	result = ended ? bpf_map_delete_batch(batch->fd, batch->keys, &ended, NULL) : 0;
	/* With other errors the kernel has not begun, and leaves the count as it was. */
	for (uint32_t i = 0; i < ended && (!result || result == -EBUSY); i++)
		keep(all, batch, i);
	return result;
}

static int take_from(struct d_aggregations *all, size_t index)
{
	const struct d_map *map = &all->memory->script->maps.items[index];
	uint32_t capacity = MIN(MAX(BATCH_BYTES / map->key_size, MIN_BATCH), MAX_BATCH);
	AUTO_FREE char *keys = must_calloc(capacity, map->key_size);
	AUTO_FREE struct d_aggregation_value *values = must_calloc(capacity, sizeof(*values));
	struct batch batch = { all->memory->fds.items[index], map->key_size, keys, values };

	for (uint32_t position, *from = NULL;; from = &position) {
		int looked, result;

		batch.count = capacity;
		looked = bpf_map_lookup_batch(batch.fd, from, &position, keys, values, &batch.count,
					      NULL);
		result = looked && looked != -ENOENT ? looked : take_batch(all, &batch);
		if (result || looked)
			return result;
	}
}

/* No firing touches a slot of an ended epoch until it sees that it is free. */
static void take_slots(struct d_aggregations *all, const struct d_aggregation *aggregation)
{
	size_t count = (size_t)aggregation->slots.count * all->memory->script->environment.cpus;

	for (size_t i = 0; i < count; i++) {
		struct d_aggregation_slot *slot =
			d_memory_slot(all->memory, &aggregation->slots, i);
		uint64_t tag = __atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE);
		struct d_aggregation_key *key;

		if (!tag || epochs_after(tag - 1, all->unscanned_epoch) >= 0)
			continue;
		key = add_entry(all, aggregation->id, aggregation->keys.size, &slot->value);
		key->epoch = tag - 1;
		for (uint32_t word = 0; word < aggregation->word_count; word++)
			memcpy((char *)key + aggregation->words[word], &slot->words[word],
			       sizeof(*slot->words));
		slot->value = (struct d_aggregation_value){};
		__atomic_store_n(&slot->tag, 0, __ATOMIC_RELEASE);
	}
}

static int by_later_epoch(const void *a, const void *b)
{
	const struct taken_entry *const *first = a, *const *second = b;

	return epochs_after((*second)->key.epoch, (*first)->key.epoch);
}

/* Reading the maps is slow, so one pass takes the entries of every epoch that has ended. */
static void scan(struct d_aggregations *all)
{
	const struct d_memory *memory = all->memory;

	all->unscanned_epoch = __atomic_load_n(&memory->globals->epoch, __ATOMIC_SEQ_CST);
	d_memory_wait_for_firings(memory);
	all->keys_at_last_scan =
		__atomic_load_n(&memory->globals->new_aggregation_keys, __ATOMIC_RELAXED);
	for (size_t i = 0; all->keys_at_last_scan && i < memory->script->maps.count; i++) {
		int result = memory->script->maps.items[i].kind == D_MAP_AGGREGATIONS ? -EBUSY : 0;

		/* A bucket's lock can be refused for a moment. */
		for (int try = 0; result == -EBUSY && try < MAX_TRIES; try++)
			result = take_from(all, i);
		all->failure = all->failure ?: result;
	}
	for (size_t id = 0; id < all->count; id++) {
		take_slots(all, memory->script->aggregations.items[id]);
		vec_sort(&all->states[id].taken, by_later_epoch);
	}
}

static void add_taken(const struct d_aggregations *all, struct d_table *table,
		      const struct taken_entry *entry)
{
	struct d_decoder decoder = { all->decoder->options, all->decoder->kernel,
				     all->decoder->user };
	const struct d_values *layout = &table->aggregation->keys;
	struct d_datum keys[D_MAX_KEYS];

	for (uint32_t i = 0; i < layout->count; i++)
		keys[i] = d_decode(&decoder, &layout->items[i], (const char *)&entry->key);
	d_table_add(table, keys, entry->key.bucket, &entry->value);
	d_decoder_deinit(&decoder);
}

struct d_table *d_aggregations_table(struct d_aggregations *all, uint32_t id)
{
	return &all->states[id].table;
}

struct d_table *d_aggregations_table_at(struct d_aggregations *all, uint32_t id, uint64_t moment)
{
	struct d_aggregation_state *state = &all->states[id];
	uint32_t epoch = moment, firing = moment >> 32;

	if (firing && firing != state->firing) {
		d_table_merge(&state->table, &state->recorded);
		state->firing = firing;
	}
	if (epochs_after(epoch, all->unscanned_epoch) >= 0)
		scan(all);
	while (state->taken.count &&
	       epochs_after((*vec_last(&state->taken))->key.epoch, epoch) <= 0) {
		AUTO_FREE struct taken_entry *entry = state->taken.items[--state->taken.count];

		add_taken(all, &state->table, entry);
		all->waiting--;
	}
	return &state->table;
}

void d_aggregations_add(struct d_aggregations *all, uint32_t id, const struct d_datum *values)
{
	struct d_aggregation_state *state = &all->states[id];
	const struct d_datum *bucket = values + state->table.aggregation->keys.count;
	struct d_aggregation_value update = d_table_update(&state->table, bucket[1].number);
	uint32_t firing = (uint64_t)bucket[2].number >> 32;

	d_table_add(firing && firing == state->firing ? &state->table : &state->recorded, values,
		    bucket->number, &update);
}

void d_aggregations_finish(struct d_aggregations *all)
{
	for (size_t id = 0; id < all->count; id++)
		d_table_merge(&all->states[id].table, &all->states[id].recorded);
}

bool d_aggregations_are_filling(const struct d_aggregations *all)
{
	const struct d_memory *memory = all->memory;
	uint64_t keys = __atomic_load_n(&memory->globals->new_aggregation_keys, __ATOMIC_RELAXED);

	for (size_t i = 0; i < memory->script->maps.count; i++)
		if (memory->script->maps.items[i].kind == D_MAP_AGGREGATIONS &&
		    keys - all->keys_at_last_scan > (uint64_t)memory->capacities.items[i] / 4)
			return true;
	return all->waiting > MAX_WAITING;
}
