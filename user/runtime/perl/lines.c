/*
 * A statement has a line, and its next sibling is the tree of its operations. In a block of one
 * statement, as in `if (...) { f() }`, Perl turns that statement into a null operation, which never
 * becomes the current one. So, like caller(), this searches the tree for the frame's operation, and
 * takes the last such statement before it. The last of a row of siblings points to their parent.
 */
#include "runtime/perl/perl.h"

/* Past these, the line is that of the statement around them. */
#define MAX_SEARCHED_OPERATIONS 512

void perl_plan_line(const struct perl_offsets *at, struct plan *plan)
{
	int each = plan_new_label(plan), other = plan_new_label(plan), leave = plan_new_label(plan);
	int done = plan_new_label(plan);

	plan_keep(plan, PERL_STATEMENT, 0, at->op_first);
	plan_load_sized(plan, PERL_NUMBER, PERL_STATEMENT, at->statement_line, sizeof(uint32_t));
	plan_mark(plan, PERL_NUMBER);
	plan_if(plan, PERL_RETURN, FT_PLAN_IF_EQUAL, PERL_RUNNING, 0, done);
	plan_load(plan, PERL_ROOT, PERL_STATEMENT, at->op_sibling);
	plan_add(plan, PERL_OPERATION, PERL_ROOT, 0);
	plan_add(plan, PERL_OPERATIONS_LEFT, FT_PLAN_ZERO, MAX_SEARCHED_OPERATIONS);

	plan_label(plan, each);
	plan_if_zero(plan, PERL_OPERATION, done);
	plan_if_zero(plan, PERL_OPERATIONS_LEFT, done);
	plan_add(plan, PERL_OPERATIONS_LEFT, PERL_OPERATIONS_LEFT, -1);
	plan_if(plan, PERL_OPERATION, FT_PLAN_IF_EQUAL, PERL_RUNNING, 0, done);
	plan_load(plan, PERL_OBJECT, PERL_OPERATION, at->op_next);
	plan_load(plan, PERL_BODY, PERL_OPERATION, at->op_bits);
	plan_if_zero(plan, PERL_RETURN, other);
	plan_if(plan, PERL_OBJECT, FT_PLAN_IF_UNEQUAL, PERL_RETURN, 0, other);
	plan_and(plan, PERL_NUMBER, PERL_BODY, at->op_type_mask);
	plan_if(plan, PERL_NUMBER, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, at->type_scope, done);
	plan_label(plan, other);
	plan_if_none_of(plan, PERL_BODY, at->op_has_children << 8 * (at->op_flags - at->op_bits),
			leave);
	plan_load(plan, PERL_OPERATION, PERL_OPERATION, at->op_first);
	plan_go_to(plan, each);

	plan_label(plan, leave);
	plan_if(plan, PERL_OPERATION, FT_PLAN_IF_EQUAL, PERL_ROOT, 0, done);
	plan_peek(plan, PERL_BODY, PERL_OPERATION, at->op_bits);
	plan_peek(plan, PERL_OPERATION, PERL_OPERATION, at->op_sibling);
	plan_if_zero(plan, PERL_OPERATION, done);
	plan_if_none_of(plan, PERL_BODY, at->op_has_sibling, leave);
	plan_go_to(plan, each);

	/* How far the search went tells the branches of one statement apart. */
	plan_label(plan, done);
	plan_mark(plan, PERL_OPERATIONS_LEFT);
}

struct search {
	const struct perl_offsets *at;
	struct reader *reader;
	struct perl_place place;
	size_t operations_left;
};

static int64_t bits_of(const struct search *search, uint64_t operation)
{
	return (int64_t)read_number(search->reader, operation + search->at->op_bits,
				    sizeof(uint16_t));
}

static uint64_t sibling_of(const struct search *search, uint64_t operation)
{
	return bits_of(search, operation) & search->at->op_has_sibling
		       ? read_word(search->reader, operation + search->at->op_sibling)
		       : 0;
}

/* The statement of the place, if that is in this tree; or 0. */
static uint64_t find_statement(struct search *search, uint64_t statement, uint64_t tree)
{
	const struct perl_offsets *at = search->at;
	struct reader *reader = search->reader;
	uint64_t found = 0;

	if (!tree || !search->operations_left)
		return 0;
	search->operations_left--;
	if (tree == search->place.running ||
	    (search->place.return_to &&
	     read_word(reader, tree + at->op_next) == search->place.return_to &&
	     (bits_of(search, tree) & at->op_type_mask) != at->type_scope))
		return statement;
	if (!(read_number(reader, tree + at->op_flags, 1) & at->op_has_children))
		return 0;
	for (uint64_t child = read_word(reader, tree + at->op_first);
	     child && search->operations_left; child = sibling_of(search, child)) {
		if (child != search->place.running &&
		    (bits_of(search, child) & at->op_type_mask) == at->type_null &&
		    read_word(reader, child + at->op_former_type) == (uint64_t)at->type_statement)
			statement = child;
		if ((found = find_statement(search, statement, child)))
			break;
	}
	return found;
}

uint32_t perl_read_line(const struct perl_offsets *at, struct reader *reader,
			struct perl_place place)
{
	struct search search = { .at = at,
				 .reader = reader,
				 .place = place,
				 .operations_left = MAX_SEARCHED_OPERATIONS };
	uint64_t found = 0;
	uint32_t line;

	if (place.running || place.return_to)
		found = find_statement(&search, place.statement,
				       sibling_of(&search, place.statement));
	reader->failed = false;
	line = read_number(reader, (found ?: place.statement) + at->statement_line, sizeof(line));
	reader->failed = false;
	return line;
}
