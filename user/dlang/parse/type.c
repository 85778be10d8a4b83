/* Specifiers and declarators. */
#include "base/text.h"
#include "dlang/check/check.h"
#include "dlang/kernel_types.h"
#include "dlang/parse/declarator.h"

#define MAX_TYPE_DEPTH 100
#define STORAGE_CLASSES "self this extern typedef inline static register auto"
#define QUALIFIERS "const volatile restrict __restrict __extension__"
#define TAGS "struct union enum"
#define BASES "void char int float double"
#define MODIFIERS "short long signed unsigned"

struct words {
	const char *base;
	int shorts, longs, signs;
	bool is_unsigned;
};

static bool at_word(const struct d_token *token, const char *words)
{
	return token->kind == D_TOKEN_WORD && d_has_word(words, token->text);
}

/* vmlinux`pid_t is pid_t. */
static const char *unscoped(const char *name)
{
	return strchr(name, '`') ? strchr(name, '`') + 1 : name;
}

static struct d_type *find_typedef(struct d_parser *p, const char *name)
{
	if (!d_type_find(p->compiler->types, name) && matches_any(name, "*_t"))
		d_library_load(p->compiler, name);
	return d_type_find(p->compiler->types, name);
}

bool d_starts_declaration(struct d_parser *p, const struct d_token *token)
{
	return at_word(token,
		       STORAGE_CLASSES " " QUALIFIERS " " TAGS " " MODIFIERS " translator") ||
	       (token->kind == D_TOKEN_WORD && find_typedef(p, token->text));
}

bool d_is_kernel_typedef(struct d_parser *p, const struct d_token *token)
{
	return d_token_is_identifier(token) &&
	       d_kernel_type(p->compiler->types, unscoped(token->text));
}

/* tagged: ("struct" | "union" | "enum") [name] ["{" ... "}"] */
static struct d_type *parse_tagged(struct d_parser *p)
{
	struct d_compiler *c = p->compiler;
	struct d_position position = p->lexer.token.position;
	const char *keyword = p->lexer.token.text, *name = keyword;
	struct d_type model = { streq(keyword, "union") ? D_UNION : D_STRUCT, .incomplete = true };
	struct d_type *type = NULL;

	d_lexer_advance(&p->lexer);
	if (!d_at(p, "{")) {
		name = arena_printf(c->arena, "%s %s", keyword, unscoped(d_expect_identifier(p)));
		type = d_type_find(c->types, name);
	}
	if (streq(keyword, "enum")) {
		model = (struct d_type){ D_INTEGER, NULL, 4, 4, true, true };
		if (!d_at(p, "{"))
			return type ?: d_kernel_type(c->types, name) ?: c->types->int_type;
	}
	if (type && d_at(p, "{") && (!type->incomplete || type->being_defined))
		d_fail(c, &position, "DECL_TYPERED", "type redeclared: %s", name);
	model.name = name;
	type = type ?: d_type_new(c->types, model);
	if (name != keyword)
		d_type_define(c->types, name, type);
	d_enter_nesting(p);
	if (d_at(p, "{"))
		(type->is_enum ? d_parse_enumerators : d_parse_members)(p, type);
	d_leave_nesting(p);
	return type;
}

static struct d_type *resolve_words(struct d_compiler *c, const struct d_specifiers *specifiers,
				    const struct words *w)
{
	const struct d_position *position = &specifiers->position;
	const char *base = w->base ?: "int", *sized;
	bool is_integer = !specifiers->type && matches_any(base, "char int");

	if (streq(base, "void") && (w->shorts || w->longs || w->signs))
		d_fail(c, position, "DECL_VOIDATTR",
		       "invalid type declaration: attributes may not be used with void type");
	if (w->signs && !is_integer)
		d_fail(c, position, "DECL_SIGNINT",
		       "invalid type declaration: signed and unsigned may only be used with "
		       "integer type");
	if (streq(base, "char") && (w->shorts || w->longs))
		d_fail(c, position, "DECL_CHARATTR",
		       "invalid type declaration: short and long may not be used with char type");
	if (!is_integer && (w->shorts || w->longs > streq(base, "double")))
		d_fail(c, position, "DECL_LONGINT",
		       "invalid type declaration: short and long may only be used with integer or "
		       "floating-point type");
	if ((w->shorts && w->longs) || w->shorts > 1 || w->longs > 2 || w->signs > 1)
		d_fail(c, position, "UNKNOWN", "failed to resolve type: its words contradict");
	if (specifiers->type)
		return specifiers->type;
	sized = w->shorts	? "short"
		: w->longs == 2 ? "long long"
		: !w->longs	? base
		: is_integer	? "long"
				: "long double";
	return d_type_find(c->types,
			   w->is_unsigned ? arena_printf(c->arena, "unsigned %s", sized) : sized);
}

