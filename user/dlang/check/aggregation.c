/* Aggregations, and the functions that are assigned to them. */
#include <limits.h>

#include "base/text.h"
#include "dlang/check/check.h"

#define MAX_16_BITS 65535

struct aggregating {
	const char *name, *parameters;
	uint32_t weight_index; /* of the argument that says how much to add to a bucket */
	/* Reads the constant parameters, and returns the bucket. */
	struct d_node *(*bucket)(struct d_compiler *c, const struct d_syntax *call,
				 struct d_node **arguments, int64_t *parameters);
	const char *tag, *parameter_tags[4];
};

static int64_t constant(struct d_compiler *c, const struct d_syntax *call, struct d_node *node,
			const char *tag, const char *what, int64_t min, int64_t max)
{
	/* DTrace takes a step that is not positive for one of the wrong type. */
	if (node->kind != D_NODE_CONSTANT || node->type->kind != D_INTEGER ||
	    (streq(what, "step") && node->value <= 0))
		d_fail(c, &node->position, arena_printf(c->arena, "%sTYPE", tag),
		       "%s( )'s %s must be %s integer constant", call->text, what,
		       streq(what, "step") ? "a positive" : "an");
	if (node->value < min || node->value > max)
		d_fail(c, &node->position, arena_printf(c->arena, "%sVAL", tag),
		       "%s( )'s %s must be from %lld to %lld", call->text, what, (long long)min,
		       (long long)max);
	return node->value;
}

static struct d_node *call_bucket(struct d_compiler *c, const char *name, struct d_node *value,
				  int64_t a, int64_t b, int64_t d)
{
	struct d_type *type = c->types->long_type;

	return d_call(c, name,
		      (struct d_node *[]){ value, d_node_constant(c, type, a),
					   d_node_constant(c, type, b),
					   d_node_constant(c, type, d) },
		      4);
}

static struct d_node *power_bucket(struct d_compiler *c, const struct d_syntax *call,
				   struct d_node **arguments, int64_t *parameters)
{
	return d_call(c, "$quantize", arguments, 1);
}

static struct d_node *linear_bucket(struct d_compiler *c, const struct d_syntax *call,
				    struct d_node **arguments, int64_t *p)
{
	p[0] = constant(c, call, arguments[1], "LQUANT_BASE", "base", INT_MIN, INT_MAX);
	p[1] = constant(c, call, arguments[2], "LQUANT_LIM", "limit", INT_MIN, INT_MAX);
	if (p[0] >= p[1])
		d_fail(c, NULL, "LQUANT_MISMATCH",
		       "lquantize( )'s base must be less than its limit");
	p[2] = call->count > 3
		       ? constant(c, call, arguments[3], "LQUANT_STEP", "step", 1, MAX_16_BITS)
		       : 1;
	if (p[2] > p[1] - p[0])
		d_fail(c, NULL, "LQUANT_STEPLARGE", "lquantize( )'s step is larger than its range");
	if ((p[1] - p[0]) / p[2] > MAX_16_BITS)
		d_fail(c, NULL, "LQUANT_STEPSMALL",
		       "lquantize( )'s step is too small: it may have at most %d levels",
		       MAX_16_BITS);
	return call_bucket(c, "$lquantize", arguments[0], p[0], (p[1] - p[0]) / p[2], p[2]);
}

/* 0 if it overflows. */
static int64_t power(int64_t base, int64_t exponent)
{
	int64_t result = 1;

	while (exponent--)
		if (__builtin_mul_overflow(result, base, &result))
			return 0;
	return result;
}

static struct d_node *log_linear_bucket(struct d_compiler *c, const struct d_syntax *call,
					struct d_node **arguments, int64_t *p)
{
	p[0] = constant(c, call, arguments[1], "LLQUANT_FACTOR", "factor", 2, MAX_16_BITS);
	p[1] = constant(c, call, arguments[2], "LLQUANT_LMAG", "low magnitude", 0, MAX_16_BITS);
	p[2] = constant(c, call, arguments[3], "LLQUANT_HMAG", "high magnitude", p[1], MAX_16_BITS);
	p[3] = constant(c, call, arguments[4], "LLQUANT_STEP", "step", 1, MAX_16_BITS);
	if (!power(p[0], p[2] + 1))
		d_fail(c, NULL, "LLQUANT_HMAGVAL",
		       "llquantize( )'s high magnitude overflows 64 bits");
	if (p[3] > p[0] ? p[3] % p[0] || power(p[0], MAX(p[1], 1) + 1) % p[3] : p[0] % p[3])
		d_fail(c, NULL, "LLQUANT_STEPVAL",
		       "llquantize( )'s steps must divide its factor, or be a multiple of it that "
		       "divides each magnitude");
	return call_bucket(c, "$llquantize", arguments[0], p[0] << 16 | p[3], power(p[0], p[1]),
			   power(p[0], p[2] + 1));
}

static const struct aggregating functions[] = {
	[D_COUNT] = { "count", "" },
	[D_SUM] = { "sum", "@" },
	[D_AVG] = { "avg", "@" },
	[D_MIN] = { "min", "@" },
	[D_MAX] = { "max", "@" },
	[D_STDDEV] = { "stddev", "@" },
	[D_QUANTIZE] = { "quantize", "@, int64_t?", 1, power_bucket },
	[D_LQUANTIZE] = { "lquantize",
			  "@, @, @, @?, int64_t?",
			  4,
			  linear_bucket,
			  "LQUANT_MATCH",
			  { "BASE", "LIM", "STEP" } },
	[D_LLQUANTIZE] = { "llquantize",
			   "@, @, @, @, @, int64_t?",
			   5,
			   log_linear_bucket,
			   "LLQUANT_MATCH",
			   { "FACTOR", "LMAG", "HMAG", "STEPS" } },
};

