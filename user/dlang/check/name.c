/* Variables, associative arrays and inlines: declaring them, and finding what a name means. */
#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/kernel_types.h"

#define MAX_STATIC_SIZE (16 << 20)
#define MAX_THREAD_SIZE 120 /* of the variables in a thread's slot, which follow its key */
#define MAX_MISSPELT_LENGTH 64

static const char *const scope_prefixes[D_SCOPES] = { "", "self->", "this->" };

/* The library has its own namespace, so that a script's variables cannot shadow its names. */
static struct map *table_for(struct d_compiler *c, const struct d_position *position,
			     enum d_scope scope)
{
	return position->source->library ? &c->library_names : &c->names[scope];
}

static uint32_t reserve(struct d_compiler *c, uint32_t *used, const struct d_name *variable)
{
	/* A string has a word after it that says whether it is NULL. */
	uint32_t size = d_stored_size(variable->type) + 8 * (variable->type->kind == D_STRING);

	*used += size;
	if (*used > (variable->scope == D_CLAUSE ? D_MAX_OBJECT_SIZE : MAX_STATIC_SIZE))
		d_fail(c, &variable->position, "LIMIT",
		       "variables may take at most %d MiB, and clause-local ones %d MiB",
		       MAX_STATIC_SIZE >> 20, D_MAX_OBJECT_SIZE >> 20);
	return *used - size;
}

static void give_storage(struct d_compiler *c, struct d_name *variable)
{
	if (variable->type->size > (d_is_dynamic(variable) ? D_MAX_OBJECT_SIZE : MAX_STATIC_SIZE))
		d_fail(c, &variable->position, "LIMIT",
		       "%s is too big: a variable may take %d MiB, and a dynamic one %d MiB",
		       variable->name, MAX_STATIC_SIZE >> 20, D_MAX_OBJECT_SIZE >> 20);
	if (d_is_dynamic(variable) && !variable->type->size)
		d_fail(c, &variable->position, "DECL_VOIDOBJ",
		       "%s has no size, which a thread-local variable or an associative array "
		       "needs",
		       variable->name);
	if (d_is_dynamic(variable)) {
		variable->id = c->variable_count++;
		if (variable->scope == D_THREAD && !variable->parameters &&
		    d_is_scalar(variable->type) && c->thread_size < MAX_THREAD_SIZE)
			variable->offset = c->thread_size += sizeof(uint64_t);
	} else if (variable->scope == D_GLOBAL) {
		variable->offset = reserve(c, &c->globals_size, variable);
	} else {
		variable->offset = reserve(c, &c->locals_size, variable);
		vec_push(&c->locals, variable);
		c->has_local_pointers |=
			variable->type->kind == D_POINTER && !variable->from_library;
	}
}

static bool is_built_in(struct d_compiler *c, const char *name)
{
	return d_function_find(name) || matches_any(name, "arg[0-9] args uregs") ||
	       d_library_find(c, name);
}

static const char *full_name(struct d_compiler *c, const struct d_name *variable)
{
	return arena_printf(c->arena, "%s%s", scope_prefixes[variable->scope], variable->name);
}

static bool is_widened(struct d_compiler *c, const struct d_name *variable)
{
	const string_vec *names = &c->script->environment.wide_variables;
	const char *name =
		names->count && variable->kind == D_NAME_VARIABLE && !variable->from_library
			? full_name(c, variable)
			: NULL;

	d_spend(c, names->count);
	vec_for_each(wide, names)
		if (streq(*wide, name))
			return true;
	return false;
}

struct d_name *d_declare(struct d_compiler *c, const struct d_name *model)
{
	struct map *table = table_for(c, &model->position, model->scope);
	struct d_name *name = arena_copy(c->arena, model, sizeof(*model));

