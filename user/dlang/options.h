/* The options of -x, `#pragma D option` and setopt(). */
#pragma once

#include "base/error.h"

struct d_options {
	bool quiet, flowindent, destructive, rawbytes, rawstrings, noresolve;
	bool aggsortkey, aggsortrev, argref, defaultargs, errtags, zdefs, empty, cpp;
	bool aggpack, agghist, aggzoom;
	bool json;   /* records say who fired them, and when */
	bool ring;   /* bufpolicy: print only the last records, at the end */
	char stdc;   /* or 0 */
	int64_t cpu; /* the only one to trace, or -1 */
	int64_t aggsortkeypos, aggsortpos, stackindent, nspec;
	int64_t stackframes, ustackframes, maxframes;
	int64_t bufsize, aggsize, dynvarsize; /* -1 lets us choose */
	int64_t strsize, scratchsize, specsize, printsize, ustacksize;
	int64_t switchrate; /* in nanoseconds */
	int64_t ignored;
};

/* Where an option is being set. Each allows fewer than the one before. */
enum d_option_time {
	D_ON_COMMAND_LINE,
	D_IN_SCRIPT,
	D_WHILE_TRACING,
};

struct d_options d_default_options(void);

/*
 * Takes NAME or NAME=VALUE, in any case, with any spaces, and with or without quotes around VALUE.
 * Returns 0 or -EINVAL. The error has DTrace's words and one hint, and leaves the setting out.
 */
int d_option_apply(struct d_options *options, const char *setting, enum d_option_time time,
		   struct error *error);
/* Whether something follows its name or its value. */
bool d_option_has_more(const char *setting);

/* "10hz", "5ms", or a bare frequency. False if it is none of those. */
bool d_parse_interval(const char *text, int64_t *nanoseconds);
