/* The parts of a declaration: parse/type.c reads them, and parse/declaration.c gives meaning. */
#pragma once

#include "dlang/parse/parser.h"

struct d_specifiers {
	struct d_position position;
	const char *storage; /* its keyword, or NULL */
	struct d_type *type;
	const char *type_name; /* if that is a typedef */
	bool has_tag;
};

struct d_declarator {
	struct d_position position;
	const char *name; /* or NULL */
	struct d_type *type;
};

struct d_specifiers d_parse_specifiers(struct d_parser *p);
struct d_declarator d_parse_declarator(struct d_parser *p, struct d_type *base);

/* Fails unless something of that type can be stored. */
void d_require_object(struct d_compiler *c, const struct d_declarator *declarator,
		      const char *what);

/* record.c: these begin at the "{". */
void d_parse_members(struct d_parser *p, struct d_type *record);
void d_parse_enumerators(struct d_parser *p, struct d_type *type);
