/* The functions that took the most time themselves, and then those that called for the most. */
#include <inttypes.h>

#include "model/report.h"
#include "profile/call_tree.h"
#include "profile/formats.h"

#define ROWS_BY_SELF 25
#define ROWS_BY_TOTAL 15
#define FUNCTION_COLUMN 48
#define MODULE_WIDTH 20

static int by_name(const struct tree_function *a, const struct tree_function *b)
{
	return strcmp(a->name, b->name) ?: strcmp(a->module, b->module);
}

static int by_self(const void *left, const void *right)
{
	const struct tree_function *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: by_name(a, b);
}

static int by_total(const void *left, const void *right)
{
	const struct tree_function *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: by_name(a, b);
}

static void write_row(struct page *page, const struct tree_function *function, uint64_t samples)
{
	AUTO_STRBUF name = {};

	page_put(page, function->self ? STYLE_BOLD : STYLE_DIM, "%6.1f%%",
		 100.0 * (double)function->self / (double)samples);
	page_put(page, STYLE_PLAIN, " %6.1f%% %8" PRIu64 "  ",
		 100.0 * (double)function->total / (double)samples, function->self);
	page_put(page, function->kind == FUNCTION_KERNEL ? STYLE_WARNING : STYLE_NAME, "%.*s",
		 page->verbose ? INT32_MAX : MODULE_WIDTH, function->module);
	page_tab(page, FUNCTION_COLUMN);
	function_abbreviate(&name, function->name,
			    page->verbose ? SIZE_MAX : PAGE_WIDTH - FUNCTION_COLUMN);
	page_put(page, STYLE_PLAIN, "%s", strbuf_string(&name));
	page_end_line(page);
}

static void write_table(struct page *page, const struct profile *profile)
{
	AUTO_VEC VEC(struct tree_function) rows = {};
	size_t leaves = 0, shown;
	AUTO_CALL_TREE tree;

	call_tree_init(&tree, profile);
	vec_for_each(function, &tree.functions) {
		if ((*function)->kind == FUNCTION_THREAD)
			continue;
		vec_push(&rows, **function);
		leaves += (*function)->self > 0;
	}
	vec_sort(&rows, by_self);
	leaves = page->verbose ? leaves : MIN(leaves, ROWS_BY_SELF);
	shown = page->verbose ? rows.count : MIN(rows.count, leaves + ROWS_BY_TOTAL);
	if (rows.count > leaves)
		qsort(rows.items + leaves, rows.count - leaves, sizeof(*rows.items), by_total);

	page_end_line(page);
	page_put(page, STYLE_DIM, "%7s %7s %8s  %-*s  FUNCTION", "SELF", "TOTAL", "SAMPLES",
		 MODULE_WIDTH, "MODULE");
	page_end_line(page);
	for (size_t i = 0; i < shown; i++)
		write_row(page, &rows.items[i], profile->samples);
	if (shown < rows.count)
		page_paragraph(page, 2, STYLE_DIM, "... %zu more; --verbose shows all",
			       rows.count - shown);
}

void profile_write_top(struct page *page, const struct profile *profile)
{
	AUTO_VEC string_vec notes = {};
	AUTO_STRBUF summary = {};
	AUTO_ARENA arena = {};

	profile_summary(profile, &summary);
	page_paragraph(page, 0, STYLE_BOLD, "Profile of %s", profile->target);
	page_paragraph(page, 0, STYLE_PLAIN, "%s", strbuf_string(&summary));
	profile_notes(profile, &arena, &notes);
	vec_for_each(note, &notes)
		page_paragraph(page, 0, STYLE_WARNING, "Note: %s", *note);
	if (profile->samples)
		write_table(page, profile);
}
