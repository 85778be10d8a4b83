#include "render/crashes_html.h"

#include <inttypes.h>

#include "model/dates.h"
#include "model/labels.h"
#include "model/signals.h"
#include "render/crash_tables.h"
#include "render/crash_text.h"
#include "render/stacks_text.h"

#define SHORT_BUILD_ID 12
#define SHOWN_FRAMES 24
#define SHOWN_NAMES 3
#define CHART_HEIGHT 100.0

static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" "
	"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
	":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2028;--dim:#626c7a;"
	"--rule:#e1e4e9;--bar:#d2452f;--tint:#fcebe7;--link:#1c5fc4}\n"
	"@media(prefers-color-scheme:dark){:root{--page:#12151a;--card:#1b2028;--ink:#e4e8ee;"
	"--dim:#97a1b0;--rule:#2d343f;--bar:#ff8069;--tint:#3b2320;--link:#82b1ff}}\n"
	"*{box-sizing:border-box}\n"
	"body{margin:0 auto;max-width:1240px;padding:28px 24px;background:var(--page);"
	"color:var(--ink);font:14px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}\n"
	"h1{font-size:24px;margin:0}h2{font-size:16px;margin:28px 0 10px}p{margin:4px 0}\n"
	"a{color:var(--link);text-decoration:none}a:hover{text-decoration:underline}\n"
	"code,pre,.frames{font:12.5px/1.5 ui-monospace,monospace}\n"
	".dim,th,dt,.runtime{color:var(--dim)}small{display:block;font-size:12px;color:var(--dim)}"
	"\n"
	".card{background:var(--card);border:1px solid var(--rule);border-radius:8px}\n"
	".overview{display:flex;flex-wrap:wrap;gap:16px 40px;padding:18px 22px;margin-top:18px}\n"
	".overview b{display:block;font-size:28px;line-height:1.15}\n"
	".totals{display:grid;gap:8px;align-content:center}.trend{flex:1 1 420px}\n"
	".axis{display:flex;justify-content:space-between;gap:12px}\n"
	"svg{display:block;fill:var(--bar);border-bottom:1px solid var(--rule);width:144px;"
	"height:30px}.trend svg{width:100%;height:96px}\n"
	".scroll{overflow-x:auto}table{border-collapse:collapse;width:100%}\n"
	"th{text-align:left;font-size:12px;font-weight:600;white-space:nowrap}\n"
	".groups th,.groups td{padding:9px 14px}.groups td{border-top:1px solid var(--rule)}\n"
	".groups td:nth-child(3){min-width:260px}.when,.number{white-space:nowrap}\n"
	".groups .seen{border-top:0;padding-top:0;font-size:12px;color:var(--dim)}\n"
	".seen code{margin-left:8px;color:var(--ink)}"
	".seen details:not([open]){display:inline-block;margin-left:8px}\n"
	".number{text-align:right;font-variant-numeric:tabular-nums}\n"
	".kind{background:var(--tint);color:var(--bar);border-radius:4px;padding:1px 7px;"
	"font-size:12px;font-weight:600;white-space:nowrap}\n"
	".report{margin-bottom:8px}.body{scroll-margin-top:60px}\n"
	"summary{cursor:pointer}.report>summary{padding:10px 16px}.report>summary "
	".dim{float:right}\n"
	".body{border-top:1px solid var(--rule);padding:14px 18px;display:grid;gap:14px 32px;"
	"grid-template-columns:minmax(0,1fr) 392px}.body>details{grid-column:1/-1}\n"
	"@media(max-width:900px){.body{grid-template-columns:minmax(0,1fr)}}\n"
	".answer{font-size:15px;font-weight:600}ul{margin:4px 0;padding-left:20px}\n"
	".frames{margin-top:12px}.frames td{padding:2px 12px 2px 0;vertical-align:top;"
	"border-top:1px solid var(--rule)}\n"
	"dl{display:grid;grid-template-columns:auto 1fr;gap:2px 14px;margin:0;align-content:start;"
	"font-size:12.5px}dt{white-space:nowrap}dd{margin:0}\n"
	"pre{overflow-x:auto;background:var(--page);padding:12px;border-radius:6px}\n"
	"</style>\n";

