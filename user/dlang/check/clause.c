/* Statements and clauses, each checked once for every hook that runs it; and the script's whole. */
#include "base/text.h"
#include "dlang/check/check.h"

static struct d_node *check_statements(struct d_compiler *c, const struct d_syntax *first);

static struct d_node *check_if(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node node = { D_NODE_CONDITIONAL, c->types->void_type };

	node.left = d_check_condition(c, syntax->left, "OP_SCALAR", "a condition");
	c->clause.conditional_depth++;
	node.right = check_statements(c, syntax->right);
	node.otherwise = check_statements(c, syntax->otherwise);
	c->clause.conditional_depth--;
	return d_node_new(c, node);
}

static bool assigns_aggregation(const struct d_syntax *syntax)
{
	if (syntax->kind != D_SYNTAX_ASSIGN)
		return false;
	for (syntax = syntax->left; syntax->kind == D_SYNTAX_INDEX;)
		syntax = syntax->left;
	return syntax->kind == D_SYNTAX_AGGREGATION;
}

static struct d_node *check_statement(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *node;

	if (!syntax->position.source->library)
		c->user_position = syntax->position;
	/* Scripts from before D had `if` choose between actions with ?: */
	if (syntax->kind == D_SYNTAX_IF || syntax->kind == D_SYNTAX_CONDITIONAL)
		return check_if(c, syntax);
	if (assigns_aggregation(syntax))
		return d_check_aggregating(c, syntax);
	node = d_check_value(c, syntax);
	if (node->kind == D_NODE_AGGREGATION)
		d_fail(c, NULL, node->aggregation->function_name ? "AGG_NULL" : "IDENT_UNDEF",
		       "%s needs an aggregating function, as in %s = count( )", syntax->text,
		       syntax->text);
	if (node->type->kind == D_AGGREGATION)
		d_fail(c, NULL, "CG_EXPR", "%s( ) must be assigned to an aggregation",
		       syntax->text);
	if (node->kind == D_NODE_TRANSLATED)
		return node->left;
	return node->type->kind >= D_STACK ? d_record(c, D_TRACE, &node, 1) : node;
}

static struct d_node *check_statements(struct d_compiler *c, const struct d_syntax *first)
{
	struct d_node **nodes, *list;
	uint32_t count = 0;

	for (const struct d_syntax *syntax = first; syntax; syntax = syntax->next)
		count++;
	nodes = arena_alloc(c->arena, count * sizeof(*nodes));
	for (count = 0; first; first = first->next)
		nodes[count++] = check_statement(c, first);
	list = d_node_sequence(c, nodes, count);
	list->type = c->types->void_type;
	return list;
}

/* Adds the time and the thread to a record. This does not count as reading the task. */
static struct d_node *identify(struct d_compiler *c)
{
	static const char *const facts[] = { "timestamp", "pid", "tid", "execname" };
	struct d_node *values[ARRAY_SIZE(facts)], *node;
	struct d_action **next = c->clause.next_action, *first = c->clause.enabled->actions;
	bool reads_task = c->hook && c->hook->reads_task;

	array_for_each(fact, facts)
		values[fact - facts] = d_check_text(c, *fact);
	values[3] = d_node_cast(c, values[3],
				d_type_array(c->types, c->types->char_type, FT_COMM_SIZE));
	if (c->hook)
		c->hook->reads_task = reads_task;
	node = d_record(c, D_IDENTIFY, values, ARRAY_SIZE(values));
	*next = NULL;
	node->action->next = first;
	c->clause.enabled->actions = node->action;
	return node;
}

/* With no hook, the clause is only checked. */
static void check_for_hook(struct d_compiler *c, const struct d_clause *clause, struct d_hook *hook)
{
	struct d_script *script = c->script;
	struct d_enabled_clause *enabled =
		D_NEW(c, struct d_enabled_clause, clause, script->enabled_clauses.count,
		      .record_size = sizeof(struct d_record));

	c->hook = hook;
	c->clause = (struct d_clause_state){ enabled, &enabled->actions };
	vec_push(&script->enabled_clauses, enabled);
	if (clause->predicate)
		enabled->predicate =
			d_check_condition(c, clause->predicate, "PRED_SCALAR", "predicate result");
	enabled->body = check_statements(c, clause->body);
	enabled->is_default = !clause->body || (c->clause.speculates && !clause->body->next);
	if ((enabled->actions || enabled->is_default) &&
	    (c->options->json || enabled->copies_stack))
		enabled->identify = identify(c);
	script->largest_record = MAX(script->largest_record, enabled->record_size);
	if (hook)
		vec_push(&hook->clauses, enabled);
	c->clause = (struct d_clause_state){};
	c->hook = NULL;
}

