/* Calls, against their prototypes. */
#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/parse/parser.h"

#define MAX_PARAMETERS 8
#define UNAVAILABLE "breakpoint chill panic copyout copyoutstr pcap ddi_pathname msgsize msgdsize"

struct prototype {
	const char *types[MAX_PARAMETERS];
	uint32_t required, count;
	bool variadic;
};

static struct prototype read_prototype(struct d_compiler *c, const char *text)
{
	struct prototype prototype = {};

	for (size_t length; (length = strcspn(text, ",?")); text += strspn(text, "?, ")) {
		prototype.variadic = starts_with(text, "...");
		if (prototype.variadic)
			break;
		prototype.types[prototype.count++] = arena_copy(c->arena, text, length);
		text += length;
		prototype.required += *text != '?';
	}
	return prototype;
}

void d_fail_argument(struct d_compiler *c, const char *tag, const struct d_syntax *call,
		     uint32_t index, const char *wanted, const struct d_node *given)
{
	d_fail(c, &given->position, tag,
	       "%s( ) argument #%u is incompatible with prototype: expected %s, got %s", call->text,
	       index + 1, wanted, d_node_type_name(c, given));
}

static struct d_node *convert_argument(struct d_compiler *c, struct d_node *node, const char *name)
{
	if (streq(name, "@"))
		return node;
	if (streq(name, "uintptr_t") && node->type->kind == D_POINTER &&
	    node->kind != D_NODE_TRANSLATED)
		return d_node_cast(c, node, c->types->ulong_type);
	return d_node_convert(c, node, d_parse_type_text(c, name));
}

struct d_node **d_check_arguments(struct d_compiler *c, const struct d_syntax *call,
				  const char *parameters)
{
	struct prototype prototype = read_prototype(c, parameters);
	bool too_few = call->count < prototype.required;
	bool exact = prototype.required == prototype.count && !prototype.variadic;
	struct d_node **arguments = d_check_list(c, call);

	if (too_few || (call->count > prototype.count && !prototype.variadic))
		d_fail(c, NULL, "PROTO_LEN",
		       "%s( ) prototype mismatch: %u arg%s passed, %s%u expected", call->text,
		       call->count, plural(call->count),
		       exact	 ? ""
		       : too_few ? "at least "
				 : "at most ",
		       too_few ? prototype.required : prototype.count);
	for (uint32_t i = 0; i < MIN(call->count, prototype.count); i++) {
		struct d_node *given = arguments[i];

		arguments[i] = convert_argument(c, given, prototype.types[i]);
		if (!arguments[i])
			d_fail_argument(c, "PROTO_ARG", call, i, prototype.types[i], given);
	}
	return arguments;
}

struct d_node *d_call(struct d_compiler *c, const char *name, struct d_node *const *arguments,
		      uint32_t count)
{
	const struct d_function *function = d_function_find(name);
	struct d_node call = { D_NODE_CALL, .function = function };

	call.count = read_prototype(c, function->parameters).count;
	call.arguments = arena_alloc(c->arena, (call.count + 1) * sizeof(*call.arguments));
	for (uint32_t i = 0; i < call.count; i++)
		call.arguments[i] =
			i < count ? arguments[i]
				  : d_node_constant(c, c->types->long_type, function->absent);
	call.type = d_parse_type_text(c, function->result);
	call.value = count;
	if (c->hook)
		c->hook->reads_task |= function->reads_task;
	if (function->check)
		function->check(c, &call);
	if (function->definition) {
		struct d_binding b = { NULL, "b", call.arguments[MIN(call.count, 1)] };
		struct d_binding a = { &b, "a", call.arguments[0] };

		return d_node_cast(
			c, d_check_with(c, d_parse_expression_text(c, function->definition), &a),
			call.type);
	}
	return d_node_new(c, call);
}

struct d_node *d_check_call(struct d_compiler *c, const struct d_syntax *syntax)
{
	const struct d_function *function = d_function_find(syntax->text);
	struct d_node *action;

	if (function)
		return d_call(c, syntax->text, d_check_arguments(c, syntax, function->parameters),
			      syntax->count);
	if (d_is_aggregating_function(syntax->text))
		return d_node_new(c, (struct d_node){ D_NODE_CONSTANT, c->types->aggregation });
	action = d_check_action(c, syntax);
	if (!action)
		d_fail(c, NULL, "FUNC_UNDEF", "%s: %s( )",
		       matches_any(syntax->text, UNAVAILABLE)
			       ? "faulttrace does not have this function"
			       : "undefined function name",
		       syntax->text);
	return action;
}