/* Only for what has no control characters but line ends. */
static void put_markup_safely(struct strbuf *out, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] && strchr("<>&\"'", text[i]))
			strbuf_printf(out, "&#%d;", text[i]);
		else
			strbuf_putc(out, text[i]);
	}
}

/* Writes markup, with the next argument as text in place of each $. NULL gives nothing. */
static void put(struct strbuf *out, const char *markup, ...)
{
	va_list args;

	va_start(args, markup);
	for (; *markup; markup++) {
		AUTO_STRBUF text = {};

		if (*markup != '$') {
			strbuf_putc(out, *markup);
			continue;
		}
		text_escape_string(&text, va_arg(args, const char *) ?: "");
		put_markup_safely(out, text.data, text.size);
	}
	va_end(args);
}

/* 1,234,567 */
static const char *grouped(uint64_t number, struct arena *arena)
{
	return number < 1000 ? arena_printf(arena, "%" PRIu64, number)
			     : arena_printf(arena, "%s,%03" PRIu64, grouped(number / 1000, arena),
					    number % 1000);
}

static uint64_t peak_of(const uint64_t *trend)
{
	uint64_t peak = 0;

	for (size_t i = 0; i < TREND_BUCKETS; i++)
		peak = MAX(peak, trend[i]);
	return peak;
}

static void put_chart(struct strbuf *out, const struct crash_groups *groups, const uint64_t *trend)
{
	uint64_t peak = peak_of(trend);
	AUTO_ARENA arena = {};

	strbuf_printf(out,
		      "<svg role=\"img\" aria-label=\"Crashes over time\" viewBox=\"0 0 %d %g\" "
		      "preserveAspectRatio=\"none\">",
		      TREND_BUCKETS, CHART_HEIGHT);
	for (size_t i = 0; i < TREND_BUCKETS; i++) {
		/* One crash must show beside a million. */
		double height = MAX(CHART_HEIGHT * (double)trend[i] / (double)MAX(peak, 1), 3);

		if (!trend[i])
			continue;
		strbuf_printf(out, "<rect x=\"%zu.1\" width=\".8\" y=\"%.1f\" height=\"%.1f\">", i,
			      CHART_HEIGHT - height, height);
		put(out, "<title>$ from $</title></rect>", grouped(trend[i], &arena),
		    date_text(groups->trend_start + i * groups->trend_step, false).text);
	}
	strbuf_puts(out, "</svg>");
}

static const char *step_text(uint64_t step, struct arena *arena)
{
	uint64_t unit = step >= NS_PER_DAY    ? NS_PER_DAY
			: step >= NS_PER_HOUR ? NS_PER_HOUR
					      : NS_PER_MINUTE;
	const char *name = unit == NS_PER_DAY ? "day" : unit == NS_PER_HOUR ? "hour" : "minute";

	return arena_printf(arena, "%" PRIu64 " %s%s", step / unit, name, plural(step / unit));
}

static void put_overview(struct strbuf *out, const struct crash_groups *groups)
{
	uint64_t end = groups->trend_start + TREND_BUCKETS * groups->trend_step;
	AUTO_ARENA arena = {};

	put(out,
	    "<section class=\"card overview\"><div class=\"totals\"><div><b>$</b>$</div>"
	    "<div><b>$</b>$</div></div><div class=\"trend\"><small>Each bar is $; the highest is "
	    "$</small>",
	    grouped(groups->all_crashes, &arena), groups->all_crashes == 1 ? "crash" : "crashes",
	    grouped(groups->all_groups, &arena), groups->all_groups == 1 ? "group" : "groups",
	    step_text(groups->trend_step, &arena), grouped(peak_of(groups->trend), &arena));
	put_chart(out, groups, groups->trend);
	put(out, "<div class=\"axis\"><small>$</small><small>$</small></div></div></section>\n",
	    date_text(groups->trend_start, false).text, date_text(end, true).text);
}

static void put_sighting(struct strbuf *out, uint64_t time, const struct group_member *member)
{
	AUTO_FREE char *build = must_printf("%.*s", SHORT_BUILD_ID, member->build_id ?: "");

	put(out, "<td class=\"when\">$<small>$</small>", date_text(time, false).text, member->host);
	if (build[0])
		put(out, "<small title=\"$ $\">build <code>$</code></small>", member->module,
		    member->build_id, build);
	put(out, "</td>");
}

