/* C's operators, with its promotions; and the comparison of strings. */
#include "base/text.h"
#include "dlang/check/check.h"

static bool is_integer(const struct d_node *node)
{
	return node->type->kind == D_INTEGER;
}

static bool is_pointer(const struct d_node *node)
{
	return node->type->kind == D_POINTER && node->kind != D_NODE_TRANSLATED;
}

static struct d_type *promoted(struct d_compiler *c, const struct d_node *node)
{
	struct d_type *type = node->type;

	if (type->size < 4 || (node->member.bit_size && node->member.bit_size < 32))
		return c->types->int_type;
	if (type->size == 4)
		return type->is_signed ? c->types->int_type : c->types->uint_type;
	return type->is_signed ? c->types->long_type : c->types->ulong_type;
}

static struct d_type *common_type(struct d_compiler *c, const struct d_node *left,
				  const struct d_node *right)
{
	struct d_type *a = promoted(c, left), *b = promoted(c, right);

	return a->size != b->size ? (a->size > b->size ? a : b) : a->is_signed ? b : a;
}

static _Noreturn void fail_operands(struct d_compiler *c, const char *spelling,
				    const struct d_node *left, const struct d_node *right)
{
	d_fail(c, NULL, "OP_INCOMPAT", "operands have incompatible types: \"%s\" %s \"%s\"",
	       d_node_type_name(c, left), spelling, d_node_type_name(c, right));
}

static struct d_node *compare_as(struct d_compiler *c, enum d_operator op, struct d_type *type,
				 struct d_node *left, struct d_node *right)
{
	return d_node_binary(c, op, c->types->int_type, d_node_cast(c, left, type),
			     d_node_cast(c, right, type));
}

/* A search that finds the end of its string has found something. */
static bool is_search(const struct d_syntax *syntax)
{
	return syntax->kind == D_SYNTAX_CALL && matches_any(syntax->text, "strchr strrchr strstr");
}

static struct d_node *compare(struct d_compiler *c, const struct d_syntax *syntax,
			      struct d_node *left, struct d_node *right)
{
	bool has_string = left->type->kind == D_STRING || right->type->kind == D_STRING;

	if (has_string && !is_search(syntax->left) && !is_search(syntax->right)) {
		left = d_is_null(left) ? d_node_string(c, "") : left;
		right = d_is_null(right) ? d_node_string(c, "") : right;
	}
	if (has_string && d_is_text(left->type) && d_is_text(right->type))
		return compare_as(c, syntax->op, c->types->int_type,
				  d_call(c, "$compare", (struct d_node *[]){ left, right }, 2),
				  d_node_constant(c, c->types->int_type, 0));
	if (is_integer(left) && is_integer(right))
		return compare_as(c, syntax->op, common_type(c, left, right), left, right);
	if (has_string ? !d_is_null(left) && !d_is_null(right)
		       : !d_has_scalar(left) || !d_has_scalar(right))
		fail_operands(c, syntax->text, left, right);
	return compare_as(c, syntax->op, c->types->ulong_type, left, right);
}

static uint32_t target_size(struct d_compiler *c, const struct d_node *pointer)
{
	return d_type_complete(c->types, pointer->type->target) ? pointer->type->target->size : 0;
}

struct d_node *d_pointer_add(struct d_compiler *c, enum d_operator op, struct d_node *pointer,
			     struct d_node *count)
{
	struct d_type *type = c->types->ulong_type;
	uint32_t size = target_size(c, pointer);

	count = d_node_cast(c, count, type);
	if (size != 1)
		count = d_node_binary(c, D_OP_MULTIPLY, type, count,
				      d_node_constant(c, type, size));
	return d_node_binary(c, op, pointer->type, pointer, count);
}

static struct d_node *add_with_pointer(struct d_compiler *c, const struct d_syntax *syntax,
				       struct d_node *left, struct d_node *right)
{
	struct d_type *type = c->types->long_type;
	bool swap = syntax->op == D_OP_ADD && is_integer(left);
	struct d_node *pointer = swap ? right : left, *other = swap ? left : right;

