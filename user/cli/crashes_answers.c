#include "cli/crashes_answers.h"

#include <errno.h>

#include "base/map.h"
#include "crash/saved_crash.h"
#include "model/dates.h"
#include "model/records_json.h"
#include "render/crash_tables.h"
#include "render/crashes_html.h"
#include "store/core_file.h"

#define NAMED_CANDIDATES 5

struct answer {
	struct question *question;
	struct output output;
	size_t shown;
	bool more;
	struct map groups_shown;
	const char *group;  /* whose example is wanted: that may be from before an upgrade */
	string_vec caveats; /* sentences on what the answer may lack, or have wrongly */
	struct arena arena;
};

#define AUTO_ANSWER CLEANUP(answer_deinit) struct answer

static void answer_deinit(struct answer *a)
{
	output_close(&a->output);
	map_deinit(&a->groups_shown);
	vec_free(&a->caveats);
	arena_deinit(&a->arena);
}

static int add_doubts(struct answer *a, struct error *error)
{
	CLEANUP(crash_doubts_deinit) struct crash_doubts doubts = {};
	const struct question *q = a->question;
	int result =
		q->filter.only_new ? q->source->doubts(q->source, &q->filter, &doubts, error) : 0;

	doubts_describe(&doubts, q->filter.since, &a->arena, &a->caveats);
	return result;
}

static int find_groups(struct answer *a, struct crash_groups *groups, struct error *error)
{
	const struct question *q = a->question;
	int result = q->source->top(q->source, &q->filter, q->limit, groups, error);

	gaps_describe(groups, &a->arena, &a->caveats);
	return result || !groups->groups.count ? result : add_doubts(a, error);
}

static int open_output(struct answer *a, struct error *error)
{
	return output_open(&a->output, &a->question->output, error);
}

static int put_html_report(void *context, struct stored_crash *crash, struct error *error)
{
	struct answer *a = context;
	const char *signature = a->group ?: crash->report.signature;

	crash->report.signature = signature;
	crashes_html_report(&a->output.page.text, &crash->report,
			    !map_get(&a->groups_shown, signature, strlen(signature)), !a->shown++);
	map_put(&a->groups_shown, signature, strlen(signature), a);
	return 0;
}

/* A sample if there is one, or else a brief. Returns how many it visited. */
static int visit_newest(struct crash_source *source, struct crash_filter filter,
			crash_visitor *visit, void *context, struct error *error)
{
	int result;

	filter.samples_only = true;
	result = source->list(source, &filter, 1, visit, context, error);
	filter.samples_only = false;
	return result ?: source->list(source, &filter, 1, visit, context, error);
}

static int put_html_example(struct answer *a, const struct crash_group *group, struct error *error)
{
	struct crash_filter filter = a->question->filter;
	int result;

	if (map_get(&a->groups_shown, group->signature, strlen(group->signature)))
		return 0;
	/* Over a fleet, looking through all time for each group's would take long. */
	filter.signature = a->group = group->signature;
	filter.since = MAX(filter.since, group->last - MIN(group->last, NS_PER_HOUR));
	filter.until = group->last + 1;
	filter.only_new = false;
	result = visit_newest(a->question->source, filter, put_html_report, a, error);
	return MIN(result, 0);
}

/* Every group that is shown has a report. A list has those of its crashes too. */
static int answer_in_html(struct question *q, bool listing, struct error *error)
{
	CLEANUP(crash_groups_deinit) struct crash_groups groups = {};
	AUTO_ANSWER a = { q };
	int result = find_groups(&a, &groups, error);

	result = result ?: crash_source_trends(q->source, &q->filter, &groups, error);
	result = result ?: open_output(&a, error);
	if (result)
		return result;
	crashes_html_begin(&a.output.page.text, &groups, q->source->name, strbuf_string(&q->scope),
			   &a.caveats);
	if (listing)
		result = crash_source_pages(q->source, &q->filter, q->limit, put_html_report, NULL,
					    &a, error);
	vec_for_each(group, &groups.groups)
		result = result ?: put_html_example(&a, group, error);
	crashes_html_end(&a.output.page.text);
	return result ?: output_flush(&a.output, 0, error);
}

