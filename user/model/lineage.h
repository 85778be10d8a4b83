/*
 * How the signatures of an earlier method relate to today's. Each new crash says what the earlier
 * method gives for it, which makes its own signature a successor of that one.
 *
 * An old group with one successor was one bug: that successor is its heir, and the two are one
 * group. An old group with several was a mix of bugs, and stays apart. No stored crash is changed.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

struct succession {
	const char *former, *signature;
	bool is_heir;
};

/* Empty when zeroed. */
struct lineage {
	struct arena arena;
	VEC(struct succession) successions;
	struct map stored; /* the signatures that some crash has */
	bool finished;
};

void lineage_deinit(struct lineage *lineage);
/* Notes that a crash has the signature. `former` may be NULL. Each pair comes once. */
void lineage_add(struct lineage *lineage, const char *signature, const char *former);
/* Call it after the last, to find the heirs. */
void lineage_finish(struct lineage *lineage);

/* What a search for a prefix also finds: the successors of each match, and what it is heir to. */
void lineage_related(const struct lineage *lineage, const char *prefix, string_vec *signatures);

/* A prefix with no version is of the digits, in any version. */
bool signature_has_prefix(const char *signature, const char *prefix);
#define SIGNATURE_VERSIONS   \
	{                    \
		"v1-", "v2-" \
	}

/* A query to the fleet has room for a list of this many. */
#define MAX_LISTED_SIGNATURES 2000
