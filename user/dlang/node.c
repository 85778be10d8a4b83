/* Making nodes: conversions, the folding of constants, and the layout of values. */
#include "base/text.h"
#include "dlang/check/check.h"

#define MAX_MAPS 60 /* a program may use 64 */

void d_require_depth(struct d_compiler *c, int depth)
{
	if (depth > D_MAX_NESTING)
		d_fail(c, NULL, "LIMIT",
		       "an expression is more than %d operators deep; use variables for its parts",
		       D_MAX_NESTING);
}

struct d_node *d_node_new(struct d_compiler *c, struct d_node model)
{
	const struct d_node *const children[] = { model.left, model.right, model.otherwise };
	int below = 0;

	array_for_each(child, children)
		below = *child ? MAX(below, (*child)->height) : below;
	for (uint32_t i = 0; i < model.count; i++)
		below = MAX(below, model.arguments[i]->height);
	for (uint32_t i = 0; i < model.keys.count; i++)
		below = MAX(below, model.keys.items[i].node->height);
	model.height = below + 1;
	model.position = c->user_position;
	d_require_depth(c, model.height);
	d_spend(c, model.count + model.keys.count);
	return arena_copy(c->arena, &model, sizeof(model));
}

struct d_node *d_node_constant(struct d_compiler *c, struct d_type *type, uint64_t bits)
{
	return d_node_new(
		c, (struct d_node){ D_NODE_CONSTANT, type, .value = d_type_wrap(type, bits) });
}

struct d_node *d_node_string(struct d_compiler *c, const char *text)
{
	size_t length = strlen(text);
	uint32_t *offset = map_get(&c->script->literals, text, length);

	d_spend(c, length);
	if (!offset) {
		offset = D_NEW(c, uint32_t, 0);
		map_put(&c->script->literals, text, length, offset);
	}
	return d_node_new(c, (struct d_node){ D_NODE_STRING, c->types->string, .text = text });
}

struct d_node *d_node_cast(struct d_compiler *c, struct d_node *node, struct d_type *type)
{
	if (node->type == type)
		return node;
	if (node->kind == D_NODE_CONSTANT)
		return d_node_constant(c, type, node->value);
	return d_node_new(c, (struct d_node){ D_NODE_CAST, type, node });
}

struct d_node *d_node_sequence(struct d_compiler *c, struct d_node *const *nodes, uint32_t count)
{
	return d_node_new(c, (struct d_node){ D_NODE_SEQUENCE,
					      count ? nodes[count - 1]->type : c->types->void_type,
					      .arguments = arena_copy(c->arena, nodes,
								      count * sizeof(*nodes)),
					      .count = count });
}

static bool fold_comparison(enum d_operator op, bool is_signed, uint64_t a, uint64_t b)
{
	int order = is_signed ? COMPARE((int64_t)a, (int64_t)b) : COMPARE(a, b);
	const bool holds[] = {
		[D_OP_EQ] = order == 0, [D_OP_NE] = order != 0,	 [D_OP_LT] = (order < 0),
		[D_OP_LE] = order <= 0, [D_OP_GT] = (order > 0), [D_OP_GE] = order >= 0
	};

	return holds[op];
}

static uint64_t fold(enum d_operator op, bool is_signed, uint64_t a, uint64_t b)
{
	switch (op) {
	case D_OP_OR:
		return a || b;
	case D_OP_XOR:
		return !a != !b;
	case D_OP_AND:
		return a && b;
	case D_OP_BIT_OR:
		return a | b;
	case D_OP_BIT_XOR:
		return a ^ b;
	case D_OP_BIT_AND:
		return a & b;
	case D_OP_SHIFT_LEFT:
		return a << b % 64;
	case D_OP_SHIFT_RIGHT:
		return is_signed ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64;
	case D_OP_ADD:
		return a + b;
	case D_OP_SUBTRACT:
		return a - b;
	case D_OP_MULTIPLY:
		return a * b;
	case D_OP_DIVIDE: /* in 128 bits, since the CPU traps on the lowest number over -1 */
		return is_signed ? (uint64_t)((__int128)(int64_t)a / (int64_t)b) : a / b;
	case D_OP_REMAINDER:
		return is_signed ? (uint64_t)((__int128)(int64_t)a % (int64_t)b) : a % b;
	default:
		return fold_comparison(op, is_signed, a, b);
	}
}

