/*
 * ustack() of a thread that is not the current one, as in sched:::on-cpu. Its memory cannot be read
 * then, but its stack is as it was when it left its CPU, so a copy is sent at that time. To spare
 * the threads that the clause will not run for, the copy is made under those terms of its predicate
 * that cannot change while a thread is away.
 */
#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/parse/parser.h"

/* Whether a thread's variable is first assigned by a probe that fires while the thread is away. */
static bool is_set_while_away(struct d_compiler *c, const char *name)
{
	const struct d_first_store *first = map_get(&c->first_stores[D_THREAD], name, strlen(name));

	vec_for_each(hook, &c->script->hooks)
		if (!first || ((*hook)->task && d_hook_serves(*hook, first->clause)))
			return true;
	return false;
}

static bool is_settled(struct d_compiler *c, const struct d_syntax *syntax)
{
	switch (syntax->kind) {
	case D_SYNTAX_INTEGER:
	case D_SYNTAX_STRING:
		return true;
	case D_SYNTAX_NAME:
		if (syntax->scope == D_THREAD)
			return !is_set_while_away(c, syntax->text);
		return syntax->scope == D_GLOBAL &&
		       d_has_word("pid tid ppid uid gid execname NULL", syntax->text);
	case D_SYNTAX_UNARY:
		return streq(syntax->text, "!") && is_settled(c, syntax->left);
	case D_SYNTAX_BINARY:
		return syntax->op <= D_OP_GE && is_settled(c, syntax->left) &&
		       is_settled(c, syntax->right);
	default:
		return false;
	}
}

/* NULL if there are none. */
static struct d_syntax *settled_terms(struct d_compiler *c, struct d_syntax *syntax)
{
	struct d_syntax both;

	if (syntax->kind != D_SYNTAX_BINARY || syntax->op != D_OP_AND)
		return is_settled(c, syntax) ? syntax : NULL;
	both = *syntax;
	both.left = settled_terms(c, syntax->left);
	both.right = settled_terms(c, syntax->right);
	return both.left && both.right ? arena_copy(c->arena, &both, sizeof(both))
				       : both.left ?: both.right;
}

void d_keep_stack_for(struct d_compiler *c, const struct d_clause *clause)
{
	d_parse_source(c, D_NEW(c, struct d_source, NULL, "sched:::off-cpu { $keep_stack(); }",
				D_NAME, true));
	if (clause->predicate)
		vec_last(&c->items)->clause->predicate = settled_terms(c, clause->predicate);
}
