/* The bodies of structs, unions and enums. They are laid out as the C compiler would. */
#include <limits.h>

#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/parse/declarator.h"

#define MAX_MEMBERS 4096

struct layout_state {
	struct d_type *record;
	struct d_member *first, **tail;
	uint64_t bits, size;
};

static uint8_t parse_bit_size(struct d_parser *p, const struct d_declarator *declarator)
{
	const struct d_position *position = &declarator->position;
	const char *name = declarator->name ?: "(anon)";
	struct d_compiler *c = p->compiler;
	int64_t size;

	if (!d_check_constant(c, d_parse_conditional(p), &size) || size <= 0)
		d_fail(c, position, "DECL_BFCONST",
		       "positive integral constant expression expected as bit-field size");
	if (declarator->type->kind != D_INTEGER)
		d_fail(c, position, "DECL_BFTYPE", "invalid type for bit-field: %s", name);
	if (size > 8 * (int64_t)declarator->type->size)
		d_fail(c, position, "DECL_BFSIZE", "bit-field too big for type: %s", name);
	return size;
}

static void place(struct layout_state *state, struct d_member *member)
{
	uint64_t unit = 8ULL * member->type->align;
	uint64_t start = state->record->kind == D_UNION ? 0 : state->bits;

	if (!member->bit_size || start % unit + member->bit_size > unit)
		start = (start + unit - 1) / unit * unit;
	member->offset = start / unit * member->type->align;
	member->bit_offset = start % unit;
	state->bits = start + (member->bit_size ?: 8ULL * member->type->size);
	state->size = MAX(state->size, (state->bits + 7) / 8);
	state->record->align = MAX(state->record->align, member->type->align);
	state->record->depth = MAX(state->record->depth, member->type->depth + 1);
	state->record->member_count += 1 + (member->name ? 0 : member->type->member_count);
	*state->tail = member;
	state->tail = &member->next;
}

/* member: declarator [":" constant] */
static void parse_member(struct d_parser *p, const struct d_specifiers *specifiers,
			 struct layout_state *state)
{
	struct d_declarator declarator = d_parse_declarator(p, specifiers->type);
	struct d_compiler *c = p->compiler;
	struct d_member *member =
		D_NEW(c, struct d_member, .name = declarator.name, .type = declarator.type);

	d_require_object(c, &declarator, "member");
	if (declarator.type == specifiers->type)
		member->type_name = specifiers->type_name;
	if (d_accept(p, ":"))
		member->bit_size = parse_bit_size(p, &declarator);
	d_spend(c, state->record->member_count);
	for (const struct d_member *other = state->first; other; other = other->next)
		if (streq(other->name, member->name))
			d_fail(c, &declarator.position, "UNKNOWN",
			       "failed to define member '%s': Duplicate member name", member->name);
	place(state, member);
	if (state->size > INT32_MAX || state->record->member_count > MAX_MEMBERS)
		d_fail(c, &declarator.position, "LIMIT",
		       "%s is too big: it may have at most %d members and 2 GiB",
		       state->record->name, MAX_MEMBERS);
}

/* members: "{" {specifiers member {"," member} ";"} "}" */
void d_parse_members(struct d_parser *p, struct d_type *record)
{
	struct layout_state state = { record, NULL, &state.first };

	record->being_defined = true;
	d_expect(p, "{");
	while (!d_accept(p, "}")) {
		struct d_specifiers specifiers = d_parse_specifiers(p);

		if (specifiers.storage)
			d_fail(p->compiler, &specifiers.position, "DECL_BADCLASS",
			       "a member may not be %s", specifiers.storage);
		do
			parse_member(p, &specifiers, &state);
		while (d_accept(p, ","));
		d_expect(p, ";");
	}
	record->members = state.first;
	record->size = d_align(state.size, record->align);
	record->incomplete = record->being_defined = false;
}

/* enumerators: "{" name ["=" constant] {"," name ["=" constant]} [","] "}" */
void d_parse_enumerators(struct d_parser *p, struct d_type *type)
{
	struct d_compiler *c = p->compiler;
	struct d_member **tail = &type->members;
	int64_t value = 0;

	d_expect(p, "{");
	do {
		struct d_position position = p->lexer.token.position;
		const char *name = d_expect_identifier(p);
		const struct d_name *earlier = d_name_find(&c->names[D_GLOBAL], name);

		if (d_accept(p, "=") && !d_check_constant(c, d_parse_conditional(p), &value))
			d_fail(c, &position, "DECL_ENCONST",
			       "enumerator '%s' must be assigned to an integral constant "
			       "expression",
			       name);
		if (value < INT_MIN || value > INT_MAX)
			d_fail(c, &position, "DECL_ENOFLOW",
			       "enumerator '%s' value overflows INT_MAX (%d)", name, INT_MAX);
		if (earlier && earlier->type == type)
			d_fail(c, &position, "UNKNOWN",
			       "failed to define enumerator '%s': Duplicate name", name);
		d_declare(c, &(struct d_name){ D_NAME_ENUMERATOR, name, position, type,
					       .value = value });
		*tail = D_NEW(c, struct d_member, .name = name, .value = value++);
		tail = &(*tail)->next;
	} while (d_accept(p, ",") && !d_at(p, "}"));
	d_expect(p, "}");
}
