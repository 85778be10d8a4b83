/* The actions: calls that add to a clause's record, for user space to carry out. */
#include "base/text.h"
#include "dlang/check/check.h"

#define MAX_TRACEMEM_SIZE 65536

struct action {
	const char *name, *parameters;
	enum d_action_kind kind;
	struct d_node *(*check)(struct d_compiler *c, const struct d_syntax *call,
				enum d_action_kind kind, struct d_node **arguments);
};

struct d_node *d_record(struct d_compiler *c, enum d_action_kind kind, struct d_node *const *values,
			uint32_t count)
{
	struct d_clause_state *clause = &c->clause;
	struct d_action *action = D_NEW(c, struct d_action, .kind = kind);
	uint32_t start;

	if (!clause->enabled)
		d_fail(c, NULL, "OP_ACT", "an action can be used only in a clause");
	if (kind != D_IDENTIFY && kind != D_AGGREGATE && kind != D_COMMIT && kind != D_DISCARD) {
		if (clause->commits)
			d_fail(c, NULL, "DREC_COMM",
			       "data-recording actions may not follow commit( )");
		if (clause->speculates && (kind == D_EXIT || kind == D_SYSTEM))
			d_fail(c, NULL, kind == D_EXIT ? "EXIT_SPEC" : "ACT_SPEC",
			       "%s( ) may not follow speculate( )",
			       kind == D_EXIT ? "exit" : "system");
		clause->records = true;
	}
	start = clause->enabled->record_size;
	/* One inside an expression may never be evaluated, as after && or in a sizeof. */
	if (clause->conditional_depth || c->depth > 1) {
		action->flag_offset = start;
		start += sizeof(uint64_t);
	}
	action->values = d_lay_out(c, values, count, start);
	clause->enabled->record_size = action->values.size;
	*clause->next_action = action;
	clause->next_action = &action->next;
	return d_node_new(c, (struct d_node){ D_NODE_ACTION, c->types->void_type,
					      .keys = action->values, .action = action });
}

static struct d_node *record_as_given(struct d_compiler *c, const struct d_syntax *call,
				      enum d_action_kind kind, struct d_node **arguments)
{
	for (uint32_t i = 0; i < call->count; i++)
		arguments[i] = d_node_cast(c, arguments[i], c->types->string);
	return d_record(c, kind, arguments, call->count);
}

static struct d_node *check_printf(struct d_compiler *c, const struct d_syntax *call,
				   enum d_action_kind kind, struct d_node **arguments)
{
	struct d_format *format = d_check_format(c, call, arguments[0]);
	struct d_node *node;

	if (kind != D_PRINTF && !c->options->destructive)
		d_fail(c, NULL, "DESTRUCTIVE", "destructive actions not allowed: %s( ) needs -w",
		       call->text);
	d_check_conversions(c, call, format, arguments + 1, call->count - 1);
	node = d_record(c, kind, arguments + 1, call->count - 1);
	node->action->format = format;
	return node;
}

static struct d_node *check_trace(struct d_compiler *c, const struct d_syntax *call,
				  enum d_action_kind kind, struct d_node **arguments)
{
	const struct d_node *value = arguments[0];

	if (value->type->kind == D_VOID)
		d_fail(c, NULL, "TRACE_VOID", "trace( ) may not be applied to a void expression");
	if (value->type->kind == D_AGGREGATION || value->kind == D_NODE_TRANSLATED)
		d_fail(c, NULL, "TRACE_DYN", "trace( ) may not be applied to a dynamic expression");
	return d_record(c, kind, arguments, 1);
}

static struct d_node *bytes_at(struct d_compiler *c, struct d_node *address, uint32_t size)
{
	struct d_type *bytes = d_type_array(c->types, c->types->char_type, size);

	return d_node_new(c, (struct d_node){ D_NODE_DEREFERENCE, bytes, address });
}

static struct d_node *check_tracemem(struct d_compiler *c, const struct d_syntax *call,
				     enum d_action_kind kind, struct d_node **arguments)
{
	const struct d_node *size = arguments[1];
	struct d_node *address = d_node_decay(c, arguments[0]);

	if (!d_has_scalar(address) && address->type->kind != D_STRING)
		d_fail_argument(c, "TRACEMEM_ADDR", call, 0, "pointer or integer", address);
	if (size->kind != D_NODE_CONSTANT || size->value <= 0 || size->value > MAX_TRACEMEM_SIZE)
		d_fail(c, &size->position, "TRACEMEM_SIZE",
		       "tracemem( ) argument #2 must be an integer constant from 1 to %d",
		       MAX_TRACEMEM_SIZE);
	return d_record(c, kind,
			(struct d_node *[]){ bytes_at(c, address, size->value),
					     arguments[call->count - 1] },
			2);
}

static struct d_node *check_print(struct d_compiler *c, const struct d_syntax *call,
				  enum d_action_kind kind, struct d_node **arguments)
{
	struct d_node *pointer = d_node_decay(c, arguments[0]);
	struct d_type *target = pointer->type->target;

	if (pointer->type->kind != D_POINTER || pointer->kind == D_NODE_TRANSLATED)
		d_fail_argument(c, "PROTO_ARG", call, 0, "a pointer", pointer);
	if (!d_type_complete(c->types, target) || !target->size)
		d_fail(c, NULL, "PRINT_SIZE",
		       "print( ) argument #1 refers to %s, which has no size",
		       d_type_name(c->types, target));
	return d_record(
		c, kind,
		(struct d_node *[]){ pointer, bytes_at(c, pointer, MIN(target->size, 32 << 10)) },
		2);
}

static struct d_node *check_exit(struct d_compiler *c, const struct d_syntax *call,
				 enum d_action_kind kind, struct d_node **arguments)
{
	struct d_node *node =
		d_record(c, kind, (struct d_node *[]){ d_call(c, "$exit", arguments, 1) }, 1);