	name->from_library = model->position.source->library;
	if (d_name_find(table, name->name) ||
	    (name->kind == D_NAME_INLINE && !name->from_library && is_built_in(c, name->name)))
		d_fail(c, &name->position, "DECL_IDRED", "identifier redeclared: %s", name->name);
	if (is_widened(c, name))
		name->type = c->types->long_type;
	map_put(table, name->name, strlen(name->name), name);
	if (name->kind == D_NAME_VARIABLE)
		give_storage(c, name);
	return name;
}

static struct d_name *find(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_name *name =
		d_name_find(table_for(c, &syntax->position, syntax->scope), syntax->text);

	if (name || (syntax->scope != D_GLOBAL && !syntax->position.source->library))
		return name;
	return d_library_find(c, syntax->text);
}

static const struct d_binding *find_binding(const struct d_compiler *c,
					    const struct d_syntax *syntax)
{
	const struct d_binding *binding = syntax->scope == D_GLOBAL ? c->bindings : NULL;

	while (binding && !streq(binding->name, syntax->text))
		binding = binding->next;
	return binding;
}

bool d_is_undeclared(struct d_compiler *c, const struct d_syntax *target)
{
	target = target->kind == D_SYNTAX_INDEX ? target->left : target;
	return target->kind == D_SYNTAX_NAME && !find_binding(c, target) && !find(c, target) &&
	       !(target->scope == D_GLOBAL &&
		 matches_any(target->text, "arg[0-9] args uregs NULL"));
}

static struct d_type *key_type(struct d_compiler *c, struct d_node *key, const char *name,
			       uint32_t index)
{
	if (key->type->kind == D_VOID || key->type->kind == D_AGGREGATION ||
	    key->kind == D_NODE_TRANSLATED || (key->type->kind >= D_USER_STACK && *name != '@'))
		d_fail(c, &key->position, "KEY_TYPE", "%s[ ] key #%u may not be of type %s", name,
		       index + 1, d_node_type_name(c, key));
	return key->type->kind == D_ARRAY && d_is_text(key->type) ? c->types->string : key->type;
}

struct d_node **d_check_keys(struct d_compiler *c, const struct d_syntax *owner, const char *name,
			     struct d_member **signature, bool declared)
{
	struct d_node **keys = d_check_list(c, owner);
	bool is_new = !*signature;
	uint32_t expected = 0;

	if (owner->count > D_MAX_KEYS)
		d_fail(c, NULL, "NOTUPREG", "%s[ ] may have at most %d keys", name, D_MAX_KEYS);
	for (const struct d_member *key = *signature; key; key = key->next)
		expected++;
	if (!is_new && expected != owner->count)
		d_fail(c, NULL, "PROTO_LEN",
		       "%s[ ] prototype mismatch: %u key%s passed, %u expected", name, owner->count,
		       plural(owner->count), expected);
	for (uint32_t i = 0; i < owner->count; i++, signature = &(*signature)->next) {
		struct d_type *type = key_type(c, keys[i], name, i);
		struct d_node *given = keys[i];

		*signature = *signature ?: D_NEW(c, struct d_member, .type = type);
		/* An integer key that was not declared keeps all of its bits. */
		if (!declared && type->kind == D_INTEGER && (*signature)->type->kind == D_INTEGER)
			continue;
		keys[i] = d_node_convert(c, given, (*signature)->type);
		if (!keys[i])
			d_fail(c, &given->position, "PROTO_ARG",
			       "%s[ ] key #%u is incompatible with prototype: expected %s, got %s",
			       name, i + 1, d_type_name(c->types, (*signature)->type),
			       d_node_type_name(c, given));
	}
	return keys;
}

void d_note_wide_store(struct d_compiler *c, const struct d_name *variable)
{
	const char *name = full_name(c, variable);

	vec_for_each(noted, &c->script->too_narrow)
		if (streq(*noted, name))
			return;
	d_spend(c, c->script->too_narrow.count);
	vec_push(&c->script->too_narrow, name);
}

