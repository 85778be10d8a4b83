/*
 * Questions about many crashes, and their answers. A host's store and the fleet are both sources,
 * and answer alike. What is not known, or not asked for, is NULL or 0.
 */
#pragma once

#include "base/error.h"
#include "model/lineage.h"
#include "model/report.h"

#define TREND_BUCKETS 48

struct crash_filter {
	uint64_t since, until;	/* from the first, up to but not including the second */
	const char *exe;	/* a path, its last component, or the process's name */
	const char *exe_target; /* the file that exe leads to on this host, which matches too */
	const char *unit, *host, *kind, *pod;
	const char *signature, *container, *id; /* prefixes */
	const char *const *not_kinds;
	const struct crash_label *labels; /* a crash must have them all */
	size_t not_kind_count, label_count;
	bool only_new; /* only groups with no crash before `since`, whatever the other filters */
	bool samples_only;

	/* Only those that come after this one, in the order that they are listed. */
	uint64_t after_time;
	const char *after_id;
};

/* Whether every crash matches it. */
bool crash_filter_is_empty(const struct crash_filter *filter);

/* A crash with all that it points to. It is empty when zeroed, and must not be moved. */
struct stored_crash {
	struct snapshot snapshot;
	struct report report;
	struct crash_meta meta;
};

void stored_crash_deinit(struct stored_crash *crash);
/* Makes a zeroed crash one whose report could not be read, and says so. The caller labels it. */
void stored_crash_blank(struct stored_crash *crash, const char *kind);

/* Where a row's text goes, in the order that the sources select it. */
#define STORED_CRASH_LABELS(crash)                                                           \
	{                                                                                    \
		&(crash)->snapshot.id, &(crash)->report.signature, &(crash)->snapshot.host,  \
			&(crash)->snapshot.exe, &(crash)->meta.boot, &(crash)->meta.unit,    \
			&(crash)->meta.container, &(crash)->meta.pod, &(crash)->meta.module, \
			&(crash)->meta.build_id                                              \
	}
/* Call this once those are set. */
void stored_crash_finish(struct stored_crash *crash);

#define GROUP_MEMBER_LABELS(member)                                                               \
	{                                                                                         \
		&(member)->id, &(member)->host, &(member)->kind, &(member)->exe, &(member)->unit, \
			&(member)->function, &(member)->module, &(member)->build_id               \
	}

struct group_member {
	uint64_t time;
	const char *id, *host, *kind, *exe, *unit, *function, *module, *build_id;
};

/* A build or an image, with the first and the last of a group's crashes in it. */
struct sighting {
	const char *name;
	uint64_t first, last;
};

typedef VEC(struct sighting) sighting_vec;

/* The crashes that match a filter, and have one signature or one that it is heir to. */
struct crash_group {
	const char *signature;
	uint64_t count, hosts, first, last;
	struct group_member newest;
	struct group_member earliest; /* of all with the signature, whatever the filter */
	sighting_vec builds, images;  /* the most recently seen first */
	uint64_t trend[TREND_BUCKETS];
};

/* Notes crashes in a build and an image, either of which may be NULL. Names are not copied. */
void crash_group_saw(struct crash_group *group, const char *build_id, const char *image,
		     uint64_t first, uint64_t last);
/* Call it after the last of those. */
void crash_group_finish(struct crash_group *group);

#define GAP_OPEN UINT64_MAX

/* A period whose crashes a store lacks, in whole or in part. */
struct crash_gap {
	enum {
		GAP_EVICTED,
		GAP_REMOVED,
		GAP_DOWN,
		GAP_PINNED, /* down, with hooks that went on; count is what they had no room for */
	} kind;
	uint64_t first, last; /* last is GAP_OPEN if it goes on */
	uint64_t count;
};

/* Empty when zeroed. */
struct crash_groups {
	struct arena arena;
	VEC(struct crash_group) groups;	  /* the most frequent first */
	uint64_t all_groups, all_crashes; /* with those that a limit left out */
	uint64_t trend_start, trend_step; /* the first bucket's start, and each one's length */
	uint64_t trend[TREND_BUCKETS];	  /* of all that match */
	VEC(struct crash_gap) gaps;	  /* in the filter's times, oldest first */
};

void crash_groups_deinit(struct crash_groups *groups);
/* Adds to the whole trend, and to a group's if that is among those that were kept. */
void crash_groups_count(struct crash_groups *groups, const char *signature, uint64_t bucket,
			uint64_t count);

/* Why a group that seems new may not be. Empty when zeroed. */
struct crash_doubts {
	struct arena arena;
	bool no_past;	    /* the source knows of no crash before `since` */
	uint64_t forgotten; /* earlier crashes that a store has lost, with their signatures */
	string_vec splits;  /* new signatures that share a former one, which is not new */
};

void crash_doubts_deinit(struct crash_doubts *doubts);

/* The crash lasts only for the call, which returns 0 or -errno. */
typedef int crash_visitor(void *context, struct stored_crash *crash, struct error *error);

struct crash_source {
	const char *name;
	int (*top)(struct crash_source *source, const struct crash_filter *filter, size_t limit,
		   struct crash_groups *groups, struct error *error);
	/* Fills in the trends of those groups, whose start and step are set. */
	int (*trends)(struct crash_source *source, const struct crash_filter *filter,
		      struct crash_groups *groups, struct error *error);
	/* The newest first, and by id among equals. Visits up to limit, and returns how many. */
	int (*list)(struct crash_source *source, const struct crash_filter *filter, int limit,
		    crash_visitor *visit, void *context, struct error *error);
	/* For a filter with only_new. */
	int (*doubts)(struct crash_source *source, const struct crash_filter *filter,
		      struct crash_doubts *doubts, struct error *error);
	void (*close)(struct crash_source *source);
};

/*
 * As list(), for any number, a page at a time. A visitor that waits holds up the store's writer, so
 * output belongs in end_page, which may be NULL.
 */
int crash_source_pages(struct crash_source *source, const struct crash_filter *filter, size_t limit,
		       crash_visitor *visit, int (*end_page)(void *context, struct error *error),
		       void *context, struct error *error);

/* Chooses round buckets that cover the groups and the filter's times, and fills them in. */
int crash_source_trends(struct crash_source *source, const struct crash_filter *filter,
			struct crash_groups *groups, struct error *error);

/* How a source writes its conditions. Both have the same columns, but for their times. */
struct sql_dialect {
	const char *time_column;
	const char *prefix_test, *suffix_test; /* with a $ for the column, and a ? for the text */
	void (*quote)(struct strbuf *sql, const char *text);
	const char *comm_test; /* of the process's name, or NULL if that would be too slow */
	const char *labels;    /* where the other labels are, for label_test */
	void (*label_test)(struct strbuf *sql, const char *labels, const struct crash_label *label);
};

/*
 * The filter as an expression, for the caller to free. Only a signature needs the lineage. It
 * leaves out only_new, which each source adds in its own way.
 */
char *crash_filter_to_sql(const struct crash_filter *filter, const struct sql_dialect *dialect,
			  const struct lineage *lineage);

/* The text as valid UTF-8, each invalid byte replaced as in JSON. NULL gives NULL. */
const char *label_text(const char *text, struct arena *arena);
