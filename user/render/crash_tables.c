#include "render/crash_tables.h"

#include <inttypes.h>

#include "model/dates.h"
#include "model/labels.h"

#define SHORT_BUILD_ID 12
#define HOST_WIDTH 14
#define PROGRAM_WIDTH 16
#define KIND_WIDTH 19
#define SHOWN_TIMES_DOWN 3
#define SHOWN_NAMES 3

enum {
	COLUMN_TIME = 17,
	COLUMN_AFTER_TIME = 37,

	COLUMN_SIGNATURE = 9,
	COLUMN_WHAT = 30,
};

/* Never cut short: a long value pushes the rest of its line along. */
static void put_cell(struct page *page, size_t *column, size_t width, enum style style,
		     const char *text)
{
	page_tab(page, *column);
	page_put(page, style, "%s", text ?: "-");
	*column += width + 1;
}

static const char *name_and_id(const char *name, const char *id, struct arena *arena)
{
	return name && id ? arena_printf(arena, "%s (%s)", name, id) : name ?: id;
}

void container_facts(const struct crash_meta *meta, struct arena *arena,
		     struct crash_label facts[CONTAINER_FACTS])
{
	const char *const pairs[CONTAINER_FACTS][2] = {
		{ "namespace", labels_find(meta, LABEL_NAMESPACE) },
		{ "pod", name_and_id(labels_find(meta, LABEL_POD_NAME), meta->pod, arena) },
		{ "container",
		  name_and_id(labels_find(meta, LABEL_CONTAINER_NAME), meta->container, arena) },
		{ "image", labels_find(meta, LABEL_IMAGE) },
	};

	for (size_t i = 0; i < CONTAINER_FACTS; i++)
		facts[i] = (struct crash_label){ .key = pairs[i][0], .value = pairs[i][1] };
}

/* NAMESPACE/POD/CONTAINER and the image, or else the unit: a container's only repeats its id. */
static void put_workload(struct page *page, const struct crash_meta *meta)
{
	const char *namespace = labels_find(meta, LABEL_NAMESPACE);
	const char *pod = labels_find(meta, LABEL_POD_NAME);
	const char *container = labels_find(meta, LABEL_CONTAINER_NAME);
	const char *image = labels_find(meta, LABEL_IMAGE);

	if (namespace || pod || container)
		page_put(page, STYLE_DIM, "  %s/%s/%s", namespace ?: "?", pod ?: "?",
			 container ?: "?");
	else if (meta->unit)
		page_put(page, STYLE_DIM, "  %s", meta->unit);
	if (image)
		page_put(page, STYLE_DIM, "  %s", image);
}

void crash_line_heading(struct page *page, bool hosts)
{
	size_t column = COLUMN_AFTER_TIME;

	page_put(page, STYLE_DIM, "%-*sTIME", COLUMN_TIME, "ID");
	if (hosts)
		put_cell(page, &column, HOST_WIDTH, STYLE_DIM, "HOST");
	put_cell(page, &column, PROGRAM_WIDTH, STYLE_DIM, "PROGRAM");
	put_cell(page, &column, KIND_WIDTH, STYLE_DIM, "CAUSE");
	put_cell(page, &column, 0, STYLE_DIM, "WHERE");
	page_end_line(page);
}

void crash_line(struct page *page, const struct report *report, bool hosts)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct crash_meta *meta = report->meta;
	size_t column = COLUMN_AFTER_TIME;
	AUTO_ARENA arena = {};

	page_put(page, meta->sample ? STYLE_NAME : STYLE_PLAIN, "%s", snapshot->id);
	page_tab(page, COLUMN_TIME);
	page_put(page, STYLE_PLAIN, "%s", date_text(snapshot->time, false).text);
	if (hosts)
		put_cell(page, &column, HOST_WIDTH, STYLE_PLAIN, snapshot->host);
	put_cell(page, &column, PROGRAM_WIDTH, STYLE_BOLD,
		 snapshot->exe && !page->verbose ? base_name(snapshot->exe) : snapshot->exe);
	put_cell(page, &column, KIND_WIDTH, STYLE_PLAIN, cause_kind_name(report->cause.kind));
	put_cell(page, &column, 0, STYLE_PLAIN, labels_place(report, &arena));
	put_workload(page, meta);
	if (meta->count > 1)
		page_put(page, STYLE_WARNING, "  (last of %" PRIu64 ")", meta->count);
	if (!meta->sample)
		page_put(page, STYLE_DIM, "  (brief)");
	page_end_line(page);
}