void d_declare_by_assignment(struct d_compiler *c, const struct d_syntax *target,
			     struct d_type *type, bool may_widen)
{
	const struct d_syntax *name = target->kind == D_SYNTAX_INDEX ? target->left : target;
	struct d_name model = { D_NAME_VARIABLE,      name->text,
				name->position,	      type,
				.scope = name->scope, .may_widen = may_widen };

	if (name != target && name->scope == D_CLAUSE)
		d_fail(c, NULL, "ARR_LOCAL", "associative arrays may not be clause-local: %s",
		       name->text);
	if (!d_type_complete(c->types, type))
		d_fail(c, NULL, "OP_INCOMPLETE", "%s has no definition", type->name);
	if (name != target)
		d_check_keys(c, target, name->text, &model.parameters, false);
	if (!find(c, name))
		d_declare(c, &model);
}

static struct d_hook *hook_of(struct d_compiler *c, const struct d_clause *clause)
{
	vec_for_each(hook, &c->script->hooks)
		if (d_hook_serves(*hook, clause))
			return *hook;
	return NULL;
}

/*
 * A variable can be read above its first assignment: a scalar global in the same clause or a
 * later one, and the others anywhere. That assignment is then checked out of turn, for the type
 * that it gives.
 */
static struct d_name *declare_ahead(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_first_store *first =
		map_get(&c->first_stores[syntax->scope], syntax->text, strlen(syntax->text));
	struct d_hook *hook = c->hook;

	if (!first ||
	    (syntax->scope == D_GLOBAL && first->store->left->kind != D_SYNTAX_INDEX &&
	     !(c->clause.enabled && c->clause.enabled->clause->number >= first->clause->number)))
		return NULL;
	if (first->being_checked) {
		if (first->store->left->kind == D_SYNTAX_INDEX && first->keys_being_checked)
			return NULL;
		first->keys_being_checked = true;
		d_declare_by_assignment(c, first->store->left, c->types->long_type, false);
	} else {
		first->being_checked = true;
		if (!c->clause.enabled || c->clause.enabled->clause != first->clause)
			c->hook = hook_of(c, first->clause);
		d_check_with(c, first->store, NULL);
		c->hook = hook;
	}
	return find(c, syntax);
}

/* The library's $default_NAME is NAME to a script that has no variable of its own by that name. */
static struct d_name *find_to_read(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_name *name = find(c, syntax) ?: declare_ahead(c, syntax);

	if (name || syntax->scope != D_GLOBAL)
		return name;
	return d_library_find(c, arena_printf(c->arena, "$default_%s", syntax->text));
}

static struct d_node *use_variable(struct d_compiler *c, struct d_name *variable,
				   struct d_node *const *keys, uint32_t count)
{
	struct d_node node = { D_NODE_VARIABLE, variable->type, .variable = variable };
	uint32_t declared = variable->type->size, has_thread = variable->scope == D_THREAD;
	struct d_node *all[D_MAX_KEYS + 1];

	if (!d_is_dynamic(variable))
		return d_node_new(c, node);
	c->thread_uses += has_thread;
	all[0] = has_thread ? d_check_text(c, "$thread") : NULL;
	for (uint32_t i = 0; i < count; i++) {
		all[has_thread + i] = keys[i];
		declared += d_stored_size(keys[i]->type) + (i ? 0 : sizeof(variable->id));
	}
	node.keys = d_lay_out(c, all, has_thread + count, sizeof(uint64_t));
	variable->map = d_map_for(c, (struct d_map){ D_MAP_VARIABLES, node.keys.size,
						     d_stored_size(variable->type), declared });
	return d_node_new(c, node);
}

struct d_node *d_expand_inline(struct d_compiler *c, struct d_name *inlined,
			       struct d_node *const *keys)
{
	const struct d_binding *bindings = NULL;
	struct d_node *node, *converted;

