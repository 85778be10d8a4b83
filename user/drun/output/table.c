#include "drun/output/table.h"

typedef unsigned __int128 uint128;

struct order {
	const struct d_rows *rows;
	size_t table, key;
	bool by_key, reversed;
};

static void free_entry(struct d_entry *entry)
{
	vec_free(&entry->buckets);
	free(entry);
}

void d_table_deinit(struct d_table *table)
{
	map_for_each(each, &table->entries)
		free_entry(each->value);
	map_deinit(&table->entries);
}

static void encode_keys(const struct d_table *table, const struct d_datum *keys, struct strbuf *out)
{
	for (const struct d_datum *key = keys; key < keys + table->aggregation->keys.count; key++) {
		uint64_t word = key->bytes ? key->size : (uint64_t)key->number;

		strbuf_put(out, &word, sizeof(word));
		strbuf_put(out, key->bytes, key->bytes ? key->size : 0);
	}
	strbuf_string(out);
}

static struct d_entry *find_or_add(struct d_table *table, const struct d_datum *keys)
{
	uint32_t count = table->aggregation->keys.count;
	AUTO_STRBUF encoded = {};
	struct d_entry *entry;
	char *bytes;

	encode_keys(table, keys, &encoded);
	entry = map_get(&table->entries, encoded.data, encoded.size);
	if (entry)
		return entry;
	entry = must_calloc(1, sizeof(*entry) + count * sizeof(*keys) + encoded.size);
	bytes = (char *)&entry->keys[count];
	for (uint32_t i = 0; i < count; i++) {
		entry->keys[i] = keys[i];
		entry->keys[i].type = table->aggregation->keys.items[i].type;
		if (keys[i].bytes) {
			entry->keys[i].bytes = memcpy(bytes, keys[i].bytes, keys[i].size);
			bytes += keys[i].size + 1;
		}
	}
	map_put(&table->entries, encoded.data, encoded.size, entry);
	return entry;
}

static void add_to_bucket(struct d_entry *entry, int64_t value, uint64_t count)
{
	d_bucket_vec *buckets = &entry->buckets;
	uint64_t order = (uint64_t)value ^ 1ULL << 63;
	size_t at = vec_rank(buckets, order, order);

	if (!at || buckets->items[at - 1].value != value) {
		vec_add(buckets);
		memmove(&buckets->items[at + 1], &buckets->items[at],
			(buckets->count - at - 1) * sizeof(struct d_bucket));
		buckets->items[at++] = (struct d_bucket){ value, .order = order };
	}
	buckets->items[at - 1].count = (int64_t)(buckets->items[at - 1].count + count);
}

static uint128 squares_of(const struct d_aggregation_value *value)
{
	return (uint128)value->squares_high << 64 | value->squares_low;
}

void d_table_add(struct d_table *table, const struct d_datum *keys, int64_t bucket,
		 const struct d_aggregation_value *value)
{
	enum d_aggregating function = table->aggregation->function;
	struct d_entry *entry = find_or_add(table, keys);
	struct d_aggregation_value *sum = &entry->value;
	uint128 squares = squares_of(sum) + squares_of(value);

	if (d_is_histogram(function))
		add_to_bucket(entry, bucket, value->total);
	sum->total = function == D_MIN || function == D_MAX ? MAX(sum->total, value->total)
							    : sum->total + value->total;
	sum->count += value->count;
	sum->squares_low = squares;
	sum->squares_high = squares >> 64;
}

void d_table_merge(struct d_table *table, struct d_table *from)
{
	map_for_each(each, &from->entries) {
		const struct d_entry *entry = each->value;

		if (!entry->buckets.count)
			d_table_add(table, entry->keys, 0, &entry->value);
		vec_for_each(bucket, &entry->buckets)
			d_table_add(table, entry->keys, bucket->value,
				    &(struct d_aggregation_value){ bucket->count });
	}
	d_table_deinit(from);
}

struct d_aggregation_value d_table_update(const struct d_table *table, int64_t amount)
{
	enum d_aggregating function = table->aggregation->function;
	uint128 square = (__int128)amount * amount;

	return (struct d_aggregation_value){ amount ^ (function == D_MIN   ? D_MIN_MASK
						       : function == D_MAX ? D_MAX_MASK
									   : 0),
					     1, square, square >> 64 };
}

void d_table_clear(struct d_table *table)
{
	map_for_each(each, &table->entries) {
		struct d_entry *entry = each->value;

		entry->value = (struct d_aggregation_value){};
		entry->buckets.count = 0;
	}
}

static uint64_t square_root(uint128 square)
{
	uint64_t root = 0;

	for (uint64_t bit = 1ULL << 63; bit; bit >>= 1)
		if ((uint128)(root | bit) * (root | bit) <= square)
			root |= bit;
	return root;
}

