/* One event in words: what it is, and its details. */
#pragma once

#include "model/event.h"
#include "render/page.h"

/* "ruby:gc-mark-begin", "signal" */
void event_text_name(struct page *page, const struct event *event);
size_t event_text_name_width(const struct event *event);
/* Never coloured. */
void event_text_details(struct page *page, const struct event *event);
/*
 * The same within the page's width, unless it is verbose. Every argument of a probe stays: its long
 * strings are shortened, and what still does not fit goes on further lines.
 */
void event_text_fitted_details(struct page *page, const struct event *event);

/* The same probe or signal in the same process. */
bool events_are_alike(const struct event *a, const struct event *b);
/* Alike, and with the same details. */
bool events_are_equal(const struct event *a, const struct event *b);

void command_line_text(struct strbuf *out, const char *const *argv, size_t count);
