/* A script as it was written. Only declarations have been given their meaning. */
#pragma once

#include "dlang/script.h"

enum d_scope {
	D_GLOBAL,
	D_THREAD, /* self-> */
	D_CLAUSE, /* this-> */
	D_SCOPES,
};

enum d_operator {
	D_OP_NONE,
	D_OP_OR,
	D_OP_XOR,
	D_OP_AND,
	D_OP_EQ,
	D_OP_NE,
	D_OP_LT,
	D_OP_LE,
	D_OP_GT,
	D_OP_GE,
	D_OP_BIT_OR,
	D_OP_BIT_XOR,
	D_OP_BIT_AND,
	D_OP_SHIFT_LEFT,
	D_OP_SHIFT_RIGHT,
	D_OP_ADD,
	D_OP_SUBTRACT,
	D_OP_MULTIPLY,
	D_OP_DIVIDE,
	D_OP_REMAINDER,
	D_OPERATORS,
};

enum d_syntax_kind {
	D_SYNTAX_INTEGER,
	D_SYNTAX_STRING,
	D_SYNTAX_NAME,
	D_SYNTAX_KERNEL_SYMBOL,
	D_SYNTAX_AGGREGATION,
	D_SYNTAX_CALL,	 /* name(list) */
	D_SYNTAX_INDEX,	 /* left[list] */
	D_SYNTAX_MEMBER, /* left.name or left->name */
	D_SYNTAX_UNARY,
	D_SYNTAX_BINARY,
	D_SYNTAX_ASSIGN, /* also op=, ++ and -- */
	D_SYNTAX_CONDITIONAL,
	D_SYNTAX_COMMA,
	D_SYNTAX_CAST,
	D_SYNTAX_SIZEOF, /* of left or of type */
	D_SYNTAX_OFFSETOF,
	D_SYNTAX_STRINGOF,
	D_SYNTAX_XLATE,
	D_SYNTAX_IF, /* a statement, whose branches are lists */
	D_SYNTAX_KINDS,
};

struct d_syntax {
	enum d_syntax_kind kind;
	struct d_position position;
	struct d_syntax *next; /* in a list of statements or arguments */
	struct d_syntax *left, *right, *otherwise;
	struct d_syntax *list;
	uint32_t count;	  /* of the list */
	const char *text; /* a name, a string's contents, or an operator as it was written */
	enum d_operator op;
	enum d_scope scope;
	bool arrow, postfix;
	int64_t value;
	struct d_type *type;
};

static inline bool d_is_comparison(enum d_operator op)
{
	return op >= D_OP_EQ && op <= D_OP_GE;
}