/* In `self x;` the word is what is declared, and in `self u64 x;` it is a type. */
static bool at_typedef_name(struct d_parser *p, const struct d_specifiers *specifiers)
{
	const struct d_token *token = &p->lexer.token;
	struct d_token next;

	if (!d_token_is_identifier(token))
		return false;
	if (find_typedef(p, token->text) || !specifiers->storage)
		return true;
	next = d_peek(p, 1);
	return d_token_is_identifier(&next) || d_token_is(&next, "*");
}

static void parse_typedef_name(struct d_parser *p, struct d_specifiers *specifiers)
{
	specifiers->type_name = unscoped(p->lexer.token.text);
	specifiers->type = find_typedef(p, p->lexer.token.text)
				   ?: d_kernel_type(p->compiler->types, specifiers->type_name);
	if (!specifiers->type)
		d_syntax_error(p, "a type");
}

static void count_modifier(const char *word, struct words *w)
{
	w->shorts += streq(word, "short");
	w->longs += streq(word, "long");
	w->signs += matches_any(word, "*signed");
	w->is_unsigned |= streq(word, "unsigned");
}

/* specifiers: {storage-class | qualifier | type-word | tagged | typedef-name} */
struct d_specifiers d_parse_specifiers(struct d_parser *p)
{
	const struct d_token *token = &p->lexer.token;
	struct d_specifiers specifiers = { token->position };
	struct d_compiler *c = p->compiler;
	struct words w = {};

	for (;;) {
		bool has_base = w.base || specifiers.type;

		if (at_word(token, TAGS " " BASES) && has_base)
			d_fail(c, &token->position, "DECL_COMBO",
			       "invalid type combination; is a ; missing before this?");
		if (at_word(token, STORAGE_CLASSES) && specifiers.storage)
			d_fail(c, &token->position, "DECL_CLASS",
			       "only one storage class allowed in a declaration");
		if (at_word(token, TAGS)) {
			specifiers.type = parse_tagged(p);
			specifiers.has_tag = true;
			continue;
		}
		if (at_word(token, STORAGE_CLASSES))
			specifiers.storage = token->text;
		else if (at_word(token, BASES))
			w.base = token->text;
		else if (at_word(token, MODIFIERS))
			count_modifier(token->text, &w);
		else if (at_word(token, QUALIFIERS))
			;
		else if (!has_base && !(w.shorts + w.longs + w.signs) &&
			 at_typedef_name(p, &specifiers))
			parse_typedef_name(p, &specifiers);
		else
			break;
		d_lexer_advance(&p->lexer);
	}
	if (token->position.at == specifiers.position.at)
		d_syntax_error(p, "a type");
	specifiers.type = resolve_words(c, &specifiers, &w);
	return specifiers;
}

void d_require_object(struct d_compiler *c, const struct d_declarator *declarator, const char *what)
{
	struct d_type *type = declarator->type;
	const char *name = declarator->name ?: "(anonymous)";

	if (type->kind == D_VOID || type->kind == D_FUNCTION || type->kind == D_TUPLE)
		d_fail(c, &declarator->position, "DECL_VOIDOBJ", "cannot have %s %s: %s",
		       type->kind == D_TUPLE ? "an associative array as" : "void", what, name);
	if (!d_type_complete(c->types, type))
		d_fail(c, &declarator->position, "DECL_INCOMPLETE",
		       "incomplete struct/union/enum %s: %s", type->name, name);
}

static struct d_member *parse_parameter(struct d_parser *p, bool of_function, bool first)
{
	struct d_specifiers specifiers = d_parse_specifiers(p);
	struct d_declarator declarator = d_parse_declarator(p, specifiers.type);
	const struct d_position *position = &specifiers.position;
	struct d_compiler *c = p->compiler;

	if (specifiers.storage)
		d_fail(c, position, "DECL_PARMCLASS",
		       "inappropriate storage class for function or associative array parameter");
	if (declarator.type->kind == D_TUPLE || (declarator.type->kind == D_VOID && !of_function))
		d_fail(c, position, "DECL_PROTO_TYPE",
		       "a prototype may not use a parameter of type %s",
		       d_type_name(c->types, declarator.type));
	if (declarator.type->kind == D_VOID && declarator.name)
		d_fail(c, position, "DECL_PROTO_NAME", "void parameter may not have a name: %s",
		       declarator.name);
	if (declarator.type->kind == D_VOID && !(first && d_at(p, ")")))
		d_fail(c, position, "DECL_PROTO_VOID", "void must be sole parameter");
	if (!of_function)
		d_require_object(c, &declarator, "key");
	return D_NEW(c, struct d_member, .name = declarator.name, .type = declarator.type);
}

/* parameters: [(specifiers declarator | "...") {"," ...}] */
static struct d_type *parse_parameters(struct d_parser *p, enum d_type_kind kind)
{
	struct d_type *type = d_type_new(p->compiler->types, (struct d_type){ kind });
	struct d_member **tail = &type->members;

