#include "render/event_text.h"

#include <inttypes.h>

#include "base/json.h"
#include "model/signals.h"

#define MAX_LISTED_PROBES 2
#define SHORTEST_STRING 12
#define CUT_MARK "..."

void event_text_name(struct page *page, const struct event *event)
{
	bool warning = event->type == EVENT_LOST || event->type == EVENT_DISARMED ||
		       event->type == EVENT_SIGNAL || (event->type == EVENT_EXIT && event->signal);

	if (event->type == EVENT_PROBE)
		page_put(page, STYLE_NAME, "%s:%s", event->provider, event->name);
	else
		page_put(page, warning ? STYLE_WARNING : STYLE_BOLD, "%s",
			 event_type_name(event->type));
}

size_t event_text_name_width(const struct event *event)
{
	if (event->type == EVENT_PROBE)
		return strlen(event->provider) + 1 + strlen(event->name);
	return strlen(event_type_name(event->type));
}

static bool is_continuation_byte(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* At most about `limit` bytes of it. A path keeps its end, which names the file. */
static void put_string(struct strbuf *out, const struct probe_arg *arg, size_t limit)
{
	bool cut = arg->size > strlen(CUT_MARK) && arg->size - strlen(CUT_MARK) > limit;
	bool is_path =
		cut && memchr(arg->text, '/', arg->size) && !memchr(arg->text, ' ', arg->size);
	size_t start = is_path ? arg->size - limit : 0, end = cut && !is_path ? limit : arg->size;
	const char *slash = is_path ? memchr(arg->text + start, '/', limit - 1) : NULL;

	start = slash ? (size_t)(slash - arg->text) : start;
	while (start && start < end && is_continuation_byte(arg->text[start]))
		start++;
	while (end && end < arg->size && is_continuation_byte(arg->text[end]))
		end--;
	strbuf_puts(out, start ? CUT_MARK : "");
	text_quote(out, arg->text + start, end - start);
	strbuf_puts(out, arg->truncated || end < arg->size ? CUT_MARK : "");
}

static void put_arg(struct strbuf *out, const struct probe_arg *arg, size_t string_limit)
{
	if (arg->name) {
		text_escape_string(out, arg->name);
		strbuf_putc(out, '=');
	}
	if (!arg->known) {
		strbuf_puts(out,
			    arg->type == VALUE_STRING && !arg->bits ? "(null)" : "(unreadable)");
	} else if (arg->type == VALUE_STRING) {
		put_string(out, arg, string_limit);
	} else if (arg->type == VALUE_INT) {
		strbuf_printf(out, "%" PRId64, (int64_t)arg->bits);
	} else if (arg->type == VALUE_FLOAT || arg->type == VALUE_DOUBLE) {
		format_float(out, probe_arg_float(arg), arg->type == VALUE_FLOAT);
	} else {
		/* A note does not tell a pointer from a number, but few numbers are this large. */
		strbuf_printf(out,
			      arg->type == VALUE_HEX || arg->bits >> 44 ? "0x%" PRIx64 : "%" PRIu64,
			      arg->bits);
	}
}

static void put_args(struct strbuf *out, const struct event *event, size_t string_limit)
{
	for (size_t i = 0; i < event->arg_count; i++) {
		strbuf_puts(out, i ? " " : "");
		put_arg(out, &event->args[i], string_limit);
	}
}

/* The most of each string that lets all arguments fit, or else the least that is of any use. */
static size_t fitting_string_limit(const struct event *event, size_t width)
{
	AUTO_STRBUF text = {};
	size_t limit = PAGE_WIDTH;

	for (; limit > SHORTEST_STRING; limit--) {
		text.size = 0;
		put_args(&text, event, limit);
		if (text_width(text.data, text.size) <= width)
			break;
	}
	return limit;
}

void event_text_fitted_details(struct page *page, const struct event *event)
{
	size_t margin = page_column(page), limit;

	if (page->verbose || event->type != EVENT_PROBE) {
		event_text_details(page, event);
		page_clip_line(page);
		return;
	}
	limit = fitting_string_limit(event, PAGE_WIDTH - MIN(margin, PAGE_WIDTH));
	for (size_t i = 0; i < event->arg_count; i++) {
		AUTO_STRBUF text = {};

		put_arg(&text, &event->args[i], limit);
		if (i && page_column(page) + 1 + text_width(text.data, text.size) > PAGE_WIDTH)
			page_end_line(page);
		if (i)
			page_tab(page, margin);
		strbuf_put(&page->text, text.data, text.size);
	}
}

void command_line_text(struct strbuf *out, const char *const *argv, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		strbuf_puts(out, i ? " " : "");
		if (!argv[i][0] || strpbrk(argv[i], " \"'\\\t\n"))
			text_quote(out, argv[i], strlen(argv[i]));
		else
			text_escape_string(out, argv[i]);
	}
}