static void say_there_are_none(struct question *q)
{
	if (!q->output.json)
		notice("no crashes in %s%s%s", q->source->name, q->scope.size ? " match " : "",
		       strbuf_string(&q->scope));
}

static int put_listed(void *context, struct stored_crash *crash, struct error *error)
{
	struct answer *a = context;
	int result = a->shown ? 0 : open_output(a, error);

	a->more = a->shown == a->question->limit;
	if (result || a->more)
		return result;
	if (!a->output.json && !a->shown)
		crash_line_heading(&a->output.page, a->question->fleet);
	if (a->output.json)
		output_crash(&a->output, &crash->report);
	else
		crash_line(&a->output.page, &crash->report, a->question->fleet);
	a->shown++;
	return 0;
}

static int flush_page(void *context, struct error *error)
{
	struct answer *a = context;

	return a->shown ? output_flush(&a->output, 0, error) : open_output(a, error);
}

int answer_list(struct question *q, struct error *error)
{
	AUTO_ANSWER a = { q };
	int result;

	if (q->html)
		return answer_in_html(q, true, error);
	result = crash_source_pages(q->source, &q->filter, MAX(q->limit + 1, q->limit), put_listed,
				    flush_page, &a, error);
	if (!result && !a.shown)
		say_there_are_none(q);
	if (!result && a.more)
		notice("these are the newest %zu; --limit 0 lists them all", a.shown);
	if (!result && a.shown)
		result = add_doubts(&a, error);
	vec_for_each(sentence, &a.caveats)
		notice("%s", *sentence);
	return result;
}

/* With JSON they go to stderr, so that every record is still a group. */
static void put_caveats(struct answer *a, const struct crash_groups *groups)
{
	vec_for_each(sentence, &a->caveats) {
		if (a->output.json || !groups->groups.count) {
			notice("%s", *sentence);
			continue;
		}
		page_put(&a->output.page, STYLE_WARNING, "%s", *sentence);
		page_end_line(&a->output.page);
	}
}

int answer_top(struct question *q, struct error *error)
{
	CLEANUP(crash_groups_deinit) struct crash_groups groups = {};
	AUTO_ANSWER a = { q };
	int result;

	if (q->html)
		return answer_in_html(q, false, error);
	result = find_groups(&a, &groups, error) ?: open_output(&a, error);
	if (result)
		return result;
	if (!groups.groups.count)
		say_there_are_none(q);
	else if (!q->output.json)
		groups_text(&a.output.page, &groups, q->fleet);
	vec_for_each(group, &groups.groups)
		if (q->output.json)
			group_to_json(&a.output.page.text, group);
	put_caveats(&a, &groups);
	return output_flush(&a.output, 0, error);
}

/* Takes over the crash, unless there was one before it. Notes the id or signature of each. */
struct search {
	struct saved_crash *crash;
	struct strbuf names;
	size_t count;
};

static int keep_first(void *context, struct stored_crash *crash, struct error *error)
{
	struct search *search = context;

	strbuf_printf(&search->names, " %s", crash->snapshot.id);
	if (!search->count++)
		saved_crash_take(search->crash, crash);
	return 0;
}

