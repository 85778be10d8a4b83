/* A profile merged by the names of its functions: the root, its threads, and their calls. */
#pragma once

#include "profile/profile.h"

enum function_kind {
	FUNCTION_PROGRAM,
	FUNCTION_LIBRARY,
	FUNCTION_KERNEL,
	FUNCTION_GENERATED,
	FUNCTION_SCRIPT,
	FUNCTION_MARK,
	FUNCTION_THREAD, /* and the root */
};

struct tree_function {
	const char *name, *module; /* module is "" if it has none */
	enum function_kind kind;
	size_t index;
	enum language language;
	uint64_t self, total; /* a sample counts once, however often its stack has the function */
	uint64_t last_stack;  /* that added to total */
};

struct tree_node {
	struct tree_function *function;
	uint64_t self, total;
	VEC(struct tree_node *) children; /* in order of name */
};

struct call_tree {
	struct arena arena;
	VEC(struct tree_function *) functions;
	VEC(struct tree_node *) nodes; /* the root is first */
};

#define AUTO_CALL_TREE CLEANUP(call_tree_deinit) struct call_tree

void call_tree_init(struct call_tree *tree, const struct profile *profile);
void call_tree_deinit(struct call_tree *tree);

enum function_kind place_kind(const struct place *place);