	c->clause.enabled->exits = true;
	return node;
}

static struct d_node *check_speculate(struct d_compiler *c, const struct d_syntax *call,
				      enum d_action_kind kind, struct d_node **arguments)
{
	const struct d_clause_state *clause = &c->clause;

	if (clause->speculates)
		d_fail(c, NULL, "SPEC_SPEC", "speculate( ) may not follow speculate( )");
	if (clause->commits)
		d_fail(c, NULL, "SPEC_COMM", "speculate( ) may not follow commit( )");
	if (clause->records || clause->conditional_depth)
		d_fail(c, NULL, "SPEC_DREC",
		       "speculate( ) may not follow data-recording action(s), or be inside an if");
	c->clause.speculates = true;
	return d_call(c, "$speculate", arguments, 1);
}

static struct d_node *check_commit_or_discard(struct d_compiler *c, const struct d_syntax *call,
					      enum d_action_kind kind, struct d_node **arguments)
{
	if (c->clause.speculates)
		d_fail(c, NULL, "COMM_SPEC", "%s( ) may not follow speculate( )", call->text);
	if (kind == D_COMMIT && c->clause.records)
		d_fail(c, NULL, "COMM_DREC", "commit( ) may not follow data-recording action(s)");
	c->clause.commits |= kind == D_COMMIT && !c->clause.conditional_depth;
	return d_record(c, kind, (struct d_node *[]){ d_call(c, "$end_speculation", arguments, 1) },
			1);
}

/* On those of the arguments from `first` up to `end`. number may be NULL. */
static struct d_node *record_on_aggregations(struct d_compiler *c, const struct d_syntax *call,
					     enum d_action_kind kind, struct d_node **arguments,
					     uint32_t first, uint32_t end, struct d_node *number)
{
	struct d_node *values[] = { d_call(c, "$end_epoch", NULL, 0), number };
	struct d_node *node = d_record(c, kind, values, number ? 2 : 1);
	struct d_action *action = node->action;

	action->aggregations = arena_alloc(c->arena, (end - first) * sizeof(*action->aggregations));
	for (uint32_t i = first; i < end; i++) {
		if (arguments[i]->kind != D_NODE_AGGREGATION)
			d_fail_argument(c,
					kind == D_PRINTA  ? "PRINTA_AGGARG"
					: kind == D_CLEAR ? "CLEAR_AGGARG"
					: kind == D_TRUNC ? "TRUNC_AGGARG"
							  : "NORMALIZE_AGGARG",
					call, i, "aggregation", arguments[i]);
		action->aggregations[action->aggregation_count++] = arguments[i]->aggregation;
	}
	return node;
}

static struct d_node *check_adjustment(struct d_compiler *c, const struct d_syntax *call,
				       enum d_action_kind kind, struct d_node **arguments)
{
	struct d_node *number =
		call->count > 1 ? arguments[1]
				: d_node_constant(c, c->types->long_type, kind == D_NORMALIZE);

	return record_on_aggregations(c, call, kind, arguments, 0, 1, number);
}

static struct d_node *check_printa(struct d_compiler *c, const struct d_syntax *call,
				   enum d_action_kind kind, struct d_node **arguments)
{
	bool has_format = arguments[0]->type->kind == D_STRING;
	struct d_node *node;

	if (call->count == has_format)
		d_fail(c, NULL, "PRINTA_PROTO",
		       "printa( ) prototype mismatch: 1 arg passed, 2 expected");
	node = record_on_aggregations(c, call, kind, arguments, has_format, call->count, NULL);
	if (has_format)
		node->action->format = d_check_format(c, call, arguments[0]);
	vec_push(&c->printas, { call, node->action });
	return node;
}

static struct d_node *check_keep_stack(struct d_compiler *c, const struct d_syntax *call,
				       enum d_action_kind kind, struct d_node **arguments)
{
	c->clause.enabled->copies_stack = true;
	c->clause.enabled->copies_scripts = c->script->copies_scripts;
	return d_record(c, kind, NULL, 0);
}

static const struct action actions[] = {
	{ "$keep_stack", "", D_KEEP_STACK, check_keep_stack },
	{ "printf", "string, ...", D_PRINTF, check_printf },
	{ "system", "string, ...", D_SYSTEM, check_printf },
	{ "freopen", "string, ...", D_FREOPEN, check_printf },
	{ "ftruncate", "", D_FTRUNCATE, record_as_given },
	{ "setopt", "char *, char *?", D_SETOPT, record_as_given },
	{ "trace", "@", D_TRACE, check_trace },
	{ "tracemem", "@, size_t, size_t?", D_TRACEMEM, check_tracemem },
	{ "print", "@", D_PRINT, check_print },
	{ "exit", "int", D_EXIT, check_exit },
	{ "speculate", "int", D_ACTION_KINDS, check_speculate },
	{ "commit", "int", D_COMMIT, check_commit_or_discard },
	{ "discard", "int", D_DISCARD, check_commit_or_discard },
	{ "printa", "@, ...", D_PRINTA, check_printa },
	{ "clear", "@", D_CLEAR, check_adjustment },
	{ "trunc", "@, int64_t?", D_TRUNC, check_adjustment },
	{ "normalize", "@, int64_t", D_NORMALIZE, check_adjustment },
	{ "denormalize", "@", D_NORMALIZE, check_adjustment },
};

struct d_node *d_check_action(struct d_compiler *c, const struct d_syntax *call)
{
	array_for_each(action, actions)
		if (streq(action->name, call->text))
			return action->check(c, call, action->kind,
					     d_check_arguments(c, call, action->parameters));
	return NULL;
}
