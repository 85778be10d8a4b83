/* Declarations of variables, typedefs, inlines and translators. */
#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/parse/declarator.h"

#define MAX_TRANSLATIONS 256

/* translation: name "=" assignment ";" */
static struct d_translation *parse_translation(struct d_parser *p, struct d_type *output)
{
	struct d_compiler *c = p->compiler;
	struct d_translation *translation =
		D_NEW(c, struct d_translation, NULL, p->lexer.token.position);
	const char *name = d_expect_identifier(p);

	if (!d_type_member(c->types, output, name, &translation->member))
		d_fail(c, &translation->position, "XLATE_MEMB",
		       "translator member %s is not a member of %s", name, output->name);
	d_expect(p, "=");
	translation->definition = d_parse_assignment(p);
	d_expect(p, ";");
	return translation;
}

/* translator: "translator" type "<" specifiers declarator ">" "{" {translation} "}" ";" */
static void parse_translator(struct d_parser *p)
{
	struct d_compiler *c = p->compiler;
	struct d_translator *translator = D_NEW(c, struct d_translator, p->lexer.token.position);
	struct d_translation **tail = &translator->translations;
	struct d_declarator input;

	d_lexer_advance(&p->lexer);
	translator->output = d_parse_type_name(p);
	d_expect(p, "<");
	input = d_parse_declarator(p, d_parse_specifiers(p).type);
	translator->input = input.type;
	translator->parameter = input.name;
	d_expect(p, ">");
	if (!d_is_record(translator->output) || !d_type_complete(c->types, translator->output))
		d_fail(c, &translator->position, "XLATE_SOU",
		       "translator output type must be a complete struct or union");
	d_spend(c, c->translators.count);
	vec_for_each(other, &c->translators)
		if ((*other)->output == translator->output &&
		    d_types_compatible((*other)->input, input.type))
			d_fail(c, &translator->position, "XLATE_REDECL",
			       "translator from %s to %s has already been declared",
			       d_type_name(c->types, input.type), translator->output->name);
	d_expect(p, "{");
	for (; !d_accept(p, "}"); tail = &(*tail)->next) {
		*tail = parse_translation(p, translator->output);
		if (++translator->count > MAX_TRANSLATIONS)
			d_fail(c, &translator->position, "LIMIT",
			       "a translator may have at most %d members", MAX_TRANSLATIONS);
	}
	d_expect(p, ";");
	vec_push(&c->translators, translator);
	if (!translator->position.source->library && !p->uses_args)
		vec_push(&c->items, { .translator = translator });
}

/* A script may repeat a typedef that a header or we have made, but not change one of its own. */
static void declare_typedef(struct d_compiler *c, const struct d_declarator *declarator)
{
	const struct d_type *earlier = d_type_find(c->types, declarator->name);

	if (earlier && !d_types_compatible(earlier, declarator->type) &&
	    !(matches_any(declarator->name, "dev_t bool") && declarator->type->kind == D_INTEGER))
		d_fail(c, &declarator->position, "DECL_IDRED", "typedef redeclared: %s",
		       declarator->name);
	d_type_define(c->types, declarator->name, declarator->type);
}

static void declare_variable(struct d_compiler *c, const char *storage, struct d_name *name)
{
	const struct d_name *earlier;

	name->scope = streq(storage, "self")   ? D_THREAD
		      : streq(storage, "this") ? D_CLAUSE
					       : D_GLOBAL;
	if (name->parameters && name->scope == D_CLAUSE)
		d_fail(c, &name->position, "DECL_LOCASSC",
		       "associative arrays may not be declared as local variables: %s", name->name);
	if (name->type->kind == D_ARRAY && !name->type->count)
		d_fail(c, &name->position, "DECL_ARRNULL",
		       "array declaration requires array dimension or tuple signature: %s",
		       name->name);
	d_require_object(c, &(struct d_declarator){ name->position, name->name, name->type },
			 "variable");
	name->keys_are_declared = true;
	earlier = d_name_find(&c->names[name->scope], name->name);
	if (!earlier || earlier->kind != D_NAME_VARIABLE || earlier->parameters ||
	    name->parameters || earlier->type != name->type)
		d_declare(c, name);
}

static void declare(struct d_parser *p, const char *storage, const struct d_declarator *declarator)
{
	struct d_name name = { D_NAME_VARIABLE, declarator->name, declarator->position,
			       declarator->type };
	struct d_compiler *c = p->compiler;

	if (streq(storage, "typedef")) {
		declare_typedef(c, declarator);
		return;
	}
	if (name.type->kind == D_TUPLE) {
		name.parameters = name.type->members;
		name.type = name.type->target;
	}
	if (streq(storage, "inline")) {
		struct d_name *declared;

		d_expect(p, "=");
		name.kind = D_NAME_INLINE;
		name.definition = d_parse_assignment(p);
		declared = d_declare(c, &name);
		/* What args[] holds is known only where the inline is used. */
		if (!declared->from_library && !p->uses_args)
			vec_push(&c->items, { .inlined = declared });
	} else if (streq(storage, "extern") || name.type->kind == D_FUNCTION) {
		/* These name the kernel's symbols, which have a backquote of their own. */
		name.kind = D_NAME_EXTERN;
		name.name = arena_printf(c->arena, "`%s", name.name);
		if (!d_name_find(&c->names[D_GLOBAL], name.name))
			d_declare(c, &name);
	} else {
		declare_variable(c, storage, &name);
	}
}

/* declaration: translator | specifiers [declarator ["=" assignment] {"," ...}] ";" */
void d_parse_declaration(struct d_parser *p)
{
	struct d_specifiers specifiers;

	if (d_at(p, "translator")) {
		parse_translator(p);
		return;
	}
	/* C's headers define small functions, which D has no way to call. */
	if (d_at(p, "static") && streq(d_peek(p, 1).text, "inline")) {
		d_skip_group(p, "{", "}");
		return;
	}
	specifiers = d_parse_specifiers(p);
	if (matches_any(specifiers.storage, "register auto static"))
		d_fail(p->compiler, &specifiers.position, "DECL_BADCLASS",
		       "specified storage class not appropriate in D");
	if (d_at(p, ";") && !specifiers.has_tag)
		d_fail(p->compiler, &specifiers.position, "DECL_USELESS", "useless declaration");
	while (!d_at(p, ";")) {
		struct d_declarator declarator = d_parse_declarator(p, specifiers.type);

		if (!declarator.name)
			d_syntax_error(p, "a name");
		declare(p, specifiers.storage, &declarator);
		if (!d_accept(p, ","))
			break;
	}
	d_expect(p, ";");
}