static const struct aggregating *find_function(const char *name)
{
	array_for_each(function, functions)
		if (streq(function->name, name))
			return function;
	return NULL;
}

bool d_is_aggregating_function(const char *name)
{
	return find_function(name);
}

static struct d_aggregation *find_or_add(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_aggregation *found = map_get(&c->aggregations, syntax->text, strlen(syntax->text));

	if (found)
		return found;
	if (c->script->aggregations.count > MAX_16_BITS)
		d_fail(c, NULL, "LIMIT", "a script may have at most %d aggregations", MAX_16_BITS);
	found = D_NEW(c, struct d_aggregation, syntax->text, c->script->aggregations.count,
		      .first_use = syntax->position);
	map_put(&c->aggregations, syntax->text, strlen(syntax->text), found);
	vec_push(&c->script->aggregations, found);
	return found;
}

struct d_node *d_check_aggregation(struct d_compiler *c, const struct d_syntax *syntax)
{
	return d_node_new(c, (struct d_node){ D_NODE_AGGREGATION, c->types->aggregation,
					      .aggregation = find_or_add(c, syntax) });
}

static void define(struct d_compiler *c, struct d_aggregation *aggregation,
		   const struct aggregating *function, const int64_t *parameters,
		   struct d_values keys)
{
	if (!aggregation->function_name) {
		aggregation->function_name = function->name;
		aggregation->function = function - functions;
		memcpy(aggregation->parameters, parameters, sizeof(aggregation->parameters));
		aggregation->keys = keys;
		for (uint32_t i = 0; i < keys.count; i++)
			aggregation->in_user_space |= keys.items[i].type->kind == D_USER_STACK ||
						      keys.items[i].type->kind == D_USER_SYMBOL;
	}
	if (aggregation->function_name != function->name)
		d_fail(c, NULL, "AGG_REDEF", "aggregation redefined: %s is a %s( ) above",
		       aggregation->name, aggregation->function_name);
	if (keys.count != aggregation->keys.count)
		d_fail(c, NULL, "PROTO_LEN",
		       "%s[ ] prototype mismatch: %u key%s passed, %u expected", aggregation->name,
		       keys.count, plural(keys.count), aggregation->keys.count);
	for (size_t i = 0; i < ARRAY_SIZE(aggregation->parameters); i++)
		if (parameters[i] != aggregation->parameters[i])
			d_fail(c, NULL,
			       arena_printf(c->arena, "%s%s", function->tag,
					    function->parameter_tags[i]),
			       "%s( ) argument #%zu is %lld here, but %lld above", function->name,
			       i + 2, (long long)parameters[i],
			       (long long)aggregation->parameters[i]);
}

static const struct aggregating *assigned_function(struct d_compiler *c,
						   const struct d_syntax *assignment)
{
	const struct d_syntax *call = assignment->right;
	const struct aggregating *function =
		call->kind == D_SYNTAX_CALL && !assignment->op ? find_function(call->text) : NULL;

	if (assignment->left->kind == D_SYNTAX_INDEX &&
	    assignment->left->left->kind == D_SYNTAX_INDEX)
		d_fail(c, NULL, "AGG_MDIM", "an aggregation has one list of keys, as in @a[x, y]");
	if (!function && call->kind == D_SYNTAX_CALL)
		d_check(c, call);
	if (!function)
		d_fail(c, NULL, "AGG_FUNC",
		       "an aggregation must be assigned an aggregating function, such as count( )");
	if (c->clause.speculates || c->clause.commits)
		d_fail(c, NULL, c->clause.commits ? "AGG_COMM" : "AGG_SPEC",
		       "aggregating actions may not follow %s( )",
		       c->clause.commits ? "commit" : "speculate");
	return function;
}

struct d_node *d_check_aggregating(struct d_compiler *c, const struct d_syntax *assignment)
{
	const struct aggregating *function = assigned_function(c, assignment);
	const struct d_syntax *target = assignment->left, *call = assignment->right;
	uint32_t count = target->kind == D_SYNTAX_INDEX ? target->count : 0;
	struct d_aggregation *found = find_or_add(c, count ? target->left : target);
	struct d_node **keys =
		count ? d_check_keys(c, target, found->name, &found->signature, false) : NULL;
	struct d_node **arguments = d_check_arguments(c, call, function->parameters);
	struct d_node update = { D_NODE_AGGREGATE, c->types->void_type, .aggregation = found };
	int64_t parameters[4] = {};
	struct d_node *recorded;

	if (call->count && !d_has_scalar(arguments[0]))
		d_fail_argument(c, "AGG_SCALAR", call, 0, "a scalar", arguments[0]);
	update.left = function->weight_index < call->count
			      ? arguments[function->weight_index]
			      : d_node_constant(c, c->types->long_type, 1);
	update.right = function->bucket ? function->bucket(c, call, arguments, parameters)
					: d_node_constant(c, c->types->long_type, 0);
	update.keys = d_lay_out(c, keys, count, sizeof(struct d_aggregation_key));
	define(c, update.aggregation, function, parameters, update.keys);
	if (!keys || !found->in_user_space) {
		found->map = d_map_for(
			c, (struct d_map){ D_MAP_AGGREGATIONS, update.keys.size,
					   sizeof(struct d_aggregation_value),
					   update.keys.size + sizeof(struct d_aggregation_value) });
		return d_node_new(c, update);
	}
	keys[count] = update.right;
	keys[count + 1] = update.left;
	keys[count + 2] = d_call(c, "$moment", NULL, 0);
	recorded = d_record(c, D_AGGREGATE, keys, count + 3);
	recorded->action->aggregations = D_NEW(c, struct d_aggregation *, update.aggregation);
	recorded->action->aggregation_count = 1;
	return recorded;
}
