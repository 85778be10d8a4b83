/* A line for each stack, as flame graph tools take it: THREAD;OUTERMOST;...;INNERMOST COUNT */
#include <inttypes.h>

#include "profile/call_tree.h"
#include "profile/formats.h"

static void put_name(struct strbuf *line, const struct tree_function *function)
{
	size_t start = line->size;

	text_escape_string(line, function->name[0] ? function->name : "[unnamed]");
	for (size_t i = start; i < line->size; i++)
		if (line->data[i] == ';')
			line->data[i] = ':';
	strbuf_puts(line, function->kind == FUNCTION_KERNEL ? "_[k]" : "");
}

static void write_children(struct strbuf *out, struct strbuf *line, const struct tree_node *node)
{
	size_t size = line->size;

	vec_for_each(child, &node->children) {
		strbuf_puts(line, size ? ";" : "");
		put_name(line, (*child)->function);
		if ((*child)->self)
			strbuf_printf(out, "%s %" PRIu64 "\n", strbuf_string(line), (*child)->self);
		write_children(out, line, *child);
		line->size = size;
	}
}

void profile_write_folded(struct page *page, const struct profile *profile)
{
	AUTO_STRBUF line = {};
	AUTO_CALL_TREE tree;

	call_tree_init(&tree, profile);
	write_children(&page->text, &line, tree.nodes.items[0]);
	if (profile->lost_samples)
		strbuf_printf(&page->text, "[lost] %" PRIu64 "\n", profile->lost_samples);
}