struct d_node *d_node_binary(struct d_compiler *c, enum d_operator op, struct d_type *type,
			     struct d_node *left, struct d_node *right)
{
	uint64_t bits;

	if ((op == D_OP_DIVIDE || op == D_OP_REMAINDER) && d_is_null(right))
		d_fail(c, NULL, "DIV_ZERO", "expression contains division by zero");
	if (left->kind != D_NODE_CONSTANT || right->kind != D_NODE_CONSTANT)
		return d_node_new(c, (struct d_node){ D_NODE_BINARY, type, left, right, .op = op });
	bits = fold(op, left->type->is_signed, left->value, right->value);
	/* C leaves such an overflow undefined, and scripts count on 5 * 1000000000. */
	if (type->is_signed && d_type_wrap(type, bits) != (int64_t)bits)
		type = c->types->long_type;
	return d_node_constant(c, type, bits);
}

struct d_node *d_node_decay(struct d_compiler *c, struct d_node *node)
{
	if (node->type->kind != D_ARRAY)
		return node;
	return d_node_cast(c, node, d_type_pointer(c->types, node->type->target));
}

static bool points_alike(const struct d_type *a, const struct d_type *b)
{
	return (b->kind == D_POINTER || b->kind == D_ARRAY || b->kind == D_STRING) &&
	       (a->target->kind == D_VOID || b->target->kind == D_VOID ||
		d_types_compatible(a->target, b->target));
}

struct d_node *d_node_convert(struct d_compiler *c, struct d_node *node, struct d_type *type)
{
	bool converts;

	if (node->kind == D_NODE_TRANSLATED)
		return d_types_compatible(node->type, type) && d_is_record(type)
			       ? d_build_translated(c, node)
			       : NULL;
	if (type->kind == D_POINTER)
		converts = d_is_null(node) || points_alike(type, node->type);
	else if (type->kind == D_STRING)
		converts = d_is_null(node) || d_is_text(node->type);
	else if (type->kind == D_INTEGER)
		converts = node->type->kind == D_INTEGER;
	else
		converts = type->kind != D_VOID && type->kind != D_AGGREGATION &&
			   d_types_compatible(node->type, type) && type->count == node->type->count;
	if (!converts)
		return NULL;
	return type->kind >= D_STACK ? node : d_node_cast(c, node, type);
}

const char *d_node_type_name(struct d_compiler *c, const struct d_node *node)
{
	if (node->kind == D_NODE_TRANSLATED && node->type->kind == D_POINTER)
		return "pointer to translated data";
	return d_type_name(c->types, node->type);
}

uint32_t d_stored_size(const struct d_type *type)
{
	return d_align(type->size + (type->kind == D_STRING), sizeof(uint64_t));
}

struct d_values d_lay_out(struct d_compiler *c, struct d_node *const *nodes, uint32_t count,
			  uint32_t start)
{
	struct d_values values = { arena_alloc(c->arena, count * sizeof(struct d_value)), count,
				   start };

	for (uint32_t i = 0; i < count; i++) {
		struct d_type *type = nodes[i]->type;

		d_type_complete(c->types, type);
		if (type->size > D_MAX_OBJECT_SIZE || values.size > D_MAX_OBJECT_SIZE)
			d_fail(c, NULL, "LIMIT",
			       "a clause's record or a key may take at most %d bytes",
			       D_MAX_OBJECT_SIZE);
		values.items[i] =
			(struct d_value){ nodes[i], type, values.size, d_stored_size(type) };
		values.size += values.items[i].size;
	}
	return values;
}

uint32_t d_map_for(struct d_compiler *c, struct d_map shape)
{
	struct d_script *script = c->script;

	c->largest_value = MAX(c->largest_value, shape.value_size);
	vec_for_each(map, &script->maps) {
		if (map->kind == shape.kind && map->key_size == shape.key_size &&
		    map->value_size == shape.value_size) {
			map->declared_size = MAX(map->declared_size, shape.declared_size);
			return map - script->maps.items;
		}
	}
	if (script->maps.count == MAX_MAPS)
		d_fail(c, NULL, "LIMIT",
		       "the script's arrays and aggregations have more than %d sizes of entry",
		       MAX_MAPS - D_MAP_VARIABLES);
	vec_push(&script->maps, shape);
	return script->maps.count - 1;
}