static void check_hook(struct d_compiler *c, struct d_hook *hook)
{
	c->hook = hook;
	hook->checked_site = d_check_text(c, hook->site);
	hook->checked_guard = d_check_text(c, hook->guard ?: "1");
	/* The prologue can ask the kernel only about the current task. */
	if (hook->task && !hook->unconfined && c->script->environment.cgroup)
		hook->checked_guard = d_node_binary(
			c, D_OP_AND, c->types->int_type, hook->checked_guard,
			d_check_text(c, "$is_in_cgroup(curthread->cgroups->dfl_cgrp, $cgroup)"));
	vec_for_each(enabling, &hook->enablings)
		if (enabling->pid && !hook->checked_pid)
			hook->checked_pid = d_check_text(c, "pid");
	c->hook = NULL;
}

bool d_hook_serves(const struct d_hook *hook, const struct d_clause *clause)
{
	vec_for_each(enabling, &hook->enablings)
		if (enabling->description->clause == clause)
			return true;
	return false;
}

static void match(struct d_compiler *c, const struct d_clause *clause)
{
	const struct d_environment *environment = &c->script->environment;

	for (struct d_description *d = clause->descriptions; d; d = d->next) {
		if (environment->match(environment->context, d, c->error))
			longjmp(c->failed, 1);
		d_spend(c, 0);
	}
}

static void check_clause(struct d_compiler *c, const struct d_clause *clause)
{
	bool checked = false;

	if (clause->position.source->library)
		match(c, clause);
	else
		c->user_position = clause->position;
	vec_for_each(hook, &c->script->hooks) {
		if (!d_hook_serves(*hook, clause))
			continue;
		if (!(*hook)->checked_site)
			check_hook(c, *hook);
		check_for_hook(c, clause, *hook);
		checked = true;
		/* A list of the kernel's functions has a hook for each. */
		if (c->script->environment.only_listing)
			break;
	}
	if (!checked)
		check_for_hook(c, clause, NULL);
}

static void check_printa(struct d_compiler *c, const struct d_printa *printa)
{
	const struct d_action *action = printa->action;
	const struct d_aggregation *first = action->aggregations[0];
	struct d_node *keys[D_MAX_KEYS];

	c->user_position = printa->call->position;
	for (uint32_t i = 1; i < action->aggregation_count; i++) {
		const struct d_aggregation *other = action->aggregations[i];

		if (other->keys.count != first->keys.count)
			d_fail(c, NULL, "PRINTA_AGGKEY",
			       "printa( ): %s and %s do not have matching key signatures: %u and "
			       "%u keys",
			       first->name, other->name, first->keys.count, other->keys.count);
		for (uint32_t k = 0; k < first->keys.count; k++)
			if (other->keys.items[k].type->kind != first->keys.items[k].type->kind)
				d_fail(c, NULL, "PRINTA_AGGPROTO",
				       "printa( ): %s[ ] key #%u is incompatible with %s",
				       other->name, k + 1, first->name);
	}
	for (uint32_t k = 0; k < first->keys.count; k++)
		keys[k] = first->keys.items[k].node;
	d_check_conversions(c, printa->call, action->format, keys, first->keys.count);
}

void d_check_script(struct d_compiler *c)
{
	vec_for_each(item, &c->items)
		if (item->clause && !item->clause->position.source->library)
			match(c, item->clause);
	/* The library adds clauses as they turn out to be needed. */
	for (size_t i = 0; i < c->items.count; i++) {
		struct d_item item = c->items.items[i];

		if (item.clause)
			check_clause(c, item.clause);
		else if (item.inlined)
			d_validate_inline(c, item.inlined);
		else
			d_validate_translator(c, item.translator);
	}
	vec_for_each(aggregation, &c->script->aggregations)
		if (!(*aggregation)->function_name)
			d_fail(c, &(*aggregation)->first_use, "IDENT_UNDEF",
			       "undefined aggregation: nothing is assigned to %s",
			       (*aggregation)->name);
	vec_for_each(printa, &c->printas)
		check_printa(c, printa);
}
