/* The format strings of printf(), printa(), system() and freopen(). */
#pragma once

#include "base/arena.h"

/* What a conversion takes. */
enum d_conversion_class {
	D_TAKES_INTEGER,
	D_TAKES_FLOAT,
	D_TAKES_TEXT,
	D_TAKES_ADDRESS,
	D_TAKES_STACK,
};

#define D_UNSPECIFIED (-1)
#define D_FROM_ARGUMENT (-2)
#define D_MAX_WIDTH 65536

#define TEXT_OF(value) #value
#define NUMBER_TEXT(macro) TEXT_OF(macro)

/* Some text, and then a conversion unless `letter` is 0. */
struct d_format {
	struct d_format *next;
	const char *text;
	char letter;
	enum d_conversion_class takes;
	char flags[8];
	int width, precision;
	unsigned int size; /* that h, hh, l or ll gives, or 0 */
	bool aggregated;   /* %@ */
};

/* Returns NULL, or what is wrong. */
const char *d_format_parse(const char *text, struct arena *arena, struct d_format **format);
