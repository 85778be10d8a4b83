/* Statements and clauses, each checked once for every hook that runs it; and the script's whole. */
#include "base/text.h"
#include "dlang/check/check.h"

static struct d_node *check_statements(struct d_compiler *c, const struct d_syntax *first);

static struct d_node *check_if(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node node = { D_NODE_CONDITIONAL, c->types->void_type };
	const struct d_syntax *branches[] = { syntax->right, syntax->otherwise };

	node.left = d_check_condition(c, syntax->left, "OP_SCALAR", "a condition");
	if (syntax->kind == D_SYNTAX_CONDITIONAL && node.left->kind == D_NODE_CONSTANT) {
		vec_push(&c->dead_statements,
			 { branches[!!node.left->value], c->hook, c->clause.enabled });
		branches[!!node.left->value] = NULL;
	}
	c->clause.conditional_depth++;
	node.right = check_statements(c, branches[0]);
	node.otherwise = check_statements(c, branches[1]);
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
	const struct d_enabled_clause *enabled = c->clause.enabled;
	bool dates_stack = enabled->uses_kept_stack
				   ? c->hook->is_off_cpu
				   : enabled->actions && enabled->actions->kind == D_KEEP_STACK;
	const char *const facts[] = { "timestamp", "pid", "tid", "execname",
				      dates_stack ? "$switches" : "0" };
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
	if (hook)
		vec_for_each(enabling, &hook->enablings)
			if (enabling->condition && enabling->description->clause == clause)
				enabling->checked_condition = d_check_text(c, enabling->condition);
	if (clause->predicate)
		enabled->predicate =
			d_check_condition(c, clause->predicate, "PRED_SCALAR", "predicate result");
	enabled->body = check_statements(c, clause->body);
	enabled->is_default = !clause->body || (c->clause.speculates && !clause->body->next);
	if ((enabled->actions || enabled->is_default) &&
	    (c->options->json || enabled->copies_stack || enabled->uses_kept_stack))
		enabled->identify = identify(c);
	if (hook && enabled->uses_kept_stack && hook->is_off_cpu)
		d_keep_stack_for(c, clause);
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
	hook->checked_site_guard = d_check_text(c, hook->site_guard ?: "1");
	/* The prologue can ask the kernel only about the current task. */
	if ((hook->task || hook->in_scope) && !hook->unconfined && c->script->environment.cgroup)
		hook->checked_guard =
			d_node_binary(c, D_OP_AND, c->types->int_type, hook->checked_guard,
				      d_check_text(c, hook->in_scope ?: "$owns_thread"));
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

static void note_functions(struct d_script *script, const struct d_clause *clause)
{
	for (struct d_description *d = clause->descriptions; d; d = d->next) {
		const char *key = arena_printf(&script->arena, "%s:%s", d->fields[D_PROVIDER],
					       d->fields[D_FUNCTION_NAME]);

		map_put(&script->described_functions, key, strlen(key), d);
	}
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

/* One that only a dead branch assigns to can still be printed, and so needs its keys' types. */
static void define_by_dead_statement(struct d_compiler *c, struct d_dead_statement dead)
{
	struct d_enabled_clause unused = { dead.enabled->clause };
	const struct d_syntax *target = dead.syntax;
	const struct d_aggregation *aggregation;

	if (!assigns_aggregation(target))
		return;
	while (target->kind != D_SYNTAX_AGGREGATION)
		target = target->left;
	aggregation = map_get(&c->aggregations, target->text, strlen(target->text));
	if (!aggregation || aggregation->function_name)
		return;
	c->hook = dead.hook;
	c->clause = (struct d_clause_state){ &unused, &unused.actions };
	check_statement(c, dead.syntax);
	c->clause = (struct d_clause_state){};
	c->hook = NULL;
}

static void check_item(struct d_compiler *c, struct d_item item)
{
	if (item.clause)
		check_clause(c, item.clause);
	else if (item.inlined)
		d_validate_inline(c, item.inlined);
	else
		d_validate_translator(c, item.translator);
}

void d_check_script(struct d_compiler *c)
{
	vec_for_each(item, &c->items)
		if (item->clause && !item->clause->position.source->library)
			note_functions(c->script, item->clause);
	vec_for_each(item, &c->items)
		if (item->clause && !item->clause->position.source->library)
			match(c, item->clause);
	vec_for_each(hook, &c->script->hooks)
		if ((*hook)->is_only_guard)
			check_hook(c, *hook);
	/* The library adds clauses as they turn out to be needed. */
	for (size_t item = 0, dead = 0; item < c->items.count || dead < c->dead_statements.count;) {
		if (item < c->items.count)
			check_item(c, c->items.items[item++]);
		else
			define_by_dead_statement(c, c->dead_statements.items[dead++]);
	}
	vec_for_each(aggregation, &c->script->aggregations)
		if (!(*aggregation)->function_name)
			d_fail(c, &(*aggregation)->first_use, "IDENT_UNDEF",
			       "undefined aggregation: nothing is assigned to %s",
			       (*aggregation)->name);
	vec_for_each(printa, &c->printas)
		check_printa(c, printa);
}