/* Begins a line that says when, where and in which build a group was seen. */
static void put_sighting(struct page *page, const char *lead, uint64_t time, const char *host,
			 const char *build_id)
{
	page_tab(page, COLUMN_SIGNATURE);
	page_put(page, STYLE_DIM, "%s", lead);
	page_put(page, STYLE_PLAIN, "%s", date_text(time, false).text);
	if (host)
		page_put(page, STYLE_PLAIN, " on %s", host);
	if (!build_id)
		return;
	page_put(page, STYLE_DIM, " in build ");
	page_put(page, STYLE_PLAIN, "%.*s", page->verbose ? INT32_MAX : SHORT_BUILD_ID, build_id);
}

static void put_names(struct page *page, const char *noun, const sighting_vec *sightings, int width)
{
	size_t shown = page->verbose ? sightings->count : MIN(sightings->count, SHOWN_NAMES);

	if (!shown)
		return;
	page_tab(page, COLUMN_SIGNATURE);
	page_put(page, STYLE_DIM, "%s%s", noun, plural(sightings->count));
	page_tab(page, COLUMN_SIGNATURE + strlen("first seen "));
	for (size_t i = 0; i < shown; i++)
		page_put(page, STYLE_PLAIN, "%s%.*s", i ? ", " : "",
			 page->verbose ? INT32_MAX : width, sightings->items[i].name);
	if (shown < sightings->count)
		page_put(page, STYLE_DIM, " and %zu more", sightings->count - shown);
	page_end_line(page);
}

static void put_history(struct page *page, const struct crash_group *group, bool hosts)
{
	const struct group_member *first = &group->earliest, *last = &group->newest;

	put_sighting(page, "first seen ", first->time, hosts ? first->host : NULL, first->build_id);
	if (first->build_id && first->module)
		page_put(page, STYLE_DIM, " of %s", base_name(first->module));
	page_end_line(page);
	put_sighting(page, "last seen  ", group->last, hosts ? last->host : NULL,
		     streq(last->build_id, first->build_id) ? NULL : last->build_id);
	if (last->unit)
		page_put(page, STYLE_DIM, ", %s", last->unit);
	if (hosts)
		page_put(page, STYLE_PLAIN, "; %" PRIu64 " host%s", group->hosts,
			 plural(group->hosts));
	page_end_line(page);
	/* A lone build is usually on those lines already. */
	if (group->builds.count > 1 || !last->build_id)
		put_names(page, "build", &group->builds, SHORT_BUILD_ID);
	put_names(page, "image", &group->images, INT32_MAX);
}

static const char *describe_gap(const struct crash_gap *gap, struct arena *arena)
{
	struct date_text first = date_text(gap->first, false), last = date_text(gap->last, false);
	const char *crashes = gap->count == 1 ? "crash" : "crashes";

	if (gap->kind == GAP_REMOVED)
		return arena_printf(arena, "The store was removed at %s, with its %" PRIu64 " %s",
				    last.text, gap->count, crashes);
	if (gap->kind == GAP_EVICTED)
		return arena_printf(
			arena,
			"Not counted: %" PRIu64
			" %s%s, evicted to keep the store under its max_size",
			gap->count, crashes,
			gap->first ? arena_printf(arena, " from %s to %s", first.text, last.text)
				   : "");
	if (gap->kind == GAP_PINNED)
		return arena_printf(
			arena,
			"The daemon was down from about %s to %s. Its pinned hooks kept deaths "
			"by a signal%s; panics and exceptions may be missing",
			first.text, last.text,
			gap->count ? arena_printf(arena, ", but had no room for up to %" PRIu64,
						  gap->count)
				   : "");
	if (gap->last == GAP_OPEN)
		return arena_printf(arena,
				    "The daemon is down, and has seen no crashes since about %s",
				    first.text);
	return arena_printf(arena, "The daemon was down, and saw no crashes, from about %s to %s",
			    first.text, last.text);
}

