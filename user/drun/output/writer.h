/* The two forms of a script's output: dtrace's text, and JSON Lines. */
#pragma once

#include "drun/output/text.h"
#include "drun/probes.h"

/* One clause's record. Who fired it, and when, is in the printer's decoder. */
struct d_firing {
	const struct d_probe *probe;
	uint32_t clause, cpu;
};

struct d_writer {
	const struct d_writer_ops *ops;
	struct d_printer printer;
	struct d_firing firing;

	/* For text. */
	bool without_ids; /* for test suites: no CPU and ID columns */
	bool has_heading;
	struct d_flow *flows; /* for each CPU */
};

struct d_flow {
	int indent;
	uint32_t probe, clause;
};

struct d_writer_ops {
	/* Called around a record that prints anything, even just its probe. `end` may be NULL. */
	void (*begin)(struct d_writer *writer, bool is_default);
	void (*end)(struct d_writer *writer);
	/* printf(), trace(), tracemem() or print() */
	void (*values)(struct d_writer *writer, const struct d_action *action,
		       const struct d_datum *values);
	/* format may be NULL. at_exit is for what no printa() has printed. */
	void (*rows)(struct d_writer *writer, const struct d_rows *rows,
		     const struct d_format *format, bool at_exit);
	/* These two are given the message that goes to standard error as well. They may be NULL. */
	void (*fault)(struct d_writer *writer, const char *message);
	void (*dropped)(struct d_writer *writer, const char *kind, uint64_t count);
};

extern const struct d_writer_ops d_text_writer, d_json_writer;

/* What an action prints as text. */
void d_put_action(struct d_printer *printer, const struct d_action *action,
		  const struct d_datum *values);
