/* The rows of a histogram: from the bucket before its first that is not empty to the one after. */
#pragma once

#include "drun/output/table.h"

struct d_histogram_row {
	int64_t value, count; /* the count is not normalised */
	char label[48];
};

typedef VEC(struct d_histogram_row) d_histogram_rows;

/* entry may be NULL. */
void d_histogram_list(const struct d_table *table, const struct d_entry *entry,
		      d_histogram_rows *rows);
void d_histogram_text(struct strbuf *out, const struct d_table *table, const struct d_entry *entry,
		      bool zoom);
