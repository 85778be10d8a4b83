#include "profile/call_tree.h"

#include "base/text.h"

struct builder {
	struct call_tree *tree;
	struct map by_name, by_place, by_parent;
	uint64_t stacks;
};

enum function_kind place_kind(const struct place *place)
{
	if (place->kernel)
		return FUNCTION_KERNEL;
	if (frame_is_script(place->frames))
		return FUNCTION_SCRIPT;
	if (!place->module)
		return place->generated ? FUNCTION_GENERATED : FUNCTION_MARK;
	return matches_any(place_module_name(place), "*.so *.so.* [[]*") ? FUNCTION_LIBRARY
									 : FUNCTION_PROGRAM;
}

static struct tree_function *function_named(struct builder *b, const char *name, const char *module,
					    enum function_kind kind)
{
	struct call_tree *tree = b->tree;
	struct tree_function *function;
	AUTO_STRBUF key = {};

	strbuf_printf(&key, "%d%s/%s", kind, module, name);
	function = map_get(&b->by_name, key.data, key.size);
	if (function)
		return function;
	function = arena_alloc(&tree->arena, sizeof(*function));
	*function = (struct tree_function){ arena_strdup(&tree->arena, name), module, kind,
					    tree->functions.count };
	vec_push(&tree->functions, function);
	map_put(&b->by_name, key.data, key.size, function);
	return function;
}

static struct tree_function *function_at(struct builder *b, const struct place *place, size_t index)
{
	const struct frame *key = &place->frames[index];
	struct tree_function *function = map_get(&b->by_place, KEY(key));
	AUTO_STRBUF name = {};

	if (function)
		return function;
	place_label(&name, place, index);
	function = function_named(b, strbuf_string(&name),
				  place_is_mark(place) ? "" : place_module_name(place),
				  place_kind(place));
	function->language = key->language;
	map_put(&b->by_place, KEY(key), function);
	return function;
}

/* Counts samples in a node's child, or in the root if parent is NULL. */
static struct tree_node *descend(struct builder *b, struct tree_node *parent,
				 struct tree_function *function, uint64_t count)
{
	const void *key[] = { parent, function };
	struct tree_node *node = map_get(&b->by_parent, KEY(key));

	if (!node) {
		node = arena_alloc(&b->tree->arena, sizeof(*node));
		node->function = function;
		map_put(&b->by_parent, KEY(key), node);
		vec_push(&b->tree->nodes, node);
		if (parent)
			vec_push(&parent->children, node);
	}
	node->total += count;
	if (function->last_stack != b->stacks)
		function->total += count;
	function->last_stack = b->stacks;
	return node;
}

static void add_stack(struct builder *b, struct tree_function *all, struct counted_stack counted)
{
	struct tree_node *node;

	b->stacks++;
	node = descend(b, descend(b, NULL, all, counted.count),
		       function_named(b, counted.stack->thread, "", FUNCTION_THREAD),
		       counted.count);
	for (size_t i = counted.depth; i--;) {
		const struct place *place = counted.stack->places[i];

		for (size_t j = place->count; j--;)
			node = descend(b, node, function_at(b, place, j), counted.count);
	}
	node->self += counted.count;
	node->function->self += counted.count;
}

static int by_name(const void *left, const void *right)
{
	const struct tree_function *a = (*(const struct tree_node *const *)left)->function;
	const struct tree_function *b = (*(const struct tree_node *const *)right)->function;

	return strcmp(a->name, b->name) ?: strcmp(a->module, b->module);
}

void call_tree_init(struct call_tree *tree, const struct profile *profile)
{
	struct builder b = { tree };
	struct tree_function *all;

	*tree = (struct call_tree){};
	all = function_named(&b, "all", "", FUNCTION_THREAD);
	descend(&b, NULL, all, 0);
	map_for_each(entry, &profile->stacks)
		add_stack(&b, all, profile_stack_of(entry));
	vec_for_each(node, &tree->nodes)
		vec_sort(&(*node)->children, by_name);
	map_deinit(&b.by_name);
	map_deinit(&b.by_place);
	map_deinit(&b.by_parent);
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_for_each(node, &tree->nodes)
		vec_free(&(*node)->children);
	vec_free(&tree->nodes);
	vec_free(&tree->functions);
	arena_deinit(&tree->arena);
}