/* All but the latest few are folded away. */
static void put_names(struct strbuf *out, const char *noun, const sighting_vec *sightings,
		      int width)
{
	AUTO_ARENA arena = {};

	if (!sightings->count)
		return;
	put(out, "<div>$$", noun, plural(sightings->count));
	vec_for_each(each, sightings) {
		if (each - sightings->items == SHOWN_NAMES)
			put(out, " <details><summary>$ more</summary>",
			    grouped(sightings->count - SHOWN_NAMES, &arena));
		put(out, " <code title=\"$, from $ to $\">$</code>", each->name,
		    date_text(each->first, false).text, date_text(each->last, false).text,
		    arena_printf(&arena, "%.*s", width, each->name));
	}
	put(out, sightings->count > SHOWN_NAMES ? "</details></div>" : "</div>");
}

static void put_group(struct strbuf *out, const struct crash_groups *groups,
		      const struct crash_group *group)
{
	const struct group_member *newest = &group->newest;
	AUTO_ARENA arena = {};

	put(out, "<tr><td class=\"number\"><b>$</b></td><td>", grouped(group->count, &arena));
	put_chart(out, groups, group->trend);
	put(out,
	    "</td><td><a href=\"#$\" title=\"$\"><b>$</b>$<code>$</code></a> "
	    "<span class=\"kind\">$</span><small><code>$</code>$$</small></td>"
	    "<td class=\"number\">$</td>",
	    group->signature, newest->exe, base_name(newest->exe ?: "?"),
	    newest->function ? " in " : "", newest->function, newest->kind, group->signature,
	    newest->unit ? " · " : "", newest->unit, grouped(group->hosts, &arena));
	put_sighting(out, group->earliest.time, &group->earliest);
	put_sighting(out, group->last, newest);
	put(out, "</tr>\n");
	if (!group->images.count && !group->builds.count)
		return;
	put(out, "<tr><td class=\"seen\" colspan=\"2\"></td><td class=\"seen\" colspan=\"4\">");
	put_names(out, "Image", &group->images, INT32_MAX);
	put_names(out, "Build", &group->builds, SHORT_BUILD_ID);
	put(out, "</td></tr>\n");
}

void crashes_html_begin(struct strbuf *out, const struct crash_groups *groups, const char *source,
			const char *scope, const string_vec *caveats)
{
	AUTO_ARENA arena = {};

	strbuf_puts(out, head);
	put(out, "<title>Crashes: $</title></head><body>\n<h1>Crashes</h1>\n", source);
	put(out, "<p class=\"dim\">$$$ · as of $</p>\n", source, scope[0] ? " · " : "", scope,
	    date_text(clock_ns(CLOCK_REALTIME), true).text);
	if (!groups)
		return;
	vec_for_each(sentence, caveats)
		put(out, "<p><b>$.</b></p>\n", *sentence);
	if (!groups->groups.count)
		return put(out, "<section class=\"card overview\">No crashes.</section>\n");
	put_overview(out, groups);
	put(out, "<h2>Groups</h2>\n<div class=\"card scroll\"><table class=\"groups\"><tr>"
		 "<th class=\"number\">Crashes</th><th>Trend</th><th>What</th>"
		 "<th class=\"number\">Hosts</th><th>First seen</th><th>Last seen</th></tr>\n");
	vec_for_each(group, &groups->groups)
		put_group(out, groups, group);
	put(out, "</table></div>\n");
	if (groups->all_groups > groups->groups.count)
		put(out, "<p class=\"dim\">$ less frequent groups are left out; see --limit.</p>\n",
		    grouped(groups->all_groups - groups->groups.count, &arena));
	put(out, "<h2>Reports</h2>\n");
}

