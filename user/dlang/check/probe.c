/* Names whose meaning comes from the hook that a clause is being checked for, or from the run. */
#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/parse/parser.h"
#include <unistd.h>

static const struct d_hook no_hook = { D_CONTEXT_RUN };

static struct d_node *read_only(struct d_compiler *c, struct d_node *node, struct d_type *type)
{
	node = d_node_new(c, *d_node_cast(c, node, type));
	node->read_only = true;
	return node;
}

/* What is known of the run and of the hook while compiling. NULL for any other name. */
static struct d_node *check_fact(struct d_compiler *c, const struct d_hook *hook, const char *name)
{
	const struct d_environment *environment = &c->script->environment;
	const struct d_number facts[] = {
		{ "$pid_namespace", (int64_t)environment->pid_namespace },
		{ "$to_wall_clock", (int64_t)environment->to_wall_clock },
		{ "$cgroup", (int64_t)environment->cgroup },
		{ "$page_size", environment->page_size },
		{ "$physical_pages", environment->physical_pages },
		{ "$online_cpus", environment->online_cpus },
		{ "$tracer", getpid() },
		{ "$launched", environment->target_is_launched ? environment->target : 0 },
		{ "$jiffy", environment->jiffy },
		{ "$is_off_cpu", hook->is_off_cpu },
		{ "$is_current", !hook->task },
		{ "$provider_has_pid", hook->provider_has_pid },
		{ "$clause", c->clause.enabled ? c->clause.enabled->id + 1 : 0 },
		{},
	};
	int64_t value;

	return d_number_find(facts, name, &value) ? d_node_constant(c, c->types->ulong_type, value)
						  : NULL;
}

struct d_node *d_check_probe_name(struct d_compiler *c, const char *name)
{
	const struct d_hook *hook = c->hook ?: &no_hook;

	if (starts_with(name, "arg") && matches_any(name, "arg[0-9]")) {
		/* Those of a timer say where it interrupted the task. */
		if (c->hook)
			c->hook->reads_task = true;
		return read_only(c, d_check_text(c, hook->arguments[name[3] - '0'].raw ?: "0"),
				 c->types->long_type);
	}
	if (streq(name, "args") || streq(name, "uregs"))
		d_fail(c, NULL, "IDENT_BADREF", "%s may not be referenced as scalar; give an index",
		       name);
	if (*name != '$')
		return NULL;
	if (streq(name, "$probe_task"))
		return d_check_text(c, hook->task ?: "$task()");
	if (streq(name, "$errno"))
		return d_check_text(c, hook->error_number ?: "0");
	return check_fact(c, hook, name);
}

static struct d_node *check_typed_argument(struct d_compiler *c, uint64_t index)
{
	const struct d_argument *argument;
	struct d_node *node;
	struct d_type *type;

	argument = &(c->hook ?: &no_hook)->arguments[MIN(index, FT_MAX_ARGS - 1)];
	if (index >= FT_MAX_ARGS || !(argument->type || argument->kernel_type))
		d_fail(c, NULL, "ARGS_IDX", "index %lld is out of range for this probe's args[ ]",
		       (long long)index);
	type = argument->kernel_type ?: d_parse_type_text(c, argument->type);
	node = d_check_text(c, argument->typed ?: argument->raw);
	if (type->kind == D_POINTER && d_is_record(type->target) && !argument->kernel_type &&
	    node->type->kind == D_POINTER && !d_types_compatible(node->type, type))
		return d_translate(c, node, type);
	if (!d_is_scalar(type) && type->kind != D_STRING)
		d_fail(c, NULL, "ARGS_TYPE", "args[%lld] is passed by value, and cannot be read",
		       (long long)index);
	return read_only(c, node, type);
}

struct d_node *d_check_probe_array(struct d_compiler *c, const struct d_syntax *index)
{
	const char *name = index->left->text;
	int64_t number;

	if (!streq(name, "args") && !streq(name, "uregs"))
		return NULL;
	if (index->count != 1 || !d_check_constant(c, index->list, &number))
		d_fail(c, NULL, "PROTO_ARG", "%s[ ] needs one integer constant as its index", name);
	if (streq(name, "args"))
		return check_typed_argument(c, number);
	if (number < 0 || number >= FT_KERNEL_SLOTS)
		d_fail(c, NULL, "REGS_IDX", "index %lld is out of range for uregs[ ]",
		       (long long)number);
	return read_only(c,
			 d_check_text(c, arena_printf(c->arena, "$user_regs()[%d]", (int)number)),
			 d_type_find(c->types, "unsigned long long"));
}