	for (const struct d_member *key = inlined->parameters; key && keys; key = key->next)
		bindings = D_NEW(c, struct d_binding, bindings, key->name, *keys++);
	if (inlined->expanding)
		d_fail(c, NULL, "IDENT_UNDEF", "failed to resolve %s: an inline may not use itself",
		       inlined->name);
	inlined->expanding = true;
	node = d_check_with(c, inlined->definition, bindings);
	inlined->expanding = false;
	if (node->kind == D_NODE_TRANSLATED && d_types_compatible(node->type, inlined->type))
		return node;
	converted = d_node_convert(c, node, inlined->type);
	if (!converted)
		d_fail(c, &inlined->position, "OP_INCOMPAT",
		       "inline %s definition uses incompatible types: \"%s\" = \"%s\"",
		       inlined->name, d_type_name(c->types, inlined->type),
		       d_node_type_name(c, node));
	converted = d_node_new(c, *converted);
	converted->read_only |= inlined->from_library || !d_is_place(converted);
	return converted;
}

void d_validate_inline(struct d_compiler *c, struct d_name *inlined)
{
	struct d_node *keys[D_MAX_KEYS];
	size_t count = 0;

	c->user_position = inlined->position;
	for (const struct d_member *key = inlined->parameters; key; key = key->next) {
		if (count == D_MAX_KEYS)
			d_fail(c, NULL, "NOTUPREG", "an inline may have at most %d keys",
			       D_MAX_KEYS);
		keys[count++] = d_node_new(c, (struct d_node){ D_NODE_OLD_VALUE, key->type });
	}
	d_expand_inline(c, inlined, keys);
}

static _Noreturn void fail_unknown(struct d_compiler *c, const struct d_syntax *syntax)
{
	const char *nearest = NULL;
	size_t length = strlen(syntax->text), best = MIN(length / 2, 3);

	map_for_each(entry, &c->names[syntax->scope]) {
		const char *name = ((const struct d_name *)entry->value)->name;
		size_t distance =
			length > MAX_MISSPELT_LENGTH ? best : edit_distance(name, syntax->text);

		nearest = distance < best ? name : nearest;
		best = MIN(best, distance);
	}
	d_fail(c, &syntax->position, "IDENT_UNDEF",
	       "failed to resolve %s%s: Unknown variable name; %s%s", scope_prefixes[syntax->scope],
	       syntax->text, nearest ? "did you mean " : "declare it, or assign to it above",
	       nearest ? arena_printf(c->arena, "%s?", nearest) : "");
}

static struct d_node *check_constant_name(struct d_compiler *c, const struct d_syntax *syntax)
{
	int64_t value;

	if (syntax->scope != D_GLOBAL || !(d_library_constant(syntax->text, &value) ||
					   d_kernel_enumerator(c->types, syntax->text, &value)))
		fail_unknown(c, syntax);
	return d_node_constant(
		c, value == (int32_t)value ? c->types->int_type : c->types->long_type, value);
}

struct d_node *d_check_name(struct d_compiler *c, const struct d_syntax *syntax)
{
	const struct d_binding *binding = find_binding(c, syntax);
	struct d_name *name;
	struct d_node *node;

	if (binding)
		return binding->value;
	if (syntax->scope == D_GLOBAL && (node = d_check_probe_name(c, syntax->text)))
		return node;
	name = find_to_read(c, syntax);
	if (!name)
		return check_constant_name(c, syntax);
	if (name->parameters)
		d_fail(c, NULL, "IDENT_BADREF",
		       "associative array '%s' may not be referenced as scalar", name->name);
	if (name->kind == D_NAME_ENUMERATOR)
		return d_node_constant(c, c->types->int_type, name->value);
	return name->kind == D_NAME_INLINE ? d_expand_inline(c, name, NULL)
					   : use_variable(c, name, NULL, 0);
}

