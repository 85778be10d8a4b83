/*
 * A script with its meaning: every name resolved, every inline expanded, every conversion written
 * out. A node can have several parents. An integer's value is always extended to 64 bits as its
 * type says, and a string, array or struct evaluates to its address.
 */
#pragma once

#include "dlang/compiler.h"

enum d_node_kind {
	D_NODE_CONSTANT,
	D_NODE_STRING,

	/* These four are places. */
	D_NODE_VARIABLE,
	D_NODE_DEREFERENCE,
	D_NODE_MEMBER,
	D_NODE_ELEMENT, /* of an array whose size is known */

	D_NODE_ADDRESS,
	D_NODE_BINARY, /* both operands have one type, but for a shift */
	D_NODE_CONDITIONAL,
	D_NODE_SEQUENCE, /* of the arguments; its value is the last one's */
	D_NODE_ASSIGN,
	D_NODE_OLD_VALUE, /* of the place that the nearest assignment is about to change */
	D_NODE_CAST,
	D_NODE_CALL,
	D_NODE_RECORD, /* a struct made from `keys`, each a member's value */
	D_NODE_ACTION,
	D_NODE_AGGREGATE, /* `keys`; left is the amount, and right the bucket */

	/* These never reach the emitter. */
	D_NODE_TRANSLATED,
	D_NODE_AGGREGATION,
	D_NODE_KINDS,
};

struct d_node {
	enum d_node_kind kind;
	struct d_type *type;
	struct d_node *left, *right, *otherwise;
	struct d_node **arguments;
	uint32_t count;
	enum d_operator op;
	int64_t value;
	const char *text;
	bool postfix;
	bool read_only;

	struct d_values keys;
	struct d_member member;
	const struct d_name *variable;
	const struct d_function *function;
	const struct d_translator *translator;
	struct d_aggregation *aggregation;
	struct d_action *action;

	struct d_position position; /* in the user's text */
	int height;
};

struct d_emitter;

/* A subroutine, or with a name that begins with $ one that only the library can call. */
struct d_function {
	const char *name;
	const char *result;	/* a type */
	const char *parameters; /* types, with commas between; a "?" marks one as optional */

	/* One of these four says what it does. */
	const char *routine;	/* in bpf/d_routines.bpf.c */
	const char *definition; /* in the library's D, of the parameters a and b */
	void (*emit)(struct d_emitter *e, const struct d_node *call);
	int helper;

	bool reads_task;
	int64_t absent; /* the value of a parameter that is left out */
	/* May refuse a call, or change it. */
	void (*check)(struct d_compiler *c, struct d_node *call);
};

/* functions.c */
const struct d_function *d_function_find(const char *name);

static inline bool d_is_place(const struct d_node *node)
{
	return node->kind >= D_NODE_VARIABLE && node->kind <= D_NODE_ELEMENT;
}

/* A pointer to translated data has no address, and so is not one. */
static inline bool d_has_scalar(const struct d_node *node)
{
	return d_is_scalar(node->type) && node->kind != D_NODE_TRANSLATED;
}

static inline bool d_is_null(const struct d_node *node)
{
	return node->kind == D_NODE_CONSTANT && !node->value;
}

/* Whether a variable lives in a map, and exists only while it is not zero. */
static inline bool d_is_dynamic(const struct d_name *variable)
{
	return variable->scope == D_THREAD || variable->parameters;
}

/* The bytes that a value takes in a variable, key or record. A string keeps all of its size. */
uint32_t d_stored_size(const struct d_type *type);
