/*
 * What all questions to the fleet share: which columns its table has, the history of each
 * signature, and a filter as SQL. A table that `crashes init` has not brought up to date gives the
 * same answers, more slowly.
 */
#pragma once

#include "fleet/answer.h"
#include "model/crash_query.h"

/* A crash's time, and the time_ns of its row, which is later for a tally. */
struct dated_row {
	uint64_t time, row;
};

struct signature_history {
	const char *signature;
	struct signature_history *group; /* its heir's, or itself */

	/* Of its whole group, expired months too. Only those have the host and the module. */
	struct dated_row earliest;
	const char *first_host, *first_module, *first_build_id;

	/* What the summary has of this signature alone, in the months that are kept. */
	struct dated_row earliest_kept;
	uint64_t summed;
};

struct fleet_reader {
	struct endpoint endpoint; /* its strings must outlive the reader */
	struct clickhouse *client;
	const char *database;
	const char *former, *labels, *image; /* a column, or an expression in its place */
	struct arena arena;

	/* These are set by reader_read_history(). */
	bool has_summary;
	struct map by_signature, by_key; /* of struct signature_history */
	struct lineage lineage;
	const char *group; /* an expression for the signature of a row's group */
};

/* Deinit it even on failure. */
int reader_init(struct fleet_reader *reader, const struct endpoint *endpoint, struct error *error);
void reader_deinit(struct fleet_reader *reader);

/* Only the first call asks. */
int reader_read_history(struct fleet_reader *reader, struct error *error);
/* NULL for one that came since then. */
struct signature_history *reader_history(const struct fleet_reader *reader, const char *signature);

/* The condition on the table of crashes, for the caller to free. */
int reader_where(struct fleet_reader *reader, const struct crash_filter *filter, char **where,
		 struct error *error);
int reader_doubts(struct fleet_reader *reader, uint64_t since, struct crash_doubts *doubts,
		  struct error *error);
