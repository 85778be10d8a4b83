#include "diagnose/recursion.h"

#include "base/map.h"

#define FEWEST_ROUNDS 3
/* A function that comes this much less often than another is not part of the same cycle. */
#define RAREST_MEMBER 8

struct tally {
	const struct frame *first;
	size_t count;
};

static struct tally *tally_of(struct map *tallies, const void *key, size_t size,
			      struct arena *arena)
{
	struct tally *tally = map_get(tallies, key, size);

	if (!tally) {
		tally = arena_alloc(arena, sizeof(*tally));
		map_put(tallies, key, size, tally);
	}
	return tally;
}

/* The bytes in the frames whose return addresses recur. */
static uint64_t repeated_bytes(const struct stack_frame *frames, size_t count)
{
	AUTO_ARENA arena = {};
	AUTO_MAP tallies = {};
	uint64_t bytes = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i + 1 < count; i++) {
			uint64_t pc = frame_pc(&frames[i]);
			struct tally *tally = tally_of(&tallies, KEY(pc), &arena);

			if (!pass)
				tally->count++;
			else if (tally->count > 1)
				bytes += frame_sp(&frames[i + 1]) - frame_sp(&frames[i]);
		}
	}
	return bytes;
}

/* A script's function says more than its interpreter's, and a name more than an offset. */
static int worth(const struct frame *frame)
{
	return (frame->function ? 4 : 0) + (frame_is_runtime(frame) ? 0 : 2) +
	       (frame->function && frame->language != LANGUAGE_NATIVE ? 8 : 0);
}

static int by_worth(const void *a, const void *b)
{
	const struct tally *left = a, *right = b;

	/* Where the stack happened to end changes a count by one, which must not change the order.
	 */
	if (worth(left->first) != worth(right->first))
		return COMPARE(worth(right->first), worth(left->first));
	if (left->count > right->count + 1 || right->count > left->count + 1)
		return COMPARE(right->count, left->count);
	return strcmp(left->first->function ?: "", right->first->function ?: "")
		       ?: COMPARE(left->first->address, right->first->address);
}

bool recursion_find(const struct scene *s, size_t count, struct recursion *recursion)
{
	AUTO_VEC VEC(struct tally) members = {};
	size_t most = 0;
	AUTO_ARENA arena = {};
	AUTO_MAP tallies = {};

	vec_for_each(frame, &s->report->backtrace.frames) {
		struct tally *tally = frame->function
					      ? tally_of(&tallies, frame->function,
							 strlen(frame->function), &arena)
					      : tally_of(&tallies, KEY(frame->address), &arena);

		tally->first = tally->first ?: frame;
		tally->count += !frame->signal_frame;
		most = MAX(most, tally->count);
	}
	map_for_each(entry, &tallies) {
		const struct tally *tally = entry->value;

		if (tally->count >= MAX(FEWEST_ROUNDS, most / RAREST_MEMBER))
			vec_push(&members, *tally);
	}
	if (!members.count)
		return false;
	vec_sort(&members, by_worth);
	*recursion = (struct recursion){ .rounds = members.items->count,
					 .bytes = repeated_bytes(s->stack->frames.items, count) };
	vec_for_each(member, &members)
		if (recursion->member_count < MAX_CYCLE_NAMES &&
		    worth(member->first) == worth(members.items->first))
			recursion->members[recursion->member_count++] = member->first;
	return true;
}