static int find_by_signature(struct question *q, struct search *search, struct error *error)
{
	CLEANUP(crash_groups_deinit) struct crash_groups groups = {};
	struct crash_filter filter = q->filter;
	size_t own = 0;
	int result;

	filter.signature = q->which;
	result = q->source->top(q->source, &filter, NAMED_CANDIDATES, &groups, error);
	/* A former signature also finds its successors, but names its own crashes best. */
	vec_for_each(group, &groups.groups)
		own += signature_has_prefix(group->signature, q->which);
	if (!result &&
	    (groups.groups.count == 1 || (own == 1 && groups.all_groups == groups.groups.count) ||
	     (groups.groups.count && strlen(q->which) == strlen(groups.groups.items->signature))))
		return visit_newest(q->source, filter, keep_first, search, error);
	vec_for_each(group, &groups.groups)
		strbuf_printf(&search->names, " %s", group->signature);
	search->count = groups.groups.count;
	return result;
}

static int find(struct question *q, struct saved_crash *crash, struct error *error)
{
	bool by_signature = q->which[0] == 'v';
	struct crash_filter filter = q->filter;
	struct search search = { crash };
	int result;

	if (!q->source)
		return saved_crash_open(crash, q->which, error);
	filter.id = q->which;
	result = by_signature ? find_by_signature(q, &search, error)
			      : q->source->list(q->source, &filter, NAMED_CANDIDATES, keep_first,
						&search, error);
	if (result >= 0 && search.count > 1) {
		result = error_set(error, EINVAL, "more than one %s begins with %s",
				   by_signature ? "signature" : "id", q->which);
		error_hint(error, "give more of it; some that match:%s",
			   strbuf_string(&search.names));
	} else if (result >= 0 && !search.count) {
		result = error_set(error, ENOENT, "%s has no crash %s", q->source->name, q->which);
		error_hint(error, "the older crashes of a loop are only counted; see what there is "
				  "with: faulttrace crashes list");
	}
	strbuf_deinit(&search.names);
	return MIN(result, 0);
}

int answer_show(struct question *q, struct error *error)
{
	CLEANUP(saved_crash_deinit) struct saved_crash crash = {};
	AUTO_ANSWER a = { q };
	int result = find(q, &crash, error) ?: open_output(&a, error);

	if (result)
		return result;
	if (!q->source || (!q->fleet && crash.meta.sample && crash.snapshot.threads.count))
		saved_crash_reanalyse(&crash, &q->search);
	if (q->source && !crash.meta.sample)
		vec_push(&crash.saved.notes,
			 arena_printf(&crash.saved.arena,
				      "this one was kept in brief; for a sample in full, show %s",
				      crash.saved.signature));
	if (!q->html) {
		output_crash(&a.output, crash.report);
		return output_flush(&a.output, 0, error);
	}
	crashes_html_begin(&a.output.page.text, NULL, q->source ? q->source->name : q->which, "",
			   &a.caveats);
	crashes_html_report(&a.output.page.text, crash.report, true, true);
	crashes_html_end(&a.output.page.text);
	return output_flush(&a.output, 0, error);
}

int answer_export(struct question *q, struct error *error)
{
	CLEANUP(saved_crash_deinit) struct saved_crash crash = {};
	AUTO_ANSWER a = { q };
	int result = find(q, &crash, error);

	if (!result && q->source && (q->fleet || !crash.meta.sample)) {
		error_set(error, ENODATA, "crash %s has no core: %s", crash.snapshot.id,
			  q->fleet ? "memory never leaves its host" : "it was kept only in brief");
		error_hint(error, "on %s, run: faulttrace crashes export %s -o CORE",
			   crash.snapshot.host ?: "its host",
			   crash.meta.sample ? crash.snapshot.id : crash.saved.signature);
		return -ENODATA;
	}
	if (!result && q->source && !crash.snapshot.threads.count) {
		error_set(error, ENODATA, "crash %s has no core: none of its memory was kept",
			  crash.snapshot.id);
		error_hint(error, "its notes say why: faulttrace crashes show %s",
			   crash.snapshot.id);
		return -ENODATA;
	}
	result = result ?: open_output(&a, error);
	if (result)
		return result;
	core_file_build(crash.report, &a.output.page.text);
	return output_flush(&a.output, 0, error);
}
