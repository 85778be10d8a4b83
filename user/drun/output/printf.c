/* The conversions of printf() and printa(). */
#include <netdb.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "drun/output/histogram.h"
#include "drun/output/text.h"

/* A conversion with its width and precision known. A negative width pads on the right. */
struct conversion {
	const struct d_format *format;
	int width, precision;
};

/* These formats are put together from a conversion's own letter and flags, which were checked. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void put_integer(struct strbuf *out, const struct conversion *c, const struct d_datum *datum)
{
	const struct d_format *format = c->format;
	char letter = format->letter == 'p' ? 'x' : format->letter, spec[24];
	bool decimal = letter == 'd' || letter == 'i';
	struct d_type type = { D_INTEGER, .size = datum->type->size };
	int64_t number = datum->number;

	/* %d follows the value's own type, unless h or l says otherwise. */
	type.is_signed = decimal && (format->size || datum->type->is_signed);
	if (format->size && format->size < sizeof(number))
		type.size = format->size;
	if (type.size < datum->type->size || number == d_type_wrap(datum->type, number))
		number =
			type.is_signed && type.size == datum->type->size && format->size > type.size
				? number
				: d_type_wrap(&type, number);
	if (decimal && !c->width && c->precision < 0 && !format->flags[0] && number >= 0) {
		strbuf_put_uint(out, number, 1);
		return;
	}
	snprintf(spec, sizeof(spec), "%%%s*.*ll%c", format->flags,
		 decimal && !type.is_signed && number < 0 ? 'u' : letter);
	strbuf_printf(out, spec, c->width, c->precision, (long long)number);
}

static void put_float(struct strbuf *out, const struct conversion *c, const struct d_datum *datum)
{
	char spec[24];

	snprintf(spec, sizeof(spec), "%%%s*.*%c", c->format->flags, c->format->letter);
	strbuf_printf(out, spec, c->width, c->precision, d_datum_float(datum));
}

/* %S and %C write what is not printable as C would. */
static void escape_as_c(struct strbuf *out, const char *text, size_t size)
{
	static const char special[] = "\a\b\f\n\r\t\v\"\\", letters[] = "abfnrtv\"\\";

	for (; size--; text++) {
		const char *found = *text ? strchr(special, *text) : NULL;

		if (found)
			strbuf_printf(out, "\\%c", letters[found - special]);
		else if (*text < ' ' || *text > '~')
			strbuf_printf(out, *text ? "\\%03o" : "\\%o", (uint8_t)*text);
		else
			strbuf_putc(out, *text);
	}
}

static void write_time(struct strbuf *out, char letter, int64_t nanoseconds)
{
	time_t seconds = nanoseconds / (int64_t)NS_PER_SECOND;
	struct tm local;

	if (localtime_r(&seconds, &local))
		out->size += strftime(strbuf_reserve(out, 64), 64,
				      letter == 'Y' ? "%Y %b %e %H:%M:%S" : "%a, %d %b %Y %T %Z",
				      &local);
}

static void write_port(struct strbuf *out, uint16_t port)
{
	const struct servent *service = getservbyport(htons(port), NULL);

	if (service)
		strbuf_puts(out, service->s_name);
	else
		strbuf_put_uint(out, port, 1);
}

static void put_as_text(struct d_printer *printer, const struct conversion *c,
			const struct d_datum *datum)
{
	char letter = c->format->letter, character[2] = { (char)datum->number };
	const char *text = datum->bytes ?: character;
	size_t size = datum->bytes ? datum->size : 1;
	struct d_printer raw = *printer;
	AUTO_STRBUF made = {};

	raw.escaping = D_ESCAPE_NOTHING;
	if (letter == 'S' || letter == 'C')
		escape_as_c(&made, text, size);
	else if (letter == 'Y' || letter == 'T')
		write_time(&made, letter, datum->number);
	else if (letter == 'P')
		write_port(&made, datum->number);
	else if (!datum->bytes && letter == 'A')
		strbuf_puts(&made, d_name_user_address(
					   printer->decoder,
					   (uint64_t[3]){ datum->number,
							  printer->script->environment.target },
					   D_AS_ADDRESS));
	else if (!datum->bytes && letter != 'c')
		strbuf_puts(&made,
			    d_name_kernel_address(printer->decoder, datum->number, D_AS_ADDRESS));
	if (made.data) {
		text = strbuf_string(&made);
		size = made.size;
	}
	d_put_text(datum->is_constant ? &raw : printer, text,
		   c->precision > 0 ? MIN(size, (size_t)c->precision) : size, c->width);
}

static void put_converted(struct d_printer *printer, const struct conversion *c,
			  const struct d_datum *datum)
{
	if (c->format->takes == D_TAKES_FLOAT)
		put_float(printer->out, c, datum);
	else if (c->format->takes == D_TAKES_STACK)
		d_put_stack(printer, datum,
			    c->width > 0 ? c->width
			    : c->width	 ? 0
					 : (int)printer->script->options.stackindent);
	else if (strchr("diouxXp", c->format->letter))
		put_integer(printer->out, c, datum);
	else
		put_as_text(printer, c, datum);
}

static void put_aggregated(struct d_printer *printer, const struct conversion *c,
			   const struct d_table *table, const struct d_entry *entry)
{
	if (d_is_histogram(table->aggregation->function))
		d_histogram_text(printer->out, table, entry, printer->script->options.aggzoom);
	else
		put_converted(printer, c,
			      &(struct d_datum){ printer->script->types.long_type,
						 d_entry_value(table, entry) });
}

static int number_for(int given, int unspecified, const struct d_datum **values)
{
	int number = given == D_FROM_ARGUMENT ? (int)(*values)++->number : given;

	return given == D_UNSPECIFIED ? unspecified : MAX(MIN(number, D_MAX_WIDTH), -D_MAX_WIDTH);
}

void d_put_formatted(struct d_printer *printer, const struct d_format *format,
		     const struct d_datum *values, const struct d_rows *rows,
		     const struct d_row *row)
{
	for (size_t table = 0; format; format = format->next) {
		struct conversion c = { format };

		strbuf_puts(printer->out, format->text);
		if (!format->letter)
			break;
		c.width = number_for(format->width, 0, &values);
		c.precision = number_for(format->precision, -1, &values);
		if (format->flags[0] && strchr(format->flags, '-'))
			c.width = -abs(c.width);
		if (!rows || !format->aggregated) {
			put_converted(printer, &c, values++);
			continue;
		}
		put_aggregated(printer, &c, rows->tables[table], row->entries[table]);
		table += table + 1 < rows->table_count;
	}
}