static bool is_time_down(const struct crash_gap *gap)
{
	return gap->kind == GAP_DOWN || gap->kind == GAP_PINNED;
}

void gaps_describe(const struct crash_groups *groups, struct arena *arena, string_vec *sentences)
{
	struct crash_gap evicted = { .kind = GAP_EVICTED, .first = UINT64_MAX };
	size_t down = 0;

	vec_for_each(gap, &groups->gaps) {
		down += is_time_down(gap);
		if (gap->kind != GAP_EVICTED)
			continue;
		evicted.first = MIN(evicted.first, gap->first);
		evicted.last = MAX(evicted.last, gap->last);
		evicted.count += gap->count;
	}
	if (evicted.count)
		vec_push(sentences, describe_gap(&evicted, arena));
	if (down > SHOWN_TIMES_DOWN)
		vec_push(sentences,
			 arena_printf(
				 arena,
				 "The daemon was down at least %zu times; these are the last %d",
				 down, SHOWN_TIMES_DOWN));
	vec_for_each(gap, &groups->gaps)
		if (gap->kind == GAP_REMOVED || (is_time_down(gap) && down-- <= SHOWN_TIMES_DOWN))
			vec_push(sentences, describe_gap(gap, arena));
}

void doubts_describe(const struct crash_doubts *doubts, uint64_t since, struct arena *arena,
		     string_vec *sentences)
{
	struct date_text start = date_text(since, false);
	size_t splits = doubts->splits.count;
	AUTO_STRBUF names = {};

	if (doubts->forgotten)
		vec_push(sentences,
			 arena_printf(arena,
				      "Some may be older than %s: the store has lost %" PRIu64
				      " crash%s, with their signatures",
				      start.text, doubts->forgotten,
				      doubts->forgotten == 1 ? "" : "es"));
	else if (doubts->no_past)
		vec_push(sentences,
			 arena_printf(arena,
				      "No crash from before %s is known, so every group is new",
				      start.text));
	if (!splits)
		return;
	for (size_t i = 0; i < MIN(splits, SHOWN_NAMES); i++)
		strbuf_printf(&names, "%s%s", i ? ", " : "", doubts->splits.items[i]);
	if (splits > SHOWN_NAMES)
		strbuf_printf(&names, " and %zu more", splits - SHOWN_NAMES);
	vec_push(sentences,
		 arena_printf(arena, "%s may be older: an upgrade split %s from an older group",
			      strbuf_string(&names), splits == 1 ? "it" : "each"));
}

void groups_text(struct page *page, const struct crash_groups *groups, bool hosts)
{
	page_put(page, STYLE_DIM, "%*s  %-*sWHAT", COLUMN_SIGNATURE - 2, "COUNT",
		 COLUMN_WHAT - COLUMN_SIGNATURE, "SIGNATURE");
	page_end_line(page);
	vec_for_each(group, &groups->groups) {
		const struct group_member *newest = &group->newest;
		const char *exe = newest->exe ?: "?";

		page_put(page, STYLE_ALARM, "%*" PRIu64, COLUMN_SIGNATURE - 2, group->count);
		page_tab(page, COLUMN_SIGNATURE);
		page_put(page, STYLE_NAME, "%s", group->signature);
		page_tab(page, COLUMN_WHAT);
		page_put(page, STYLE_BOLD, "%s: %s", page->verbose ? exe : base_name(exe),
			 newest->kind ?: "unknown");
		if (newest->function)
			page_put(page, STYLE_PLAIN, " in %s", newest->function);
		page_end_line(page);
		put_history(page, group, hosts);
	}
	page_end_line(page);
	page_put(page, STYLE_PLAIN, "%" PRIu64 " crash%s in %" PRIu64 " group%s",
		 groups->all_crashes, groups->all_crashes == 1 ? "" : "es", groups->all_groups,
		 plural(groups->all_groups));
	if (groups->all_groups > groups->groups.count)
		page_put(page, STYLE_WARNING, "; --limit 0 shows them all");
	page_end_line(page);
}