static void put_frames(struct strbuf *out, const struct backtrace *backtrace)
{
	AUTO_ARENA arena = {};

	put(out, "<table class=\"frames\">");
	for (size_t i = 0; i < MIN(backtrace->frames.count, SHOWN_FRAMES); i++) {
		const struct frame *frame = &backtrace->frames.items[i];
		const char *place =
			frame->module	  ? arena_printf(&arena, "%s+0x%" PRIx64,
							 base_name(frame->module), frame->offset)
			: frame->withheld ? "(in no file)"
					  : arena_printf(&arena, "0x%" PRIx64, frame->address);

		put(out,
		    "<tr class=\"$\"><td class=\"when dim\">#$</td><td>$<span "
		    "class=\"dim\">$</span></td>",
		    frame_is_runtime(frame) ? "runtime" : "own", grouped(i, &arena),
		    frame->function ?: place,
		    frame->inlined   ? " (inlined)"
		    : frame->guessed ? " (guessed)"
				     : "");
		put(out, "<td title=\"$\">$</td><td class=\"dim\">$</td></tr>\n", frame->file,
		    frame->file ? arena_printf(&arena, "%s:%" PRIu32, base_name(frame->file),
					       frame->line)
				: NULL,
		    frame->function ? place : NULL);
	}
	put(out, "</table>");
	if (backtrace->frames.count > SHOWN_FRAMES)
		put(out, "<small>$ more frames are in the whole report.</small>",
		    grouped(backtrace->frames.count - SHOWN_FRAMES, &arena));
	if (backtrace->incomplete)
		put(out, "<small>The stack is cut short: $</small>", backtrace->incomplete);
}

static void put_label(struct strbuf *out, const char *name, const char *value)
{
	if (value)
		put(out, "<dt>$</dt><dd><code>$</code></dd>", name, value);
}

static void put_labels(struct strbuf *out, const struct report *report)
{
	const struct crash_meta *meta = report->meta ?: &(struct crash_meta){};
	const struct snapshot *snapshot = report->snapshot;
	struct signal_name signal = signal_name(report->fault.signal);
	AUTO_ARENA arena = {};
	const char *const labels[][2] = {
		{ "id", snapshot->id },
		{ "signature", report->signature },
		{ "signal", report->fault.signal ? signal.text : NULL },
		{ "process", snapshot->pid ? arena_printf(&arena, "%s[%" PRIu32 "]", snapshot->comm,
							  snapshot->pid)
					   : NULL },
		{ "exe", snapshot->exe },
		{ "build", meta->build_id },
		{ "host", snapshot->host },
		{ "unit", meta->unit },
	};
	struct crash_label facts[CONTAINER_FACTS];

	container_facts(meta, &arena, facts);
	put(out, "<dl>");
	array_for_each(label, labels)
		put_label(out, (*label)[0], (*label)[1]);
	array_for_each(fact, facts)
		put_label(out, fact->key, fact->value);
	put_label(out, "stands for", meta->count > 1 ? grouped(meta->count, &arena) : NULL);
	put(out, "</dl>");
}

void crashes_html_report(struct strbuf *out, const struct report *report, bool first_of_group,
			 bool open)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct cause *cause = &report->cause;
	struct page page = {};
	AUTO_ARENA arena = {};
	const char *place = labels_place(report, &arena);
	bool live = snapshot->trigger == TRIGGER_LIVE;

	put(out,
	    "<details class=\"card report\"$><summary><b>$</b>$<code>$</code> "
	    "<span class=\"kind\">$</span><span class=\"dim\">$ · $</span></summary>\n",
	    open ? " open" : "", base_name(snapshot->exe ?: snapshot->comm), place ? " in " : "",
	    place, live && !cause->kind ? "stacks" : cause_kind_name(cause->kind), snapshot->host,
	    date_text(snapshot->time, false).text);
	/* A link to something inside a closed report opens it. */
	put(out, "<div class=\"body\" id=\"$\"><div><p class=\"answer\">$</p><ul>",
	    first_of_group ? report->signature : snapshot->id, cause->summary);
	vec_for_each(sentence, &cause->evidence)
		put(out, "<li>$</li>", *sentence);
	put(out, "</ul><p>$</p>", cause->next_step);
	vec_for_each(note, &report->notes)
		put(out, "<p class=\"dim\">Note: $</p>", *note);
	put_frames(out, &report->backtrace);
	put(out, "</div>");
	put_labels(out, report);
	put(out, "<details$><summary>The whole report</summary><pre>", live ? " open" : "");
	(live ? stacks_text : crash_text)(&page, report);
	put_markup_safely(out, page.text.data, page.text.size);
	strbuf_deinit(&page.text);
	put(out, "</pre></details></div></details>\n");
}

void crashes_html_end(struct strbuf *out)
{
	strbuf_puts(out, "</body></html>\n");
}
