/* Values as dtrace(1) prints them. Each function appends to `out`. */
#pragma once

#include "drun/output/table.h"

/* What is done to a target's control characters, so that they stay text. */
enum d_escaping {
	D_ESCAPE_NOTHING,
	D_ESCAPE_SEQUENCES, /* those that begin a command to a terminal */
	D_ESCAPE_ALL,	    /* with invalid bytes, and those that move back over a line */
};

struct d_printer {
	struct strbuf *out;
	struct d_script *script;
	struct d_decoder *decoder;
	enum d_escaping escaping;
};

/* text.c */

/* A count below 1 appends nothing. */
void d_put_repeated(struct strbuf *out, char byte, long count);
/* Padded as "%*s" would pad it. The script's own strings are never escaped. */
void d_put_text(struct d_printer *printer, const char *text, size_t size, int width);
/* A line for each frame, after an empty one. */
void d_put_stack(struct d_printer *printer, const struct d_datum *stack, int indent);
void d_put_dump(struct strbuf *out, const char *bytes, size_t size);
void d_put_traced(struct d_printer *printer, const struct d_datum *datum);
/* A row of printa() with no format. */
void d_put_row(struct d_printer *printer, const struct d_rows *rows, const struct d_row *row);

/* printf.c */

/* For printf(), rows and row are NULL. For printa(), the values are the row's keys. */
void d_put_formatted(struct d_printer *printer, const struct d_format *format,
		     const struct d_datum *values, const struct d_rows *rows,
		     const struct d_row *row);

/* histogram.c: for the rows of one table. */

/* agghist: a bar for each value. */
void d_put_rows_as_bars(struct d_printer *printer, const struct d_rows *rows);
/* aggpack: a line for each histogram. */
void d_put_rows_packed(struct d_printer *printer, const struct d_rows *rows);

/* print_type.c */

/* print(): what a pointer points to, member by member, as far as `size` bytes go. */
void d_put_object(struct d_printer *printer, const struct d_datum *pointer, const char *bytes,
		  size_t size);
