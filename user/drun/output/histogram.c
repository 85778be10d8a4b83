#include "drun/output/histogram.h"
#include "drun/output/text.h"

#include <inttypes.h>
#include <stdio.h>

#define BAR_WIDTH 40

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

void d_histogram_text(struct strbuf *out, const struct d_table *table, const struct d_entry *entry)
{
	AUTO_VEC d_histogram_rows rows = {};
	bool positives = false, negatives = false;
	long double total = 0;
	int left, right;

	d_histogram_list(table, entry, &rows);
	vec_for_each(row, &rows) {
		positives |= row->count > 0;
		negatives |= row->count < 0;
		total += row->count < 0 ? -(long double)row->count : row->count;
	}
	left = !negatives ? 0 : positives ? BAR_WIDTH / 2 : BAR_WIDTH;
	right = BAR_WIDTH - left;
	strbuf_printf(out, "\n%16s %41s %-9s\n", "value",
		      "------------- Distribution -------------", "count");
	vec_for_each(row, &rows) {
		long double share = row->count ? row->count / total : 0;
		int down = share < 0 ? (int)(0.5L - share * left) : 0;
		int up = share > 0 ? (int)(0.5L + share * right) : 0;

		strbuf_printf(out, "%16s %*s", row->label, left - down, "");
		d_put_repeated(out, '@', down);
		strbuf_putc(out, '|');
		d_put_repeated(out, '@', up);
		strbuf_printf(out, "%*s %-9" PRId64 "\n", right - up, "",
			      row->count / table->divisor);
	}
}
