#include "model/crash_query.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/dates.h"

#define PAGE_ROWS 1000
#define EQUAL "$ = ?"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

bool crash_filter_is_empty(const struct crash_filter *f)
{
	return !(f->since || f->until || f->exe || f->unit || f->host || f->kind || f->pod ||
		 f->signature || f->container || f->id || f->not_kind_count || f->label_count ||
		 f->samples_only || f->after_time);
}

void stored_crash_deinit(struct stored_crash *crash)
{
	report_deinit(&crash->report);
	snapshot_deinit(&crash->snapshot);
}

void stored_crash_blank(struct stored_crash *crash, const char *kind)
{
	enum cause_kind parsed = cause_kind_parse(kind);

	crash->snapshot.arch = arch_by_name(NULL);
	crash->report = (struct report){
		.snapshot = &crash->snapshot,
		.is_blank = true,
		.thread_name = "",
		.backtrace.incomplete = "its report cannot be read",
		.cause = { parsed == CAUSE_KINDS ? CAUSE_UNKNOWN : parsed,
			   "Its report is damaged, and only its labels are left",
			   .next_step = "Look at another crash with the same signature" },
	};
}

void stored_crash_finish(struct stored_crash *crash)
{
	crash->snapshot.id = crash->snapshot.id ?: "";
	crash->report.signature = crash->report.signature ?: "";
	crash->report.meta = &crash->meta;
}

void crash_group_saw(struct crash_group *group, const char *build_id, const char *image,
		     uint64_t first, uint64_t last)
{
	if (build_id)
		vec_push(&group->builds, { .name = build_id, .first = first, .last = last });
	if (image)
		vec_push(&group->images, { .name = image, .first = first, .last = last });
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct sighting *)a)->name, ((const struct sighting *)b)->name);
}

static int latest_first(const void *a, const void *b)
{
	const struct sighting *one = a, *other = b;

	return one->last == other->last ? by_name(a, b) : one->last > other->last ? -1 : 1;
}

static void merge_sightings(sighting_vec *sightings)
{
	struct sighting *kept = sightings->items;

	if (!sightings->count)
		return;
	vec_sort(sightings, by_name);
	vec_for_each(each, sightings) {
		if (by_name(kept, each))
			*++kept = *each;
		kept->first = MIN(kept->first, each->first);
		kept->last = MAX(kept->last, each->last);
	}
	sightings->count = kept - sightings->items + 1;
	vec_sort(sightings, latest_first);
}

void crash_group_finish(struct crash_group *group)
{
	merge_sightings(&group->builds);
	merge_sightings(&group->images);
}

void crash_doubts_deinit(struct crash_doubts *doubts)
{
	vec_free(&doubts->splits);
	arena_deinit(&doubts->arena);
}

void crash_groups_deinit(struct crash_groups *groups)
{
	vec_for_each(group, &groups->groups) {
		vec_free(&group->builds);
		vec_free(&group->images);
	}
	vec_free(&groups->groups);
	vec_free(&groups->gaps);
	arena_deinit(&groups->arena);
}

void crash_groups_count(struct crash_groups *groups, const char *signature, uint64_t bucket,
			uint64_t count)
{
	if (bucket >= TREND_BUCKETS)
		return;
	groups->trend[bucket] += count;
	vec_for_each(group, &groups->groups)
		if (streq(group->signature, signature))
			group->trend[bucket] += count;
}

struct paging {
	crash_visitor *visit;
	void *context;
	uint64_t last_time;
	struct strbuf last_id;
};

static int visit_and_remember(void *context, struct stored_crash *crash, struct error *error)
{
	struct paging *paging = context;

	paging->last_time = crash->snapshot.time;
	paging->last_id.size = 0;
	strbuf_puts(&paging->last_id, crash->snapshot.id);
	return paging->visit(paging->context, crash, error);
}

int crash_source_pages(struct crash_source *source, const struct crash_filter *filter, size_t limit,
		       crash_visitor *visit, int (*end_page)(void *context, struct error *error),
		       void *context, struct error *error)
{
	struct paging paging = { visit, context };
	struct crash_filter rest = *filter;
	int count = PAGE_ROWS;

	for (; limit && count == PAGE_ROWS; limit -= count) {
		AUTO_FREE char *after = must_strdup(strbuf_string(&paging.last_id));

		rest.after_time = paging.last_time;
		rest.after_id = after;
		count = source->list(source, &rest, MIN(limit, PAGE_ROWS), visit_and_remember,
				     &paging, error);
		if (count >= 0 && end_page)
			count = end_page(context, error) ?: count;
	}
	strbuf_deinit(&paging.last_id);
	return MIN(count, 0);
}

int crash_source_trends(struct crash_source *source, const struct crash_filter *filter,
			struct crash_groups *groups, struct error *error)
{
	static const unsigned int minutes[] = { 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440 };
	uint64_t now = clock_ns(CLOCK_REALTIME), step = 0;
	uint64_t end = filter->until ? MIN(filter->until - 1, now) : now, start = end;

	vec_for_each(group, &groups->groups) {
		start = MIN(start, filter->since ?: group->first);
		end = MAX(end, group->last);
	}
	for (size_t i = 0; !step || end / step - start / step >= TREND_BUCKETS; i++)
		step = i < ARRAY_SIZE(minutes) ? minutes[i] * NS_PER_MINUTE : step + NS_PER_DAY;
	groups->trend_step = step;
	groups->trend_start = (MAX(end / step + 1, TREND_BUCKETS) - TREND_BUCKETS) * step;
	return groups->groups.count ? source->trends(source, filter, groups, error) : 0;
}