	while (!d_at(p, ")")) {
		if (d_at(p, "...") && kind == D_TUPLE)
			d_fail(p->compiler, &p->lexer.token.position, "DECL_PROTO_VARARGS",
			       "array prototype may not use a variable-length argument list");
		if (d_accept(p, "..."))
			break;
		*tail = parse_parameter(p, kind == D_FUNCTION, tail == &type->members);
		tail = &(*tail)->next;
		if (!d_accept(p, ","))
			break;
	}
	return type;
}

static bool at_tuple(struct d_parser *p)
{
	const struct d_token *token = &p->lexer.token;

	return d_at(p, "...") || d_starts_declaration(p, token) ||
	       (!d_name_find(&p->compiler->names[D_GLOBAL], token->text) &&
		d_is_kernel_typedef(p, token));
}

static struct d_type *make_array(struct d_compiler *c, const struct d_position *position,
				 struct d_type *item, const struct d_syntax *dimension)
{
	int64_t count = 0;

	if (dimension && (!d_check_constant(c, dimension, &count) || count <= 0))
		d_fail(c, position, "DECL_ARRSUB",
		       "positive integral constant expression or tuple signature expected as array "
		       "declaration subscript");
	d_require_object(c, &(struct d_declarator){ *position, NULL, item }, "array item");
	if (count > INT32_MAX / MAX(item->size, 1))
		d_fail(c, position, "DECL_ARRBIG", "array dimension too big");
	return d_type_array(c->types, item, count);
}

/* suffixes: {"[" [constant | parameters] "]" | "(" parameters ")"} */
static struct d_type *parse_suffixes(struct d_parser *p, struct d_type *base)
{
	struct d_position position = p->lexer.token.position;
	struct d_syntax *dimension = NULL;
	struct d_type *type = NULL;

	d_enter_nesting(p);
	if (d_accept(p, "(")) {
		type = parse_parameters(p, D_FUNCTION);
		d_expect(p, ")");
	} else if (d_accept(p, "[")) {
		if (at_tuple(p))
			type = parse_parameters(p, D_TUPLE);
		else if (!d_at(p, "]"))
			dimension = d_parse_conditional(p);
		d_expect(p, "]");
	} else {
		d_leave_nesting(p);
		return base;
	}
	base = parse_suffixes(p, base);
	d_leave_nesting(p);
	if (!type)
		return make_array(p->compiler, &position, base, dimension);
	type->target = base;
	type->depth = base->depth + 1;
	return type;
}

static void require_shallow(struct d_parser *p, const struct d_type *type)
{
	if (type->depth > MAX_TYPE_DEPTH)
		d_fail(p->compiler, &p->lexer.token.position, "LIMIT",
		       "a type may be at most %d pointers, arrays and structs deep",
		       MAX_TYPE_DEPTH);
}

/* declarator: {"*" {qualifier}} [name | "(" declarator ")"] suffixes */
struct d_declarator d_parse_declarator(struct d_parser *p, struct d_type *base)
{
	struct d_declarator declarator;
	struct d_lexer inside, after;
	struct d_token next;
	int depth = p->depth;

	while (d_accept(p, "*")) {
		d_enter_nesting(p);
		base = d_type_pointer(p->compiler->types, base);
		require_shallow(p, base);
		while (at_word(&p->lexer.token, QUALIFIERS))
			d_lexer_advance(&p->lexer);
	}
	declarator = (struct d_declarator){ p->lexer.token.position };
	if (!d_at(p, "(") || (next = d_peek(p, 1), !d_token_is(&next, "*"))) {
		if (d_token_is_identifier(&p->lexer.token))
			declarator.name = d_expect_identifier(p);
		declarator.type = parse_suffixes(p, base);
		require_shallow(p, declarator.type);
		p->depth = depth;
		return declarator;
	}
	/* What follows the parentheses applies first. */
	inside = p->lexer;
	d_skip_group(p, "(", ")");
	base = parse_suffixes(p, base);
	after = p->lexer;
	p->lexer = inside;
	d_expect(p, "(");
	declarator = d_parse_declarator(p, base);
	d_expect(p, ")");
	p->lexer = after;
	p->depth = depth;
	return declarator;
}

/* type: specifiers declarator, with no storage class and no name */
struct d_type *d_parse_type_name(struct d_parser *p)
{
	struct d_specifiers specifiers = d_parse_specifiers(p);
	struct d_declarator declarator = d_parse_declarator(p, specifiers.type);

	if (specifiers.storage || declarator.name)
		d_fail(p->compiler, &specifiers.position, "SYNTAX",
		       "syntax error near \"%s\": expected only a type",
		       specifiers.storage ?: declarator.name);
	return declarator.type;
}
