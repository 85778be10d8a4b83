/* The flame graph: flame.html, with the profile as JSON in the place that it marks. */
#include "base/json.h"
#include "profile/call_tree.h"
#include "profile/formats.h"

#define DATA_MARK "@PROFILE@"

__asm__(".pushsection .rodata\n"
	"flame_html: .incbin \"user/profile/flame.html\"\n"
	".byte 0\n"
	".popsection");
extern const char flame_html[] __attribute__((visibility("hidden")));

/* Controls would be invisible on a page, or would reorder what is around them. */
static void put_text(struct strbuf *out, const char *name, const char *text)
{
	AUTO_STRBUF escaped = {};

	text_escape_string(&escaped, text);
	json_string(out, name, strbuf_string(&escaped));
}

/* Three numbers for a node, and then its children. */
static void put_node(struct strbuf *out, const struct tree_node *node)
{
	json_uint(out, NULL, node->function->index);
	json_uint(out, NULL, node->total);
	json_uint(out, NULL, node->children.count);
	vec_for_each(child, &node->children)
		put_node(out, *child);
}

static void put_tree(struct strbuf *out, const struct profile *profile)
{
	static const char *const kinds[] = {
		[FUNCTION_PROGRAM] = "program", [FUNCTION_LIBRARY] = "library",
		[FUNCTION_KERNEL] = "kernel",	[FUNCTION_GENERATED] = "generated",
		[FUNCTION_MARK] = "mark",	[FUNCTION_THREAD] = "thread",
	};
	AUTO_CALL_TREE tree;

	call_tree_init(&tree, profile);
	json_open(out, "functions", '[');
	vec_for_each(function, &tree.functions) {
		json_open(out, NULL, '[');
		put_text(out, NULL, (*function)->name);
		put_text(out, NULL, (*function)->module);
		json_string(out, NULL,
			    language_name((*function)->language) ?: kinds[(*function)->kind]);
		json_close(out, ']');
	}
	json_close(out, ']');
	json_open(out, "nodes", '[');
	put_node(out, tree.nodes.items[0]);
	json_close(out, ']');
}

static void put_profile(struct strbuf *out, const struct profile *profile)
{
	AUTO_VEC string_vec notes = {};
	AUTO_STRBUF summary = {};
	AUTO_ARENA arena = {};

	json_open(out, NULL, '{');
	put_text(out, "target", profile->target);
	put_text(out, "clock", profile->wall ? "wall-clock" : "CPU");
	json_time(out, "time", profile->start_time);
	profile_summary(profile, &summary);
	put_text(out, "summary", strbuf_string(&summary));
	profile_notes(profile, &arena, &notes);
	json_open(out, "notes", '[');
	vec_for_each(note, &notes)
		put_text(out, NULL, *note);
	json_close(out, ']');
	put_tree(out, profile);
	json_close(out, '}');
}

void profile_write_html(struct page *page, const struct profile *profile)
{
	const char *mark = strstr(flame_html, DATA_MARK);
	AUTO_STRBUF data = {};

	put_profile(&data, profile);
	strbuf_put(&page->text, flame_html, mark - flame_html);
	/* With no "<" in it, nothing can end the element that holds it. */
	for (size_t i = 0; i < data.size; i++) {
		if (data.data[i] == '<')
			strbuf_puts(&page->text, "\\u003c");
		else
			strbuf_putc(&page->text, data.data[i]);
	}
	strbuf_puts(&page->text, mark + strlen(DATA_MARK));
}
