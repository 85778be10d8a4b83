/* Text for people, on its way to a terminal or a file: colour, columns and wrapping. */
#pragma once

#include "base/text.h"

#define PAGE_WIDTH 100

enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_BOLD,
	STYLE_ALARM,
	STYLE_WARNING,
	STYLE_NAME,
};

struct page {
	struct strbuf text;
	bool colour;
	bool verbose; /* fold and shorten nothing */
};

/* Whether fd is a terminal, and the user has not asked for no colour. */
bool page_wants_colour(int fd);

/* Everything that these two write is escaped, whoever it came from. */
void page_put(struct page *page, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* A line or, where it is too long, several; the later ones are indented two more. */
void page_paragraph(struct page *page, size_t indent, enum style style, const char *format, ...)
	PRINTF_LIKE(4);

size_t page_column(const struct page *page);
/* Moves to a column, or by one space if it is already there. */
void page_tab(struct page *page, size_t column);
void page_end_line(struct page *page);
/* Cuts the current line, which must end in plain text, to the page's width. */
void page_clip_line(struct page *page);

/* The local time of day, with that many digits of the second. */
void page_time(struct page *page, uint64_t time, int digits);
