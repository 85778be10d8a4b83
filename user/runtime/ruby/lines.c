/*
 * A body has an entry, with a line, for some of the words of its instructions. A word's entry is
 * the last at or before it, and a table gives its rank: how many entries there are up to the word.
 * The first words have their ranks there, packed. For the rest there are blocks, each with the rank
 * at its start, packed ranks for each 64 words within it, and a bit for each word with an entry.
 */
#include "runtime/ruby/ruby.h"

#define DIRECT_WORDS 54
#define DIRECT_RANK_BITS 7
#define DIRECT_RANKS_PER_NUMBER 9
#define BLOCK_SHIFT 9
#define GROUP_SHIFT 6
#define GROUP_WORDS (1 << GROUP_SHIFT)
#define GROUPS_PER_BLOCK 8
#define GROUP_RANK_BITS 9
#define DIRECT_SIZE (DIRECT_WORDS / DIRECT_RANKS_PER_NUMBER * sizeof(uint64_t))

/* No header has this. It has been the same since Ruby 2.6. */
struct rank_block {
	uint32_t rank;
	uint64_t group_ranks, bits[GROUPS_PER_BLOCK];
};

/* Sets RUBY_INDEX to the rank at the start of RUBY_POSITION's group, which it makes relative to it.
 */
static void plan_group(struct plan *plan, int done)
{
	plan_add(plan, RUBY_POSITION, RUBY_POSITION, -DIRECT_WORDS);
	plan_shift_right(plan, RUBY_SIZE, RUBY_POSITION, BLOCK_SHIFT);
	plan_element(plan, RUBY_OBJECT, RUBY_OBJECT, RUBY_SIZE, sizeof(struct rank_block),
		     DIRECT_SIZE);
	plan_keep(plan, RUBY_OBJECT, 0, sizeof(struct rank_block));
	plan_load_sized(plan, RUBY_INDEX, RUBY_OBJECT, offsetof(struct rank_block, rank),
			sizeof(uint32_t));
	plan_shift_right(plan, RUBY_SIZE, RUBY_POSITION, GROUP_SHIFT);
	plan_and(plan, RUBY_SIZE, RUBY_SIZE, GROUPS_PER_BLOCK - 1);
	plan_and(plan, RUBY_POSITION, RUBY_POSITION, GROUP_WORDS - 1);
	plan_if_zero(plan, RUBY_SIZE, done);
	plan_multiply(plan, RUBY_SIZE, RUBY_SIZE, GROUP_RANK_BITS);
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, offsetof(struct rank_block, group_ranks));
	plan_compute(plan, RUBY_OBJECT, RUBY_OBJECT, FT_PLAN_SHIFT_RIGHT, RUBY_SIZE,
		     -GROUP_RANK_BITS);
	plan_and(plan, RUBY_OBJECT, RUBY_OBJECT, (1 << GROUP_RANK_BITS) - 1);
	plan_compute(plan, RUBY_INDEX, RUBY_INDEX, FT_PLAN_ADD, RUBY_OBJECT, 0);
}

/* Counting bits would take many steps, so this keeps each entry that the count might lead to. */
void ruby_plan_line(const struct ruby_offsets *at, struct plan *plan)
{
	int direct = plan_new_label(plan), entries = plan_new_label(plan);

	plan_load(plan, RUBY_OBJECT, RUBY_BODY, at->body_ranks);
	plan_if(plan, RUBY_POSITION, FT_PLAN_IF_BELOW, FT_PLAN_ZERO, DIRECT_WORDS, direct);
	plan_group(plan, entries);
	plan_go_to(plan, entries);
	plan_label(plan, direct);
	plan_keep(plan, RUBY_OBJECT, 0, DIRECT_SIZE);
	plan_add(plan, RUBY_INDEX, FT_PLAN_ZERO, 1);
	plan_label(plan, entries);
	plan_load(plan, RUBY_OBJECT, RUBY_BODY, at->body_entries);
	plan_element(plan, RUBY_OBJECT, RUBY_OBJECT, RUBY_INDEX, at->entry_size, -at->entry_size);
	plan_multiply(plan, RUBY_SIZE, RUBY_POSITION, at->entry_size);
	plan_keep_counted(plan, RUBY_OBJECT, RUBY_SIZE, 2 * at->entry_size,
			  (GROUP_WORDS + 1) * at->entry_size);
}

static uint64_t unpack(uint64_t number, uint64_t index, unsigned int bits)
{
	return number >> index * bits & ((1U << bits) - 1);
}

static uint64_t read_rank(struct reader *reader, uint64_t table, uint64_t position)
{
	struct rank_block block;
	uint64_t group;

	if (position < DIRECT_WORDS)
		return unpack(read_word(reader, table + position / DIRECT_RANKS_PER_NUMBER *
								sizeof(uint64_t)),
			      position % DIRECT_RANKS_PER_NUMBER, DIRECT_RANK_BITS);
	position -= DIRECT_WORDS;
	group = position / GROUP_WORDS % GROUPS_PER_BLOCK;
	read_bytes(reader, table + DIRECT_SIZE + (position >> BLOCK_SHIFT) * sizeof(block), &block,
		   sizeof(block));
	return block.rank + (group ? unpack(block.group_ranks, group - 1, GROUP_RANK_BITS) : 0) +
	       __builtin_popcountll(block.bits[group]
				    << (GROUP_WORDS - 1 - position % GROUP_WORDS));
}

uint32_t ruby_read_line(const struct ruby_offsets *at, struct reader *reader, uint64_t body,
			uint64_t position)
{
	uint64_t count = read_number(reader, body + at->body_entry_count, sizeof(uint32_t));
	uint64_t entries = read_word(reader, body + at->body_entries);
	uint64_t table = read_word(reader, body + at->body_ranks);
	uint64_t index = count > 1 ? read_rank(reader, table, position) - 1 : 0;
	int32_t line = 0;

	if (index < count)
		read_bytes(reader, entries + index * at->entry_size + at->entry_line, &line,
			   sizeof(line));
	reader->failed = false;
	return MAX(line, 0);
}