	if (!(is_pointer(pointer) || pointer->type->kind == D_STRING) || !target_size(c, pointer))
		fail_operands(c, syntax->text, left, right);
	if (is_integer(other))
		return d_pointer_add(c, syntax->op, pointer, other);
	if (syntax->op == D_OP_ADD || !d_types_compatible(left->type, right->type))
		fail_operands(c, syntax->text, left, right);
	return d_node_binary(c, D_OP_DIVIDE, type,
			     d_node_binary(c, D_OP_SUBTRACT, type, d_node_cast(c, left, type),
					   d_node_cast(c, right, type)),
			     d_node_constant(c, type, target_size(c, left)));
}

static struct d_node *apply(struct d_compiler *c, const struct d_syntax *syntax,
			    struct d_node *left, struct d_node *right)
{
	enum d_operator op = syntax->op;
	struct d_type *type;

	if (op <= D_OP_AND && !(d_has_scalar(left) && d_has_scalar(right)))
		d_fail(c, NULL, "OP_SCALAR", "operator %s requires operands of scalar type",
		       syntax->text);
	if (op <= D_OP_AND)
		return d_node_binary(c, op, c->types->int_type, left, right);
	left = d_node_decay(c, left);
	right = d_node_decay(c, right);
	if (d_is_comparison(op))
		return compare(c, syntax, left, right);
	if (!is_integer(left) || !is_integer(right)) {
		if (op == D_OP_ADD || op == D_OP_SUBTRACT)
			return add_with_pointer(c, syntax, left, right);
		d_fail(c, NULL, "OP_INT", "operator %s requires operands of integral type",
		       syntax->text);
	}
	if (op == D_OP_SHIFT_LEFT || op == D_OP_SHIFT_RIGHT) {
		type = promoted(c, left);
		return d_node_binary(c, op, type, d_node_cast(c, left, type), right);
	}
	type = common_type(c, left, right);
	return d_node_binary(c, op, type, d_node_cast(c, left, type), d_node_cast(c, right, type));
}

/* Scripts leave out their own tracer, and so the writes of their own output, by this test. */
static bool tests_for_tracer(const struct d_syntax *name, const struct d_syntax *text)
{
	return name->kind == D_SYNTAX_NAME && name->scope == D_GLOBAL &&
	       streq(name->text, "execname") && text->kind == D_SYNTAX_STRING &&
	       streq(text->text, "dtrace") && !name->position.source->library;
}

struct d_node *d_check_binary(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *left;

	if ((syntax->op == D_OP_EQ || syntax->op == D_OP_NE) &&
	    (tests_for_tracer(syntax->left, syntax->right) ||
	     tests_for_tracer(syntax->right, syntax->left))) {
		d_script_note_mapping(c->script, "the execname \"dtrace\" is also this tracer's");
		return d_check_text(c, syntax->op == D_OP_EQ ? "$is_dtrace" : "!$is_dtrace");
	}
	left = d_check_value(c, syntax->left);
	return apply(c, syntax, left, d_check_value(c, syntax->right));
}

struct d_node *d_dereference(struct d_compiler *c, struct d_node *pointer)
{
	struct d_type *target = pointer->type->target;

	if (pointer->kind == D_NODE_TRANSLATED && target)
		return d_translate(c, pointer->left, target);
	pointer = d_node_decay(c, pointer);
	if (!target || (!is_pointer(pointer) && pointer->type->kind != D_STRING))
		d_fail(c, NULL, "DEREF_NONPTR", "cannot dereference non-pointer type %s",
		       d_node_type_name(c, pointer));
	if (target->kind == D_VOID || target->kind == D_FUNCTION || target->kind == D_TUPLE)
		d_fail(c, NULL, "DEREF_VOID", "cannot dereference pointer to %s; cast it first",
		       d_type_name(c->types, target));
	return d_node_new(c, (struct d_node){ D_NODE_DEREFERENCE, target, pointer });
}

static struct d_node *address_of(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *place;

	if (syntax->kind == D_SYNTAX_KERNEL_SYMBOL)
		return d_check_kernel_symbol(c, syntax, true);
	place = d_check(c, syntax);
	if (place->kind == D_NODE_VARIABLE || place->kind == D_NODE_AGGREGATION)
		d_fail(c, NULL, "ADDROF_VAR", "cannot take address of dynamic variable");
	if (!d_is_place(place))
		d_fail(c, NULL, "ADDROF_LVAL", "unacceptable operand for unary & operator");
	if (place->member.bit_size)
		d_fail(c, NULL, "ADDROF_BITFIELD", "cannot take address of bit-field");
	return d_node_new(
		c, (struct d_node){ D_NODE_ADDRESS, d_type_pointer(c->types, place->type), place });
}

