/* Each kind of expression, and the ways in to checking one. */
#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/parse/parser.h"

static struct d_node *check_integer(struct d_compiler *c, const struct d_syntax *syntax)
{
	return d_node_constant(c, syntax->type, syntax->value);
}

static struct d_node *check_string(struct d_compiler *c, const struct d_syntax *syntax)
{
	return d_node_string(c, syntax->text);
}

static struct d_node *check_symbol(struct d_compiler *c, const struct d_syntax *syntax)
{
	return d_check_kernel_symbol(c, syntax, false);
}

static struct d_node *check_comma(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *left = d_check_value(c, syntax->left);
	struct d_node *right = d_check_value(c, syntax->right);

	if (right->type->kind >= D_STACK)
		d_fail(c, &right->position, "OP_ACT", "a value of type %s cannot follow a comma",
		       d_node_type_name(c, right));
	return d_node_sequence(c, (struct d_node *[]){ left, right }, 2);
}

static bool is_address_or_number(const struct d_node *node)
{
	return d_has_scalar(node) || node->type->kind == D_ARRAY || node->type->kind == D_STRING;
}

static struct d_node *check_cast(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *operand = d_check_value(c, syntax->left);
	struct d_type *type = syntax->type;

	if (type->kind == D_VOID && operand->kind != D_NODE_TRANSLATED)
		return d_node_new(c, (struct d_node){ D_NODE_CAST, type, operand });
	if (d_is_record(type) && d_types_compatible(type, operand->type))
		return operand;
	if (!(d_is_scalar(type) || type->kind == D_STRING) || !is_address_or_number(operand))
		d_fail(c, NULL, "CAST_INVAL", "invalid cast expression: \"%s\" to \"%s\"",
		       d_node_type_name(c, operand), d_type_name(c->types, type));
	return d_node_cast(c, operand, type);
}

static struct d_node *check_sizeof(struct d_compiler *c, const struct d_syntax *syntax)
{
	const struct d_node *operand = syntax->left ? d_check(c, syntax->left) : NULL;
	struct d_type *type = operand ? operand->type : syntax->type;

	if (operand && operand->kind == D_NODE_STRING)
		return d_node_constant(c, c->types->ulong_type, strlen(operand->text) + 1);
	if (operand && operand->member.bit_size)
		d_fail(c, NULL, "SIZEOF_BITFIELD", "cannot apply sizeof to a bit-field");
	if (!d_type_complete(c->types, type) || !type->size)
		d_fail(c, NULL, "SIZEOF_TYPE", "cannot apply sizeof to an operand of unknown size");
	return d_node_constant(c, c->types->ulong_type, type->size);
}

/* Only the start of a copy can be in its string, so the rest need not fit or be readable. */
static void shorten_copy(struct d_compiler *c, struct d_node *copy)
{
	struct d_binding size = { NULL, "a", copy->arguments[1] };
	const char *text =
		arena_printf(c->arena, "$at_most[a, %lld]", (long long)c->options->strsize);

	copy->arguments[1] = d_check_with(c, d_parse_expression_text(c, text), &size);
}

static struct d_node *check_stringof(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *operand = d_check_value(c, syntax->left);

	if (!is_address_or_number(operand))
		d_fail(c, NULL, "STRINGOF_TYPE", "cannot apply stringof to a value of type %s",
		       d_node_type_name(c, operand));
	if (operand->kind == D_NODE_CALL && streq(operand->function->name, "copyin"))
		shorten_copy(c, operand);
	return d_node_cast(c, operand, c->types->string);
}

static struct d_node *check_xlate(struct d_compiler *c, const struct d_syntax *syntax)
{
	return d_translate(c, d_check_value(c, syntax->left), syntax->type);
}

static struct d_node *(*const checks[D_SYNTAX_KINDS])(struct d_compiler *c,
						      const struct d_syntax *syntax) = {
	[D_SYNTAX_INTEGER] = check_integer,
	[D_SYNTAX_STRING] = check_string,
	[D_SYNTAX_NAME] = d_check_name,
	[D_SYNTAX_KERNEL_SYMBOL] = check_symbol,
	[D_SYNTAX_AGGREGATION] = d_check_aggregation,
	[D_SYNTAX_CALL] = d_check_call,
	[D_SYNTAX_INDEX] = d_check_index,
	[D_SYNTAX_MEMBER] = d_check_member,
	[D_SYNTAX_UNARY] = d_check_unary,
	[D_SYNTAX_BINARY] = d_check_binary,
	[D_SYNTAX_ASSIGN] = d_check_assignment,
	[D_SYNTAX_CONDITIONAL] = d_check_conditional,
	[D_SYNTAX_COMMA] = check_comma,
	[D_SYNTAX_CAST] = check_cast,
	[D_SYNTAX_SIZEOF] = check_sizeof,
	[D_SYNTAX_OFFSETOF] = d_check_offsetof,
	[D_SYNTAX_STRINGOF] = check_stringof,
	[D_SYNTAX_XLATE] = check_xlate,
};

struct d_node *d_check(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_position outer = c->user_position;
	struct d_node *node;

	if (!syntax->position.source->library)
		c->user_position = syntax->position;
	d_require_depth(c, ++c->depth);
	d_spend(c, 0);
	node = checks[syntax->kind](c, syntax);
	c->depth--;
	c->user_position = outer;
	return node;
}

struct d_node *d_check_value(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *node = d_check(c, syntax);

	if (node->type->kind == D_FLOAT && node->type->size > sizeof(double))
		d_fail(c, &node->position, "OP_INCOMPAT",
		       "a long double cannot be used as a value");
	if (node->kind == D_NODE_TRANSLATED && d_is_record(node->type))
		return d_build_translated(c, node);
	return node;
}

struct d_node **d_check_list(struct d_compiler *c, const struct d_syntax *owner)
{
	/* There is room for the parameters that were left out. */
	struct d_node **nodes = arena_alloc(c->arena, (owner->count + 4) * sizeof(*nodes));
	size_t count = 0;

	for (const struct d_syntax *item = owner->list; item; item = item->next)
		nodes[count++] = d_check_value(c, item);
	return nodes;
}

struct d_node *d_check_with(struct d_compiler *c, const struct d_syntax *syntax,
			    const struct d_binding *bindings)
{
	const struct d_binding *outer = c->bindings;
	struct d_node *node;

	c->bindings = bindings;
	node = d_check(c, syntax);
	c->bindings = outer;
	return node;
}

struct d_node *d_check_text(struct d_compiler *c, const char *text)
{
	return d_check_with(c, d_parse_expression_text(c, text), NULL);
}

bool d_check_constant(struct d_compiler *c, const struct d_syntax *syntax, int64_t *value)
{
	const struct d_node *node = d_check(c, syntax);

	*value = node->value;
	return node->kind == D_NODE_CONSTANT && node->type->kind == D_INTEGER;
}

struct d_node *d_check_condition(struct d_compiler *c, const struct d_syntax *syntax,
				 const char *tag, const char *what)
{
	struct d_node *node = d_check_value(c, syntax);

	if (!d_has_scalar(node))
		d_fail(c, &syntax->position, tag, "%s must be of scalar type, not %s", what,
		       d_node_type_name(c, node));
	return node;
}
