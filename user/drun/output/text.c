#include "drun/output/text.h"

#include <inttypes.h>

#include "base/text.h"
#include "drun/output/histogram.h"

#define DUMP_COLUMNS 16
#define TRACED_STRING_WIDTH 33
#define KEY_WIDTH 50

static bool stays_as_it_is(enum d_escaping escaping, const char *at, size_t length, uint32_t point)
{
	if (!length)
		return escaping != D_ESCAPE_ALL && (uint8_t)*at > 0x9f;
	if (point == '\n' || point == '\t' || (point == '\r' && at[1] == '\n'))
		return true;
	if (escaping == D_ESCAPE_ALL)
		return !is_control_character(point);
	return point != '\033' && (point < 0x80 || point > 0x9f);
}

static void put_escaped(struct d_printer *printer, const char *text, size_t size)
{
	size_t plain = 0;

	while (plain < size && text[plain] >= ' ' && text[plain] < '\177')
		plain++;
	if (plain == size || !printer->escaping || printer->script->options.rawstrings ||
	    map_get(&printer->script->literals, text, size)) {
		strbuf_put(printer->out, text, size);
		return;
	}
	for (size_t at = 0, length; at < size; at += length ?: 1) {
		uint32_t point = 0;

		length = utf8_decode(text + at, size - at, &point);
		if (stays_as_it_is(printer->escaping, text + at, length, point))
			strbuf_put(printer->out, text + at, length ?: 1);
		else
			text_escape(printer->out, text + at, length ?: 1);
	}
}

void d_put_repeated(struct strbuf *out, char byte, long count)
{
	if (count > 0) {
		memset(strbuf_reserve(out, count), byte, count);
		out->size += count;
	}
}

void d_put_text(struct d_printer *printer, const char *text, size_t size, int width)
{
	d_put_repeated(printer->out, ' ', width - (long)size);
	put_escaped(printer, text, size);
	d_put_repeated(printer->out, ' ', -width - (long)size);
}

void d_put_stack(struct d_printer *printer, const struct d_datum *stack, int indent)
{
	strbuf_putc(printer->out, '\n');
	for (const char *line = stack->bytes, *end; (end = strchr(line, '\n')); line = end + 1) {
		d_put_repeated(printer->out, ' ', indent);
		strbuf_put(printer->out, line, end + 1 - line);
	}
}

void d_put_dump(struct strbuf *out, const char *bytes, size_t size)
{
	if (!size)
		return;
	strbuf_printf(out, "\n%11s", "");
	for (int column = 0; column < DUMP_COLUMNS; column++)
		strbuf_printf(out, "  %x", column);
	strbuf_puts(out, "  0123456789abcdef\n");
	for (size_t start = 0; start < size; start += DUMP_COLUMNS) {
		size_t count = MIN(size - start, DUMP_COLUMNS);

		strbuf_printf(out, "%10zx:", start);
		for (size_t i = start; i < start + count; i++)
			strbuf_printf(out, " %02x", (uint8_t)bytes[i]);
		d_put_repeated(out, ' ', 3 * (long)(DUMP_COLUMNS - count) + 2);
		for (size_t i = start; i < start + count; i++)
			strbuf_putc(out, bytes[i] < ' ' || bytes[i] > '~' ? '.' : bytes[i]);
		strbuf_putc(out, '\n');
	}
}

static void put_raw(struct strbuf *out, const struct d_datum *datum)
{
	size_t size = datum->type->size + (datum->type->kind == D_STRING);
	AUTO_FREE char *bytes = must_calloc(size + 1, 1);

	memcpy(bytes, datum->bytes ?: (const char *)&datum->number,
	       datum->bytes ? datum->size : size);
	d_put_dump(out, bytes, size);
}

/* Returns false for a scalar. */
static bool put_unless_scalar(struct d_printer *printer, const struct d_datum *datum, int width)
{
	const struct d_options *options = &printer->script->options;
	enum d_type_kind kind = datum->type->kind;

	if (kind == D_STACK || kind == D_USER_STACK) {
		d_put_stack(printer, datum, (int)options->stackindent);
	} else if (kind == D_SYMBOL || kind == D_USER_SYMBOL) {
		strbuf_puts(printer->out, "  ");
		d_put_text(printer, datum->bytes, datum->size, -KEY_WIDTH);
	} else if (datum->bytes && d_datum_is_text(datum) && !options->rawbytes) {
		d_put_repeated(printer->out, ' ', width ? 2 : 0);
		d_put_text(printer, datum->bytes, strlen(datum->bytes), -width);
	} else if (datum->bytes) {
		put_raw(printer->out, datum);
	} else if (kind == D_FLOAT) {
		strbuf_printf(printer->out, width ? " %16g" : "%g", d_datum_float(datum));
	} else {
		return false;
	}
	return true;
}

void d_put_traced(struct d_printer *printer, const struct d_datum *datum)
{
	static const int widths[] = { [1] = 3, [2] = 5, [4] = 10, [8] = 19 };
	const struct d_options *options = &printer->script->options;
	const struct d_type *type = datum->type;
	int width;

	if (put_unless_scalar(printer, datum, options->quiet ? 0 : TRACED_STRING_WIDTH))
		return;
	if (options->rawbytes) {
		put_raw(printer->out, datum);
		return;
	}
	width = options->quiet ? 0 : widths[type->size] + (type->size == 8 && !type->is_signed);
	d_put_repeated(printer->out, ' ', !options->quiet);
	if (type->is_signed)
		strbuf_printf(printer->out, "%*" PRId64, width, datum->number);
	else
		strbuf_printf(printer->out, "%*" PRIu64, width, (uint64_t)datum->number);
}

static void put_key(struct d_printer *printer, const struct d_datum *key)
{
	static const int widths[] = { [1] = 3, [2] = 5, [4] = 8, [8] = 16 };
	const struct d_type *type = key->type;
	int64_t number = key->number;

	if (put_unless_scalar(printer, key, KEY_WIDTH))
		return;
	/* dtrace prints a char or a short without its sign. */
	if (type->size <= 2 && number == d_type_wrap(type, number))
		number &= (1 << 8 * type->size) - 1;
	strbuf_printf(printer->out, " %*" PRId64, widths[type->size], number);
}

void d_put_row(struct d_printer *printer, const struct d_rows *rows, const struct d_row *row)
{
	for (uint32_t i = 0; i < rows->tables[0]->aggregation->keys.count; i++)
		put_key(printer, &row->keys[i]);
	for (size_t i = 0; i < rows->table_count; i++) {
		const struct d_table *table = rows->tables[i];

		if (d_is_histogram(table->aggregation->function))
			d_histogram_text(printer->out, table, row->entries[i],
					 printer->script->options.aggzoom);
		else
			strbuf_printf(printer->out, " %16" PRId64,
				      d_entry_value(table, row->entries[i]));
	}
	strbuf_putc(printer->out, '\n');
}