struct d_node *d_check_unary(struct d_compiler *c, const struct d_syntax *syntax)
{
	char sign = *syntax->text;
	struct d_node *operand;
	struct d_type *type;

	if (sign == '&')
		return address_of(c, syntax->left);
	if (sign == '!') {
		operand = d_check_condition(c, syntax->left, "OP_SCALAR", "the operand of !");
		return d_node_binary(c, D_OP_EQ, c->types->int_type, operand,
				     d_node_constant(c, operand->type, 0));
	}
	operand = d_check_value(c, syntax->left);
	if (sign == '*')
		return d_dereference(c, operand);
	if (!is_integer(operand))
		d_fail(c, NULL, sign == '~' ? "OP_INT" : "OP_ARITH",
		       "operator %c requires an operand of integral type", sign);
	type = promoted(c, operand);
	return d_node_binary(c,
			     sign == '~'   ? D_OP_BIT_XOR
			     : sign == '-' ? D_OP_SUBTRACT
					   : D_OP_ADD,
			     type, d_node_constant(c, type, sign == '~' ? UINT64_MAX : 0),
			     d_node_cast(c, operand, type));
}

static struct d_type *branch_type(struct d_compiler *c, struct d_node *a, struct d_node *b)
{
	if (is_integer(a) && is_integer(b))
		return common_type(c, a, b);
	if (a->type->kind == D_STRING || b->type->kind == D_STRING)
		return c->types->string;
	return d_is_null(a) ? b->type : a->type;
}

static struct d_node *check_branch(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *node = d_node_decay(c, d_check_value(c, syntax));

	if (node->type->kind >= D_STACK)
		d_fail(c, NULL, "OP_ACT", "action cannot be used in a conditional context");
	return node;
}

struct d_node *d_check_conditional(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *condition =
		d_check_condition(c, syntax->left, "OP_SCALAR", "operator ?: expression");
	struct d_node *a, *b, *right, *otherwise;
	struct d_type *type;

	/* The library chooses this way between definitions, only one of which may be valid. */
	if (condition->kind == D_NODE_CONSTANT && syntax->position.source->library)
		return d_check(c, condition->value ? syntax->right : syntax->otherwise);
	a = check_branch(c, syntax->right);
	b = check_branch(c, syntax->otherwise);
	if (a->type->kind == D_VOID || b->type->kind == D_VOID)
		d_fail(c, NULL, "OP_ACT", "action cannot be used in a conditional context; use if");
	type = branch_type(c, a, b);
	right = d_node_convert(c, a, type);
	otherwise = d_node_convert(c, b, type);
	if (!right || !otherwise)
		fail_operands(c, ":", a, b);
	if (condition->kind == D_NODE_CONSTANT && a->kind == D_NODE_CONSTANT &&
	    b->kind == D_NODE_CONSTANT)
		return condition->value ? right : otherwise;
	return d_node_new(c,
			  (struct d_node){ D_NODE_CONDITIONAL, type, condition, right, otherwise });
}

static void require_writable(struct d_compiler *c, const struct d_syntax *syntax,
			     const struct d_node *place)
{
	const struct d_node *root = place;

	while (root->kind == D_NODE_MEMBER || root->kind == D_NODE_ELEMENT)
		root = root->left;
	if (root->read_only)
		d_fail(c, NULL, "OP_WRITE",
		       "operator %s can only be applied to a writable variable", syntax->text);
	if (!d_is_place(root))
		d_fail(c, NULL, "OP_LVAL", "operator %s requires modifiable lvalue as an operand",
		       syntax->text);
	if (place->type->kind == D_ARRAY)
		d_fail(c, NULL, "OP_ARRFUN",
		       "operator %s may not be applied to operand of type \"%s\"", syntax->text,
		       d_node_type_name(c, place));
	if (!d_type_complete(c->types, place->type))
		d_fail(c, NULL, "OP_INCOMPLETE", "%s has no definition", place->type->name);
	if (syntax->op && !d_has_scalar(place))
		d_fail(c, NULL, "OP_SCALAR", "operator %s requires operand of scalar type",
		       syntax->text);
}

