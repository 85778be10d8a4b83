/* Members of structs, and translators, whose members are computed where they are used. */
#include "base/text.h"
#include "dlang/check/check.h"

static struct d_node *translate_member(struct d_compiler *c, const struct d_translator *translator,
				       const struct d_translation *translation,
				       struct d_node *input)
{
	struct d_binding binding = { NULL, translator->parameter, input };
	struct d_node *node = d_check_with(c, translation->definition, &binding), *converted;
	struct d_type *type = translation->member.type;

	if (type->kind == D_ARRAY && d_is_text(type) && d_is_text(node->type))
		return d_node_cast(c, node, type);
	converted = d_node_convert(c, node, type);
	if (!converted)
		d_fail(c, &translation->position, "XLATE_INCOMPAT",
		       "translator member %s definition uses incompatible types: \"%s\" = \"%s\"",
		       translation->member.name, d_type_name(c->types, type),
		       d_node_type_name(c, node));
	return converted;
}

void d_validate_translator(struct d_compiler *c, const struct d_translator *translator)
{
	struct d_node *input;

	c->user_position = translator->position;
	input = d_node_new(c, (struct d_node){ D_NODE_OLD_VALUE, translator->input });
	for (const struct d_translation *t = translator->translations; t; t = t->next)
		translate_member(c, translator, t, input);
}

struct d_node *d_translate(struct d_compiler *c, struct d_node *input, struct d_type *type)
{
	const struct d_type *output = type->kind == D_POINTER ? type->target : type;

	d_spend(c, c->translators.count);
	/* One that takes exactly this type comes before one that it converts to. */
	for (int exact = 1; exact >= 0; exact--) {
		vec_for_each(each, &c->translators) {
			const struct d_translator *translator = *each;
			struct d_node *converted;

			if (translator->output != output ||
			    (exact && !d_types_compatible(translator->input, input->type)))
				continue;
			converted = d_node_convert(c, input, translator->input);
			if (converted)
				return d_node_new(c, (struct d_node){ D_NODE_TRANSLATED, type,
								      converted,
								      .translator = translator });
		}
	}
	d_fail(c, NULL, "XLATE_NONE", "cannot translate from \"%s\" to \"%s\"",
	       d_node_type_name(c, input), d_type_name(c->types, type));
}

struct d_node *d_build_translated(struct d_compiler *c, const struct d_node *translated)
{
	const struct d_translator *translator = translated->translator;
	struct d_values members = { arena_alloc(c->arena,
						translator->count * sizeof(struct d_value)) };

	for (const struct d_translation *t = translator->translations; t; t = t->next) {
		if (t->member.bit_size)
			d_fail(c, NULL, "XLATE_INCOMPAT",
			       "%s has a bit-field, so it can be translated only member by member",
			       translator->output->name);
		members.items[members.count++] =
			(struct d_value){ translate_member(c, translator, t, translated->left),
					  t->member.type, t->member.offset, t->member.type->size };
	}
	return d_node_new(c, (struct d_node){ D_NODE_RECORD, translator->output, .keys = members });
}

static struct d_member find_member(struct d_compiler *c, struct d_type *record, const char *name,
				   const char *tag)
{
	struct d_member member;

	if (!d_type_member(c->types, record, name, &member))
		d_fail(c, NULL, tag, "%s is not a member of %s", name, record->name);
	return member;
}

static struct d_node *member_of_translated(struct d_compiler *c, const struct d_node *translated,
					   const char *name)
{
	const struct d_translator *translator = translated->translator;
	struct d_node *node;

	find_member(c, translator->output, name, "TYPE_MEMBER");
	for (const struct d_translation *t = translator->translations; t; t = t->next) {
		if (!streq(t->member.name, name))
			continue;
		node = d_node_new(c, *translate_member(c, translator, t, translated->left));
		node->read_only = true;
		return node;
	}
	d_fail(c, NULL, "XLATE_NOCONV", "translator does not define conversion for member: %s",
	       name);
}

/* What the library has in place of a member of another system's kernel; or NULL. */
static struct d_node *foreign_member(struct d_compiler *c, struct d_node *base, const char *name)
{
	const char *tag = strchrnul(base->type->name, ' ');
	struct d_name *inlined =
		*tag && d_is_place(base)
			? d_library_find(c, arena_printf(c->arena, "$%s_%s", tag + 1, name))
			: NULL;
	struct d_node *address;

	if (!inlined)
		return NULL;
	d_script_note_mapping(c->script, "the member %s is worked out from Linux's %s", name,
			      base->type->name);
	address = d_node_new(
		c, (struct d_node){ D_NODE_ADDRESS, d_type_pointer(c->types, base->type), base });
	return d_expand_inline(c, inlined, &address);
}

struct d_node *d_check_member(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_node *base = d_check(c, syntax->left), *foreign;
	struct d_member member;

	if (syntax->arrow) {
		base = d_node_decay(c, base);
		if (base->type->kind != D_POINTER && c->hook &&
		    c->hook->context == D_CONTEXT_UPROBE && syntax->left->kind == D_SYNTAX_INDEX &&
		    streq(syntax->left->left->text, "args"))
			d_fail(c, NULL, "OP_PTR",
			       "no provider of the kernel has this probe, and in a process args[ ] "
			       "holds only numbers; copyin() what one points to, or use xlate");
		if (base->type->kind != D_POINTER)
			d_fail(c, NULL, "OP_PTR",
			       "operator -> must be applied to a pointer, not %s",
			       d_node_type_name(c, base));
		if (!d_is_record(base->type->target))
			d_fail(c, NULL, "OP_SOU",
			       "operator -> must be applied to a struct or union pointer, not %s",
			       d_node_type_name(c, base));
		base = d_dereference(c, base);
	}
	if (!d_is_record(base->type))
		d_fail(c, NULL, "OP_SOU", "operator . must be applied to a struct or union, not %s",
		       d_node_type_name(c, base));
	if (base->kind == D_NODE_TRANSLATED)
		return member_of_translated(c, base, syntax->text);
	if (!d_type_complete(c->types, base->type))
		d_fail(c, NULL, "OP_INCOMPLETE",
		       "no %s definition is available, here or in the kernel", base->type->name);
	if (!d_type_member(c->types, base->type, syntax->text, &member) &&
	    (foreign = foreign_member(c, base, syntax->text)))
		return foreign;
	member = find_member(c, base->type, syntax->text, "TYPE_MEMBER");
	return d_node_new(c, (struct d_node){ D_NODE_MEMBER, member.type, base, .member = member });
}

struct d_node *d_check_offsetof(struct d_compiler *c, const struct d_syntax *syntax)
{
	struct d_member member;

	if (!d_is_record(syntax->type) || !d_type_complete(c->types, syntax->type))
		d_fail(c, NULL, "OFFSETOF_TYPE", "offsetof operand must be a struct or union type");
	member = find_member(c, syntax->type, syntax->text, "UNKNOWN");
	if (member.bit_size)
		d_fail(c, NULL, "OFFSETOF_BITFIELD", "cannot take offset of a bit-field: %s",
		       member.name);
	return d_node_constant(c, c->types->ulong_type, member.offset);
}