static struct d_node *check_subscript(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *base = d_check(c, syntax->left), *index = d_check_value(c, syntax->list);
	const struct d_type *type = base->type;

	if (base->kind == D_NODE_AGGREGATION)
		d_fail(c, NULL, "AGG_NULL",
		       "an aggregation's entries can be assigned, but not read");
	if (syntax->count > 1 || index->type->kind != D_INTEGER ||
	    base->kind == D_NODE_TRANSLATED ||
	    (type->kind != D_ARRAY && type->kind != D_POINTER && type->kind != D_STRING))
		d_fail(c, NULL, "ARR_BADREF", "cannot access a scalar %s as an associative array",
		       d_node_type_name(c, base));
	/* The kernel ends structs with arrays of one item that have more. */
	if (type->kind != D_ARRAY || !type->count ||
	    (type->count == 1 && base->kind == D_NODE_MEMBER))
		return d_dereference(c, d_pointer_add(c, D_OP_ADD, d_node_decay(c, base), index));
	if (index->kind == D_NODE_CONSTANT && (uint64_t)index->value >= type->count)
		d_fail(c, NULL, "ARR_BOUNDS", "index outside array bounds: %lld, max is %u",
		       (long long)index->value, type->count - 1);
	return d_node_new(c, (struct d_node){ D_NODE_ELEMENT, type->target, base, index });
}

/* The library's stand-in for a variable of another system's kernel, unless it has been declared. */
static struct d_name *find_foreign_symbol(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_name *name =
		d_name_find(&c->names[D_GLOBAL], arena_printf(c->arena, "`%s", syntax->text));

	if (name &&
	    c->script->environment.kernel_symbol(c->script->environment.context, syntax->text))
		return NULL;
	name = d_library_find(c, arena_printf(c->arena, "$kernel_%s", syntax->text));
	if (name)
		d_script_note_mapping(c->script, "`%s is given Linux's value for it", syntax->text);
	return name;
}

struct d_node *d_check_index(struct d_compiler *c, const struct d_syntax *syntax)
{
	const struct d_syntax *base = syntax->left;
	struct d_name *name = NULL;
	struct d_node *node, **keys;

	if (base->kind == D_SYNTAX_NAME && !find_binding(c, base)) {
		if (base->scope == D_GLOBAL && (node = d_check_probe_array(c, syntax)))
			return node;
		name = find_to_read(c, base);
	}
	if (base->kind == D_SYNTAX_KERNEL_SYMBOL)
		name = find_foreign_symbol(c, base);
	if (!name || !name->parameters)
		return check_subscript(c, syntax);
	keys = d_check_keys(c, syntax, name->name, &name->parameters,
			    name->keys_are_declared || name->kind == D_NAME_INLINE);
	return name->kind == D_NAME_INLINE ? d_expand_inline(c, name, keys)
					   : use_variable(c, name, keys, syntax->count);
}

struct d_node *d_check_kernel_symbol(struct d_compiler *c, const struct d_syntax *syntax,
				     bool address_only)
{
	const struct d_environment *environment = &c->script->environment;
	struct d_name *foreign = address_only ? NULL : find_foreign_symbol(c, syntax);
	const struct d_name *declared =
		d_name_find(&c->names[D_GLOBAL], arena_printf(c->arena, "`%s", syntax->text));
	struct d_node *pointer;
	uint64_t address;

	if (foreign && !foreign->parameters)
		return d_expand_inline(c, foreign, NULL);
	address = environment->kernel_symbol(environment->context, syntax->text);
	if (!address)
		d_fail(c, NULL, "IDENT_UNDEF", "failed to resolve `%s: Unknown symbol name",
		       syntax->text);
	if (!declared && !address_only)
		d_fail(c, NULL, "SYM_NOTYPES",
		       "the kernel gives no type for `%s; declare it, as in: extern int %s;",
		       syntax->text, syntax->text);
	pointer = d_node_constant(
		c, d_type_pointer(c->types, declared ? declared->type : c->types->void_type),
		address);
	return address_only ? pointer : d_dereference(c, pointer);
}