static struct d_type *type_to_declare(struct d_compiler *c, const struct d_syntax *syntax,
				      struct d_node *value)
{
	if (syntax->op)
		return c->types->long_type;
	if (value->type->kind == D_VOID || value->type->kind >= D_STACK ||
	    value->kind == D_NODE_TRANSLATED)
		d_fail(c, NULL, "OP_DYN", "a variable cannot hold a value of type %s",
		       d_node_type_name(c, value));
	/* A string's bytes last only for its statement, so a pointer to them could not be kept. */
	if (d_is_text(value->type) &&
	    (value->type->kind == D_ARRAY ||
	     (value->kind == D_NODE_CAST && value->left->type->kind == D_STRING &&
	      value->left->kind != D_NODE_STRING && value->left->read_only)))
		return c->types->string;
	return d_node_decay(c, value)->type;
}

/* As in `x = 0` and `x = y = 0`, which say nothing of how large x will be. */
static bool is_plain_constant(const struct d_syntax *syntax, const struct d_node *value)
{
	if (syntax->kind == D_SYNTAX_ASSIGN && value->kind == D_NODE_ASSIGN && !syntax->op)
		return is_plain_constant(syntax->right, value->right);
	return syntax->kind != D_SYNTAX_CAST && value->kind == D_NODE_CONSTANT &&
	       is_integer(value) && value->type->size == sizeof(int);
}

/*
 * Solaris keeps 64 bits in any variable, and scripts count on that where they gave no thought to
 * the type, or keep a time in an int. Elsewhere a value is cut as in C.
 */
static bool needs_64_bits(const struct d_syntax *syntax, const struct d_name *variable,
			  const struct d_node *value)
{
	if (variable->from_library || variable->type->kind != D_INTEGER ||
	    variable->type->size != sizeof(int) || !is_integer(value) ||
	    value->type->size <= sizeof(int) ||
	    (value->kind == D_NODE_CONSTANT && value->value == (int32_t)value->value))
		return false;
	return variable->may_widen ||
	       (syntax->right->kind == D_SYNTAX_NAME && syntax->right->scope == D_GLOBAL &&
		matches_any(syntax->right->text, "timestamp vtimestamp walltimestamp"));
}

struct d_node *d_check_assignment(struct d_compiler *c, const struct d_syntax *syntax)
{
	const struct d_syntax *target = syntax->left;
	struct d_node *place, *value, *converted;

	while (target->kind == D_SYNTAX_INDEX)
		target = target->left;
	if (target->kind == D_SYNTAX_AGGREGATION)
		d_fail(c, NULL, "AGG_FUNC", "an aggregation is assigned by a statement of its own");
	value = d_check_value(c, syntax->right);
	if (d_is_undeclared(c, syntax->left))
		d_declare_by_assignment(c, syntax->left, type_to_declare(c, syntax, value),
					!syntax->op && is_plain_constant(syntax->right, value));
	place = d_check(c, syntax->left);
	require_writable(c, syntax, place);
	if (syntax->op) {
		struct d_node *old = d_node_new(c, (struct d_node){ D_NODE_OLD_VALUE, place->type,
								    .member = place->member });

		if (is_integer(place) && is_pointer(value))
			d_fail(c, NULL, "OP_VFPTR",
			       "operator %s cannot apply a pointer to an integer", syntax->text);
		if (is_integer(place) && value->type->kind == D_STRING)
			fail_operands(c, syntax->text, place, value);
		value = apply(c, syntax, old, value);
	}
	if (place->kind == D_NODE_VARIABLE && needs_64_bits(syntax, place->variable, value))
		d_note_wide_store(c, place->variable);
	/* Zero frees a dynamic variable of any type. */
	if (d_is_null(value) && place->kind == D_NODE_VARIABLE && d_is_dynamic(place->variable))
		converted = d_node_cast(c, value, place->type);
	else if (!(converted = d_node_convert(c, value, place->type)))
		fail_operands(c, syntax->text, place, value);
	return d_node_new(c, (struct d_node){ D_NODE_ASSIGN, place->type, place, converted,
					      .op = syntax->op, .postfix = syntax->postfix });
}
