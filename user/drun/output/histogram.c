#include "drun/output/histogram.h"
#include "drun/output/text.h"

#include <inttypes.h>
#include <stdio.h>

#define BAR_WIDTH 40
#define KEY_COLUMNS 16
#define ZOOM_SHARE 0.95L
#define DISTRIBUTION "------------- Distribution -------------"

typedef VEC(int64_t) value_vec;

/* Adds the negatives and zero before the positive values that are there. */
static void mirror(value_vec *values)
{
	size_t count = values->count;

	vec_reserve(values, 2 * count + 1);
	values->count = 2 * count + 1;
	memmove(values->items + count + 1, values->items, count * sizeof(int64_t));
	values->items[count] = 0;
	for (size_t i = 1; i <= count; i++)
		values->items[count - i] = -values->items[count + i];
}

static void list_log_linear(const int64_t *p, value_vec *values)
{
	int64_t power = 1;

	for (int magnitude = 0; magnitude <= p[2]; magnitude++, power *= p[0]) {
		int64_t width = power * p[0] / p[3] ?: 1;

		for (int64_t value = power; magnitude >= p[1] && value < power * p[0];
		     value = (value / width + 1) * width)
			vec_push(values, value);
	}
	vec_push(values, power);
}

/* Lists each bucket by the value that stands for it in bpf/d_numbers.bpf.h. */
static void list_buckets(const struct d_aggregation *aggregation, value_vec *values)
{
	const int64_t *p = aggregation->parameters;

	if (aggregation->function == D_LQUANTIZE) {
		vec_push(values, p[0] - 1);
		for (int64_t value = p[0]; value <= p[1]; value += p[2])
			vec_push(values, value);
		return;
	}
	if (aggregation->function == D_LLQUANTIZE)
		list_log_linear(p, values);
	for (int bit = 0; aggregation->function == D_QUANTIZE && bit < 63; bit++)
		vec_push(values, 1LL << bit);
	mirror(values);
}

static void write_label(const struct d_aggregation *aggregation, const value_vec *values,
			size_t index, size_t first_shown, struct d_histogram_row *row)
{
	bool linear = aggregation->function == D_LQUANTIZE;
	const char *prefix = "";
	int64_t value = row->value;

	if (aggregation->function != D_QUANTIZE && index == values->count - 1) {
		prefix = ">= ";
	} else if (aggregation->function != D_QUANTIZE && !index) {
		prefix = linear ? "< " : "<= ";
		value += linear;
	} else if (!linear && !value && values->items[index + 1] > 1) {
		prefix = first_shown == index ? "< " : "abs() < ";
		value = values->items[index + 1];
	}
	snprintf(row->label, sizeof(row->label), "%s%" PRId64, prefix, value);
}

void d_histogram_list(const struct d_table *table, const struct d_entry *entry,
		      d_histogram_rows *rows)
{
	const struct d_aggregation *aggregation = table->aggregation;
	const d_bucket_vec *buckets = entry ? &entry->buckets : &(d_bucket_vec){};
	AUTO_VEC value_vec values = {};
	AUTO_FREE int64_t *counts = NULL;
	size_t first = SIZE_MAX, last = 0, at = 0;

	list_buckets(aggregation, &values);
	counts = must_calloc(values.count, sizeof(*counts));
	vec_for_each(bucket, buckets) {
		while (at + 1 < values.count && values.items[at] < bucket->value)
			at++;
		counts[at] = bucket->count;
		first = bucket->count ? MIN(first, at) : first;
		last = bucket->count ? at : last;
	}
	if (first == SIZE_MAX)
		first = last = aggregation->function == D_LQUANTIZE
				       ? 1
				       : values.count / 2 + (aggregation->function == D_LLQUANTIZE);
	first -= first > 0;
	for (at = first; at <= last + 1 && at < values.count; at++) {
		vec_push(rows, { values.items[at], counts[at] });
		write_label(aggregation, &values, at, first, vec_last(rows));
	}
}

static long double magnitude(int64_t count)
{
	return count < 0 ? -(long double)count : count;
}

/* Zoomed, the largest of the counts all but fills the width. */
static long double add_to_scale(long double scale, int64_t count, bool zoom)
{
	return zoom ? MAX(scale, magnitude(count) / ZOOM_SHARE) : scale + magnitude(count);
}

struct bars {
	long double scale;
	bool positives, negatives;
};

static void take_in(struct bars *bars, int64_t count, bool zoom)
{
	bars->positives |= count > 0;
	bars->negatives |= count < 0;
	bars->scale = add_to_scale(bars->scale, count, zoom);
}