static void put_arming(struct page *page, const struct event *event)
{
	if (event->string_count && (event->string_count <= MAX_LISTED_PROBES || page->verbose))
		for (size_t i = 0; i < event->string_count; i++)
			page_put(page, STYLE_PLAIN, "%s ", event->strings[i]);
	else
		page_put(page, STYLE_PLAIN, "%zu probes ", event->string_count);
	page_put(page, STYLE_PLAIN, "in %s (%s)", base_name(event->path ?: ""),
		 event->detail ?: "");
}

static void put_signal(struct page *page, const struct event *event)
{
	const struct sender *sender = &event->sender;

	page_put(page, STYLE_PLAIN, "%s", signal_name(event->signal).text);
	if (sender->known && sender->pid == event->pid)
		page_put(page, STYLE_PLAIN, " from itself");
	else if (sender->known && sender->pid)
		page_put(page, STYLE_PLAIN, " from %s[%" PRIu32 "]", sender->comm, sender->pid);
	else if (sender->known)
		page_put(page, STYLE_PLAIN, " from %s, outside this PID namespace", sender->comm);
	else if (event->type == EVENT_SIGNAL)
		page_put(page, STYLE_PLAIN, " from the kernel");
	page_put(page, STYLE_PLAIN, "%s", event->ignored ? ", ignored" : "");
}

static void put_totals(struct strbuf *out, const struct totals *totals)
{
	strbuf_printf(out,
		      "%" PRIu64 " probe event%s, %" PRIu64 " lost, %" PRIu64 " crash%s, %" PRIu64
		      " recovered fault%s",
		      totals->probes, plural(totals->probes), totals->lost, totals->crashes,
		      totals->crashes == 1 ? "" : "es", totals->recovered_faults,
		      plural(totals->recovered_faults));
}

void event_text_details(struct page *page, const struct event *event)
{
	struct strbuf *out = &page->text;

	switch (event->type) {
	case EVENT_READY:
		return page_put(page, STYLE_PLAIN, "watching %s", event->detail ?: "");
	case EVENT_PROBE:
		return put_args(out, event, SIZE_MAX);
	case EVENT_ARMED:
	case EVENT_DISARMED:
		return put_arming(page, event);
	case EVENT_FORK:
		return strbuf_printf(out, "from %" PRIu32, event->parent);
	case EVENT_EXEC:
		command_line_text(out, event->strings, event->string_count);
		return strbuf_puts(out, event->truncated ? "..." : "");
	case EVENT_SIGNAL:
	case EVENT_EXIT:
		return event->signal ? put_signal(page, event)
				     : strbuf_printf(out, "status %d", event->status);
	case EVENT_LOST:
		if (streq(event->detail, "unarmed"))
			return page_put(page, STYLE_PLAIN,
					"%" PRIu64
					" hit%s in new processes that were yet to be armed",
					event->count, plural(event->count));
		return page_put(page, STYLE_PLAIN, "%" PRIu64 " record%s of the %s stream%s",
				event->count, plural(event->count), event->detail ?: "",
				streq(event->detail, "probes") ? "; try a larger --buffer" : "");
	case EVENT_SUMMARY:
		return put_totals(out, event->totals);
	case EVENT_TYPES:
		return;
	}
}

bool events_are_alike(const struct event *a, const struct event *b)
{
	if (a->type != b->type || a->pid != b->pid)
		return false;
	if (a->type == EVENT_SIGNAL)
		return a->signal == b->signal;
	return a->type == EVENT_PROBE && streq(a->name, b->name) && streq(a->provider, b->provider);
}

static bool args_are_equal(const struct probe_arg *a, const struct probe_arg *b)
{
	if (a->type != b->type || a->known != b->known)
		return false;
	if (a->type != VALUE_STRING || !a->known)
		return a->bits == b->bits;
	return a->size == b->size && !memcmp(a->text, b->text, a->size);
}

bool events_are_equal(const struct event *a, const struct event *b)
{
	if (!events_are_alike(a, b) || a->arg_count != b->arg_count ||
	    a->sender.pid != b->sender.pid || a->ignored != b->ignored)
		return false;
	for (size_t i = 0; i < a->arg_count; i++)
		if (!args_are_equal(&a->args[i], &b->args[i]))
			return false;
	return true;
}
