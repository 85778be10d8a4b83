/*
 * A profile: how often each stack was seen. It is empty when zeroed, and points to places and
 * names that must outlive it.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "model/place.h"

/* One distinct stack. Marks stand where it is not whole. */
struct profile_stack {
	const char *thread;
	const struct place *places[]; /* innermost first */
};

struct profile {
	const char *target;
	unsigned int frequency;
	bool wall;		       /* it has waiting threads too */
	uint64_t start_time, duration; /* in ns; the first since 1970 */
	uint64_t samples, cut_short, guessed;
	uint64_t lost_samples, lost_mappings;

	struct map stacks; /* from a struct profile_stack to its count */
	string_vec notes;  /* beyond those that profile_notes() works out */
	struct arena arena;
};

/* What the key of an entry in `stacks` holds. */
struct counted_stack {
	const struct profile_stack *stack;
	size_t depth;
	uint64_t count;
};

void profile_deinit(struct profile *profile);

/* Equal names of threads have to be the same pointer. */
void profile_add(struct profile *profile, const char *thread, const struct named_stack *stack,
		 uint64_t samples);
struct counted_stack profile_stack_of(const struct map_entry *entry);

bool place_is_mark(const struct place *place);

/* Appends one sentence on what was sampled. */
void profile_summary(const struct profile *profile, struct strbuf *out);
/* Appends a sentence for each thing that is missing from it. They live in the arena. */
void profile_notes(const struct profile *profile, struct arena *arena, string_vec *notes);
