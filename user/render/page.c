#include "render/page.h"

#include <time.h>

#include "base/clock.h"

#define RESET "\033[0m"

bool page_wants_colour(int fd)
{
	const char *refusal = getenv("NO_COLOR");

	return isatty(fd) && !(refusal && refusal[0]) && !streq(getenv("TERM"), "dumb");
}

/* text is escaped already. */
static void put_styled(struct page *page, enum style style, const char *text, size_t size)
{
	static const char *const sequences[] = {
		[STYLE_DIM] = "\033[2m",      [STYLE_BOLD] = "\033[1m",
		[STYLE_ALARM] = "\033[1;31m", [STYLE_WARNING] = "\033[33m",
		[STYLE_NAME] = "\033[36m",
	};
	bool styled = page->colour && style != STYLE_PLAIN;

	strbuf_puts(&page->text, styled ? sequences[style] : "");
	strbuf_put(&page->text, text, size);
	strbuf_puts(&page->text, styled ? RESET : "");
}

void page_put(struct page *page, enum style style, const char *format, ...)
{
	AUTO_FREE char *raw = FORMAT_ARGUMENTS(format);
	AUTO_STRBUF text = {};

	text_escape_string(&text, raw);
	put_styled(page, style, text.data, text.size);
}

/* How many bytes of text go on a line: up to the last space that fits, or else the first. */
static size_t fitting_length(const char *text, size_t width)
{
	size_t length = strcspn(text, " ");

	while (text[length]) {
		size_t longer = length + 1 + strcspn(text + length + 1, " ");

		if (text_width(text, longer) > width)
			break;
		length = longer;
	}
	return length;
}

void page_paragraph(struct page *page, size_t indent, enum style style, const char *format, ...)
{
	AUTO_FREE char *raw = FORMAT_ARGUMENTS(format);
	AUTO_STRBUF text = {};

	text_escape_string(&text, raw);
	for (const char *at = strbuf_string(&text); *at;) {
		size_t margin = indent + (at == text.data ? 0 : 2);
		size_t length = fitting_length(at, PAGE_WIDTH - margin);

		strbuf_printf(&page->text, "%*s", (int)margin, "");
		put_styled(page, style, at, length);
		page_end_line(page);
		at += length + (at[length] == ' ');
	}
}

size_t page_column(const struct page *page)
{
	size_t start = page->text.size;

	while (start && page->text.data[start - 1] != '\n')
		start--;
	return start == page->text.size
		       ? 0
		       : text_width(page->text.data + start, page->text.size - start);
}

void page_tab(struct page *page, size_t column)
{
	size_t now = page_column(page);

	strbuf_printf(&page->text, "%*s", (int)(column > now ? column - now : 1), "");
}

void page_end_line(struct page *page)
{
	while (page->text.size && page->text.data[page->text.size - 1] == ' ')
		page->text.size--;
	strbuf_putc(&page->text, '\n');
}

void page_clip_line(struct page *page)
{
	size_t width = page_column(page);

	if (page->verbose || width <= PAGE_WIDTH)
		return;
	while (width > PAGE_WIDTH - strlen("..."))
		width -= (page->text.data[--page->text.size] & 0xc0) != 0x80;
	strbuf_puts(&page->text, "...");
}

void page_time(struct page *page, uint64_t time, int digits)
{
	time_t second = (time_t)(time / NS_PER_SECOND);
	uint64_t fraction = time % NS_PER_SECOND;
	struct tm parts = {};

	for (int i = digits; i < 9; i++)
		fraction /= 10;
	localtime_r(&second, &parts);
	page_put(page, STYLE_DIM, "%02d:%02d:%02d.%0*u", parts.tm_hour, parts.tm_min, parts.tm_sec,
		 digits, (unsigned int)fraction);
}