/* With the sum as count * mean + rest, no product needs more than 128 bits. */
static int64_t deviation(const struct d_aggregation_value *value)
{
	uint64_t total = (int64_t)value->total < 0 ? -value->total : value->total;
	uint128 mean = total / value->count, rest = total % value->count;
	uint128 spread = squares_of(value) - mean * (total + rest);

	return (int64_t)square_root((spread - (rest * rest + value->count - 1) / value->count) /
				    value->count);
}

static int64_t plain_value(const struct d_table *table, const struct d_entry *entry)
{
	const struct d_aggregation_value *value =
		entry ? &entry->value : &(struct d_aggregation_value){};

	switch (table->aggregation->function) {
	case D_AVG:
		return value->count ? (int64_t)value->total / (int64_t)value->count : 0;
	case D_STDDEV:
		return value->count ? deviation(value) : 0;
	case D_MIN:
		return value->count ? (int64_t)(value->total ^ D_MIN_MASK) : 0;
	case D_MAX:
		return value->count ? (int64_t)(value->total ^ D_MAX_MASK) : 0;
	default:
		return (int64_t)value->total;
	}
}

int64_t d_entry_value(const struct d_table *table, const struct d_entry *entry)
{
	return plain_value(table, entry) / table->divisor;
}

/* Histograms are ordered by the sum of their values, and then by how many of those are zero. */
static long double weight(const struct d_entry *entry, bool of_zero)
{
	long double sum = 0;

	if (entry)
		vec_for_each(bucket, &entry->buckets)
			sum += (long double)bucket->count *
			       (of_zero ? !bucket->value : bucket->value);
	return sum;
}

static int compare_values(const struct d_table *table, const struct d_entry *a,
			  const struct d_entry *b)
{
	if (!d_is_histogram(table->aggregation->function))
		return COMPARE(plain_value(table, a), plain_value(table, b));
	return COMPARE(weight(a, false), weight(b, false))
		       ?: COMPARE(weight(a, true), weight(b, true));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	const struct d_row *a = order->reversed ? right : left, *b = order->reversed ? left : right;
	size_t tables = order->rows->table_count,
	       keys = order->rows->tables[0]->aggregation->keys.count;
	int result = 0;

	for (size_t i = 0; !order->by_key && !result && i < tables; i++) {
		size_t at = (order->table + i) % tables;

		result = compare_values(order->rows->tables[at], a->entries[at], b->entries[at]);
	}
	for (size_t i = 0; !result && i < keys; i++)
		result = d_datum_compare(&a->keys[(order->key + i) % keys],
					 &b->keys[(order->key + i) % keys]);
	return result;
}

void d_rows_init(struct d_rows *rows, struct d_table *const *tables, size_t count,
		 const struct d_options *options)
{
	struct order order = { rows, (size_t)options->aggsortpos < count ? options->aggsortpos : 0,
			       options->aggsortkeypos < tables[0]->aggregation->keys.count
				       ? options->aggsortkeypos
				       : 0,
			       options->aggsortkey, options->aggsortrev };
	AUTO_MAP joined = {};

	*rows = (struct d_rows){ tables, count };
	for (size_t i = 0; i < count; i++) {
		map_for_each(each, &tables[i]->entries) {
			const struct d_entry **entries =
				map_get(&joined, each->key, each->key_size);
			const struct d_entry *entry = each->value;

			if (!entries) {
				entries = arena_alloc(&rows->arena, count * sizeof(*entries));
				vec_push(&rows->list, { entry->keys, entries });
				if (count > 1)
					map_put(&joined, each->key, each->key_size, entries);
			}
			entries[i] = entry;
		}
	}
	if (rows->list.count)
		qsort_r(rows->list.items, rows->list.count, sizeof(struct d_row), compare_rows,
			&order);
}

void d_rows_deinit(struct d_rows *rows)
{
	vec_free(&rows->list);
	arena_deinit(&rows->arena);
}

void d_table_truncate(struct d_table *table, int64_t keep, const struct d_options *options)
{
	struct d_options by_value = { .aggsortkeypos = options->aggsortkeypos,
				      .aggsortrev = keep > 0 };
	CLEANUP(d_rows_deinit) struct d_rows rows = {};

	d_rows_init(&rows, &table, 1, &by_value);
	for (uint64_t i = keep < 0 ? -(uint64_t)keep : (uint64_t)keep; i < rows.list.count; i++) {
		AUTO_STRBUF encoded = {};

		encode_keys(table, rows.list.items[i].keys, &encoded);
		free_entry(map_remove(&table->entries, encoded.data, encoded.size));
	}
}