const char *label_text(const char *text, struct arena *arena)
{
	AUTO_STRBUF valid = {};

	for (size_t left = text ? strlen(text) : 0, length; left; left -= length, text += length) {
		uint32_t ignored;

		length = utf8_decode(text, left, &ignored);
		if (length)
			strbuf_put(&valid, text, length);
		else
			strbuf_puts(&valid, REPLACEMENT_CHARACTER);
		length = MAX(length, 1);
	}
	return text ? arena_copy(arena, valid.data, valid.size) : NULL;
}

struct condition {
	struct strbuf *sql;
	const struct sql_dialect *dialect;
	struct arena arena;
};

static void put_test(struct condition *c, const char *form, const char *column, const char *text)
{
	for (; *form; form++) {
		if (*form == '$')
			strbuf_puts(c->sql, column);
		else if (*form == '?')
			c->dialect->quote(c->sql, label_text(text, &c->arena));
		else
			strbuf_putc(c->sql, *form);
	}
}

static void require(struct condition *c, const char *column, const char *form, const char *text)
{
	if (!text)
		return;
	strbuf_puts(c->sql, " AND ");
	put_test(c, form, column, text);
}

/* Takes pairs of a form and a text. A pair that lacks either is left out. */
static void require_any(struct condition *c, const char *column, const char *tests[][2],
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!tests[i][0] || !tests[i][1])
			continue;
		strbuf_puts(c->sql, i ? " OR " : " AND (");
		put_test(c, tests[i][0], column, tests[i][1]);
	}
	strbuf_putc(c->sql, ')');
}

static void require_program(struct condition *c, const struct crash_filter *filter)
{
	const char *exes[][2] = {
		{ EQUAL, filter->exe },
		{ EQUAL, filter->exe_target },
		{ c->dialect->suffix_test, arena_printf(&c->arena, "/%s", filter->exe ?: "") },
		{ c->dialect->comm_test, filter->exe },
	};
	const char *units[][2] = {
		{ EQUAL, filter->unit },
		{ EQUAL, arena_printf(&c->arena, "%s.service", filter->unit ?: "") },
	};

	if (filter->exe)
		require_any(c, "exe", exes, ARRAY_SIZE(exes));
	if (filter->unit)
		require_any(c, "unit", units, ARRAY_SIZE(units));
}

static void require_signature(struct condition *c, const char *prefix,
			      const struct lineage *lineage)
{
	static const char *const versions[] = SIGNATURE_VERSIONS;
	AUTO_VEC string_vec related = {};

	strbuf_puts(c->sql, " AND (");
	put_test(c, c->dialect->prefix_test, "signature", prefix);
	for (size_t i = 0; prefix[0] != 'v' && i < ARRAY_SIZE(versions); i++) {
		strbuf_puts(c->sql, " OR ");
		put_test(c, c->dialect->prefix_test, "signature",
			 arena_printf(&c->arena, "%s%s", versions[i], prefix));
	}
	lineage_related(lineage, prefix, &related);
	vec_for_each(each, &related)
		put_test(c, each == related.items ? " OR $ IN (?" : ",?", "signature", *each);
	strbuf_puts(c->sql, related.count ? "))" : ")");
}

static void require_label(struct condition *c, const struct crash_label *label)
{
	strbuf_puts(c->sql, " AND ");
	c->dialect->label_test(
		c->sql, c->dialect->labels,
		&(struct crash_label){ .key = label_text(label->key, &c->arena),
				       .value = label_text(label->value, &c->arena) });
}

char *crash_filter_to_sql(const struct crash_filter *filter, const struct sql_dialect *dialect,
			  const struct lineage *lineage)
{
	struct strbuf text = {}, *sql = &text;
	const char *time = dialect->time_column, *prefix = dialect->prefix_test;
	struct condition c = { sql, dialect };

	strbuf_printf(sql, "%s >= %" PRIu64, time, filter->since);
	if (filter->until)
		strbuf_printf(sql, " AND %s < %" PRIu64, time, filter->until);
	if (filter->after_time) {
		strbuf_printf(sql, " AND %s <= %" PRIu64 " AND (%s < %" PRIu64 " OR ", time,
			      filter->after_time, time, filter->after_time);
		put_test(&c, "$ < ?)", "id", filter->after_id);
	}
	if (filter->samples_only)
		strbuf_puts(sql, " AND sample = 1");
	require_program(&c, filter);
	require(&c, "host", EQUAL, filter->host);
	require(&c, "kind", EQUAL, filter->kind);
	for (size_t i = 0; i < filter->not_kind_count; i++)
		require(&c, "kind", "$ != ?", filter->not_kinds[i]);
	require(&c, "pod", EQUAL, filter->pod);
	for (size_t i = 0; i < filter->label_count; i++)
		require_label(&c, &filter->labels[i]);
	if (filter->signature)
		require_signature(&c, filter->signature, lineage);
	require(&c, "container", prefix, filter->container);
	require(&c, "id", prefix, filter->id);
	arena_deinit(&c.arena);
	return strbuf_string(sql);
}
