#include "render/event_text.h"

#include <inttypes.h>

#include "base/json.h"
#include "model/signals.h"

#define MAX_LISTED_PROBES 2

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

static void put_arg(struct strbuf *out, const struct probe_arg *arg)
{
	if (arg->name) {
		text_escape_string(out, arg->name);
		strbuf_putc(out, '=');
	}
	if (!arg->known) {
		strbuf_puts(out,
			    arg->type == VALUE_STRING && !arg->bits ? "(null)" : "(unreadable)");
	} else if (arg->type == VALUE_STRING) {
		text_quote(out, arg->text, arg->size);
		strbuf_puts(out, arg->truncated ? "..." : "");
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
		for (size_t i = 0; i < event->arg_count; i++) {
			strbuf_puts(out, i ? " " : "");
			put_arg(out, &event->args[i]);
		}
		return;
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
	    a->sender.pid != b->sender.pid)
		return false;
	for (size_t i = 0; i < a->arg_count; i++)
		if (!args_are_equal(&a->args[i], &b->args[i]))
			return false;
	return true;
}