static void put_bar(struct strbuf *out, const struct bars *bars, int64_t count, int64_t divisor)
{
	int left = !bars->negatives  ? 0
		   : bars->positives ? BAR_WIDTH / 2
				     : BAR_WIDTH,
	    right = BAR_WIDTH - left;
	long double share = count ? count / bars->scale : 0;
	int down = share < 0 ? (int)(0.5L - share * left) : 0;
	int up = share > 0 ? (int)(0.5L + share * right) : 0;

	d_put_repeated(out, ' ', 1 + left - down);
	d_put_repeated(out, '@', down);
	strbuf_putc(out, '|');
	d_put_repeated(out, '@', up);
	strbuf_printf(out, "%*s %-9" PRId64 "\n", right - up, "", count / divisor);
}

void d_histogram_text(struct strbuf *out, const struct d_table *table, const struct d_entry *entry,
		      bool zoom)
{
	AUTO_VEC d_histogram_rows rows = {};
	struct bars bars = {};

	d_histogram_list(table, entry, &rows);
	vec_for_each(row, &rows)
		take_in(&bars, row->count, zoom);
	strbuf_printf(out, "\n%16s %41s %-9s\n", "value", DISTRIBUTION, "count");
	vec_for_each(row, &rows) {
		strbuf_printf(out, "%16s", row->label);
		put_bar(out, &bars, row->count, table->divisor);
	}
}

static void put_keys(struct d_printer *printer, const struct d_rows *rows, const struct d_row *row)
{
	uint32_t count = rows->tables[0]->aggregation->keys.count;

	d_put_repeated(printer->out, ' ', count ? 0 : KEY_COLUMNS);
	for (const struct d_datum *key = row->keys; key < row->keys + count; key++) {
		strbuf_puts(printer->out, key == row->keys ? "" : " ");
		if (key->bytes)
			d_put_text(printer, key->bytes, strnlen(key->bytes, key->size),
				   KEY_COLUMNS);
		else
			strbuf_printf(printer->out, "%*" PRId64, KEY_COLUMNS, key->number);
	}
}

static int keys_width(const struct d_rows *rows)
{
	return (int)MAX(rows->tables[0]->aggregation->keys.count, 1) * (KEY_COLUMNS + 1) - 1;
}

void d_put_rows_as_bars(struct d_printer *printer, const struct d_rows *rows)
{
	const struct d_table *table = rows->tables[0];
	struct bars bars = {};

	vec_for_each(row, &rows->list)
		take_in(&bars, d_entry_value(table, row->entries[0]),
			printer->script->options.aggzoom);
	strbuf_printf(printer->out, "\n%*s %41s %-9s\n", keys_width(rows), "key", DISTRIBUTION,
		      "count");
	vec_for_each(row, &rows->list) {
		put_keys(printer, rows, row);
		put_bar(printer->out, &bars, d_entry_value(table, row->entries[0]), 1);
	}
}

/* A character for each of the buckets that are shown, by its share of the entry. */
static void put_packed(struct strbuf *out, const d_histogram_rows *shown,
		       const struct d_table *table, const struct d_entry *entry, bool zoom)
{
	static const char levels[] = "__xxxxXX";
	const struct d_bucket *next = entry->buckets.items, *end = next + entry->buckets.count;
	struct bars bars = {};

	vec_for_each(bucket, &entry->buckets)
		take_in(&bars, bucket->count, zoom);
	strbuf_printf(out, " %8s :", shown->items->label);
	vec_for_each(column, shown) {
		while (next < end && next->value < column->value)
			next++;
		if (next < end && next->value == column->value && next->count)
			strbuf_putc(out, levels[(int)(magnitude(next->count) / bars.scale *
							      (strlen(levels) - 1) +
						      0.5L)]);
		else
			strbuf_putc(out, ' ');
	}
	strbuf_printf(out, ": %-8s | %" PRId64 "\n", vec_last(shown)->label,
		      d_entry_value(table, entry));
}

void d_put_rows_packed(struct d_printer *printer, const struct d_rows *rows)
{
	const struct d_table *table = rows->tables[0];
	struct d_bucket ends[] = { { INT64_MAX, 1 }, { INT64_MIN, 1 } };
	AUTO_VEC d_histogram_rows shown = {};

	vec_for_each(row, &rows->list) {
		vec_for_each(bucket, &row->entries[0]->buckets) {
			ends[0].value = MIN(ends[0].value, bucket->value);
			ends[1].value = MAX(ends[1].value, bucket->value);
		}
	}
	d_histogram_list(table,
			 ends[0].value > ends[1].value
				 ? NULL
				 : &(struct d_entry){ .buckets = { ends, ARRAY_SIZE(ends) } },
			 &shown);
	strbuf_printf(printer->out, "\n%*s %8s .", keys_width(rows), "key", "min");
	d_put_repeated(printer->out, '-', (long)shown.count);
	strbuf_printf(printer->out, ". %-8s | count\n", "max");
	vec_for_each(row, &rows->list) {
		put_keys(printer, rows, row);
		put_packed(printer->out, &shown, table, row->entries[0],
			   printer->script->options.aggzoom);
	}
}
