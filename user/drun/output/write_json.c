/* A script's output as JSON Lines. docs/json.md describes the records. */
#include "base/clock.h"
#include "base/json.h"
#include "drun/output/histogram.h"
#include "drun/output/writer.h"

static struct strbuf *open_record(struct d_writer *writer, const char *type)
{
	const struct d_decoder *decoder = writer->printer.decoder;
	struct strbuf *out = writer->printer.out;

	json_open(out, NULL, '{');
	json_string(out, "type", type);
	json_time(out, "time",
		  decoder->time ? decoder->time + writer->printer.script->environment.to_wall_clock
				: clock_ns(CLOCK_REALTIME));
	return out;
}

static struct strbuf *open_firing(struct d_writer *writer, const char *type)
{
	static const char *const names[D_FIELDS] = { "provider", "module", "function", "name" };
	const struct d_decoder *decoder = writer->printer.decoder;
	struct strbuf *out = open_record(writer, type);

	json_nonzero(out, "pid", decoder->pid);
	json_nonzero(out, "tid", decoder->tid);
	json_string(out, "comm", decoder->time ? decoder->comm : NULL);
	json_uint(out, "cpu", writer->firing.cpu);
	for (int field = 0; field < D_FIELDS; field++)
		json_string(out, names[field], writer->firing.probe->fields[field]);
	return out;
}

static void put_datum(struct strbuf *out, const char *name, const struct d_datum *datum)
{
	enum d_type_kind kind = datum->type->kind;
	AUTO_STRBUF hex = {};

	if (kind == D_STACK || kind == D_USER_STACK) {
		json_open(out, name, '[');
		for (const char *line = datum->bytes, *end; (end = strchr(line, '\n'));
		     line = end + 1)
			json_bytes(out, NULL, line, end - line);
		json_close(out, ']');
	} else if (kind >= D_SYMBOL || (datum->bytes && d_datum_is_text(datum))) {
		json_string(out, name, datum->bytes);
	} else if (datum->bytes) {
		strbuf_put_hex(&hex, datum->bytes, datum->size);
		json_string(out, name, strbuf_string(&hex));
	} else if (kind == D_POINTER) {
		json_hex(out, name, datum->number);
	} else if (kind == D_FLOAT) {
		json_float(out, name, d_datum_float(datum), datum->type->size == sizeof(float));
	} else if (datum->type->is_signed) {
		json_int(out, name, datum->number);
	} else {
		json_uint(out, name, datum->number);
	}
}

static void put_list(struct strbuf *out, const char *name, const struct d_datum *values,
		     size_t count)
{
	json_open(out, name, '[');
	for (size_t i = 0; i < count; i++)
		put_datum(out, NULL, &values[i]);
	json_close(out, ']');
}

static void begin(struct d_writer *writer, bool is_default)
{
	if (!is_default)
		return;
	put_list(open_firing(writer, "probe"), "args", NULL, 0);
	json_end_record(writer->printer.out);
}

static void write_values(struct d_writer *writer, const struct d_action *action,
			 const struct d_datum *values)
{
	struct strbuf *out = open_firing(writer, action->kind == D_PRINTF ? "printf" : "trace");
	struct d_printer printer = writer->printer;
	AUTO_STRBUF text = {};

	printer.out = &text;
	d_put_action(&printer, action, values);
	json_bytes(out, "text", strbuf_string(&text), text.size);
	if (action->kind == D_PRINTF)
		put_list(out, "args", values, action->values.count);
	else
		put_datum(out, "value", &values[action->kind == D_PRINT]);
	json_end_record(out);
}

static void put_buckets(struct strbuf *out, const struct d_table *table,
			const struct d_entry *entry)
{
	AUTO_VEC d_histogram_rows rows = {};

	d_histogram_list(table, entry, &rows);
	json_open(out, "buckets", '[');
	vec_for_each(row, &rows) {
		if (!row->count)
			continue;
		json_open(out, NULL, '{');
		json_int(out, "value", row->value);
		json_string(out, "label", row->label);
		json_int(out, "count", row->count / table->divisor);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void write_entry(struct d_writer *writer, const struct d_table *table,
			const struct d_entry *entry)
{
	struct strbuf *out = open_record(writer, "aggregation");

	json_string(out, "name", table->aggregation->name);
	json_string(out, "function", table->aggregation->function_name);
	put_list(out, "keys", entry->keys, table->aggregation->keys.count);
	json_int(out, "value", d_entry_value(table, entry));
	if (d_is_histogram(table->aggregation->function))
		put_buckets(out, table, entry);
	json_end_record(out);
}

static void write_rows(struct d_writer *writer, const struct d_rows *rows,
		       const struct d_format *format, bool at_exit)
{
	vec_for_each(row, &rows->list)
		for (size_t i = 0; i < rows->table_count; i++)
			if (row->entries[i])
				write_entry(writer, rows->tables[i], row->entries[i]);
}

static void write_fault(struct d_writer *writer, const char *message)
{
	json_string(open_firing(writer, "error"), "message", message);
	json_end_record(writer->printer.out);
}

static void write_dropped(struct d_writer *writer, const char *kind, uint64_t count)
{
	struct strbuf *out = open_record(writer, "lost");

	json_uint(out, "count", count);
	json_string(out, "stream", "probes");
	json_string(out, "kind", kind);
	json_end_record(out);
}

const struct d_writer_ops d_json_writer = { begin,	NULL,	     write_values,
					    write_rows, write_fault, write_dropped };
