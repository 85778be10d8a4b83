/* What user space has of an aggregation: all that it has taken from the kernel, merged by key. */
#pragma once

#include "drun/output/datum.h"

struct d_bucket {
	int64_t value, count;
	uint64_t order; /* the value with its sign bit flipped, to search by */
};

typedef VEC(struct d_bucket) d_bucket_vec;

struct d_entry {
	struct d_aggregation_value value;
	d_bucket_vec buckets; /* in order */
	struct d_datum keys[];
};

/* Set the first two members and zero the rest. */
struct d_table {
	const struct d_aggregation *aggregation;
	int64_t divisor;
	struct map entries;
	bool printed;
};

/* The entries that several tables have for one key. One that a table lacks is NULL. */
struct d_row {
	const struct d_datum *keys;
	const struct d_entry **entries;
};

struct d_rows {
	struct d_table *const *tables;
	size_t table_count;
	VEC(struct d_row) list;
	struct arena arena;
};

void d_table_deinit(struct d_table *table);
void d_table_add(struct d_table *table, const struct d_datum *keys, int64_t bucket,
		 const struct d_aggregation_value *value);
/* Moves all that `from` has. */
void d_table_merge(struct d_table *table, struct d_table *from);
/* What the kernel would have added for one update. */
struct d_aggregation_value d_table_update(const struct d_table *table, int64_t amount);
void d_table_clear(struct d_table *table);
/* Keeps that many of the highest entries; of the lowest, if it is negative. */
void d_table_truncate(struct d_table *table, int64_t keep, const struct d_options *options);

/* Joins the tables, and sorts as the options say. */
void d_rows_init(struct d_rows *rows, struct d_table *const *tables, size_t count,
		 const struct d_options *options);
void d_rows_deinit(struct d_rows *rows);

/* Normalised. Not for a histogram. entry may be NULL. */
int64_t d_entry_value(const struct d_table *table, const struct d_entry *entry);
