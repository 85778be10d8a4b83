#include "render/backtrace_text.h"

#include <inttypes.h>

#include "runtime/runtime.h"

#define MAX_CYCLE 32
#define MIN_CYCLE_REPEATS 3
#define MAX_SHOWN_FRAMES 160
#define MAX_VARIABLE_LINES 3

enum {
	COLUMN_FUNCTION = 7,
	COLUMN_SOURCE = 53,
	COLUMN_MODULE = 76,
};

struct table {
	struct page *page;
	const struct frame *frames;
	size_t count;
	bool keep_top;
	size_t first_own;	    /* the first frame that is not the runtime's, or count */
	const struct frame *script; /* the first of an interpreter's frames, or NULL */
	size_t shown;
};

static void put_module(struct page *page, enum style style, const struct frame *frame)
{
	/* The kernel's frames have no file to look an offset up in. */
	if (frame->function && frame->module && (int64_t)frame->offset < 0)
		page_put(page, style, "%s", frame->module);
	else if (frame->module)
		page_put(page, style, "%s+0x%" PRIx64,
			 page->verbose ? frame->module : base_name(frame->module), frame->offset);
	else if (frame->withheld)
		page_put(page, style, "(in no file)");
	else
		page_put(page, style, "0x%" PRIx64, frame->address);
}

/* Where a stack has a script's frames, the native ones of its interpreter are of little interest.
 */
static bool is_interpreter(const struct table *table, const struct frame *frame)
{
	return frame_is_interpreter(frame, table->script);
}

static void put_function(const struct table *table, const struct frame *frame)
{
	struct page *page = table->page;
	const char *mark = frame->inlined     ? " (inlined)"
			   : frame->tail_call ? " (tail call)"
			   : frame->guessed   ? " (guessed)"
					      : "";
	size_t room = PAGE_WIDTH - COLUMN_FUNCTION - strlen(mark) - strlen("...");
	enum style style =
		frame_is_runtime(frame) || is_interpreter(table, frame) ? STYLE_PLAIN : STYLE_BOLD;
	AUTO_STRBUF name = {};

	if (frame->signal_frame) {
		page_put(page, STYLE_WARNING, "<signal handler called>");
	} else if (!frame->function && frame_is_script(frame)) {
		page_put(page, style, "(no name)");
	} else if (!frame->function) {
		put_module(page, style, frame);
	} else if (page->verbose) {
		page_put(page, style, "%s", frame->function);
	} else {
		function_abbreviate(&name, frame->function,
				    COLUMN_SOURCE - COLUMN_FUNCTION - 1 - strlen(mark));
		page_put(page, style, "%.*s%s", (int)room, strbuf_string(&name),
			 name.size > room ? "..." : "");
	}
	page_put(page, STYLE_DIM, "%s", mark);
}

/* Goes on to a column; or, where the text would not fit there, to the right of a new line. */
static void make_room(struct page *page, size_t column, size_t width)
{
	column = MIN(column,
		     width < PAGE_WIDTH - COLUMN_FUNCTION ? PAGE_WIDTH - width : COLUMN_FUNCTION);
	if (!page->verbose && page_column(page) + 1 + width > PAGE_WIDTH)
		page_end_line(page);
	page_tab(page, column);
}

static void put_variables(struct page *page, const struct frame *frame)
{
	int lines = 0;

	for (size_t i = 0; i < frame->variable_count; i++) {
		const struct variable *variable = &frame->variables[i];
		size_t width =
			strlen(variable->name) + strlen(variable->value) + strlen(",  = , ...");

		if (i && page_column(page) + width <= PAGE_WIDTH) {
			page_put(page, STYLE_PLAIN, ", ");
		} else if (lines++ == MAX_VARIABLE_LINES && !page->verbose) {
			page_put(page, STYLE_PLAIN, ", ...");
			break;
		} else {
			if (i)
				page_end_line(page);
			page_tab(page, COLUMN_FUNCTION + 2);
		}
		page_put(page, STYLE_PLAIN, "%s = %s", variable->name, variable->value);
		page_clip_line(page);
	}
	if (frame->variable_count)
		page_end_line(page);
}

static void put_frame(struct table *table, size_t index)
{
	const struct frame *frame = &table->frames[index];
	struct page *page = table->page;

	page_put(page, STYLE_DIM, "  #%zu", index);
	page_tab(page, COLUMN_FUNCTION);
	put_function(table, frame);
	if (frame->file && !frame->signal_frame) {
		AUTO_FREE char *source = must_printf(
			frame->line ? "%s:%" PRIu32 : "%s%.0" PRIu32,
			page->verbose ? frame->file : base_name(frame->file), frame->line);

		make_room(page, COLUMN_SOURCE, strlen(source));
		page_put(page, STYLE_NAME, "%s", source);
	}
	if (frame_is_script(frame)) {
		make_room(page, COLUMN_MODULE, strlen(language_name(frame->language)));
		page_put(page, STYLE_DIM, "%s", language_name(frame->language));
	} else if (frame->function && !frame->inlined) {
		size_t width =
			strlen(frame->module ? base_name(frame->module) : "") + strlen("+0x123456");

		/* With a source line to go by, the offset is not worth a line of its own. */
		if (page->verbose || !frame->file || page_column(page) + 1 + width <= PAGE_WIDTH) {
			make_room(page, COLUMN_MODULE,
				  frame->module ? width : strlen("0x123456789abc"));
			put_module(page, STYLE_DIM, frame);
		}
	}
	page_end_line(page);
	put_variables(page, frame);
	table->shown++;
}

static void put_fold(struct page *page, const char *text)
{
	page_paragraph(page, COLUMN_FUNCTION, STYLE_DIM, "... %s", text);
}

/* The top frame stays, and so does a function of the interpreter's that an extension called. */
static bool is_machinery(const struct table *table, const struct frame *frame)
{
	const struct frame *caller = frame + 1;

	if (!is_interpreter(table, frame))
		return frame_is_runtime(frame) && !frame->signal_frame;
	if (table->keep_top && frame == table->frames + table->first_own)
		return false;
	return caller == table->frames + table->count || !frame->function ||
	       frame_is_script(caller) || is_interpreter(table, caller) || frame_is_runtime(caller);
}

/* The runtime's frames from `start` on that tell the reader nothing. */
static size_t plumbing_length(const struct table *table, size_t start, size_t end)
{
	size_t at = start, first_own = table->first_own;

	/* The function that the program itself called says what it was doing. */
	if (start < first_own)
		end = MIN(end, first_own == table->count ? end : first_own - 1);
	/* Who made a call that went nowhere is all that there is to go by. */
	if (start == 1 && !table->frames->module && !table->frames->function)
		return 0;
	if (!start && (table->keep_top || first_own == table->count))
		return 0;
	while (at < end && is_machinery(table, &table->frames[at]))
		at++;
	return at - start;
}

static void put_plumbing(struct table *table, size_t start, size_t length)
{
	const struct frame *frames = table->frames + start;
	bool one_module = frames->module && !frames->language, templates = false,
	     interpreter = false;
	AUTO_FREE char *text = NULL;

	for (size_t i = 0; i < length; i++) {
		one_module &= streq(frames[i].module, frames->module);
		interpreter |= is_interpreter(table, &frames[i]);
		for_each_runtime(runtime)
			templates |= matches_any(frames[i].function, runtime->library_functions);
	}
	text = must_printf("%zu frames of %s", length,
			   interpreter	? "the interpreter"
			   : templates	? "the standard library"
			   : one_module ? base_name(frames->module)
					: "the runtime");
	put_fold(table->page, text);
}

static void put_range(struct table *table, size_t start, size_t end)
{
	for (size_t at = start; at < end;) {
		size_t length = plumbing_length(table, at, end);

		if (length >= 2)
			put_plumbing(table, at, length);
		else
			put_frame(table, at);
		at += length >= 2 ? length : 1;
	}
}

/* How many times the `period` frames at start come in a row. */
static size_t count_cycles(const struct table *table, size_t start, size_t period)
{
	size_t at = start + period;

	while (at < table->count &&
	       table->frames[at].address == table->frames[at - period].address &&
	       table->frames[at].line == table->frames[at - period].line &&
	       streq(table->frames[at].function ?: "", table->frames[at - period].function ?: "") &&
	       table->frames[at].inlined == table->frames[at - period].inlined)
		at++;
	return (at - start) / period;
}

/* An interpreter that was generated at run time calls every function from the same few places. */
static bool is_nameless_code(const struct table *table, size_t start, size_t count)
{
	for (const struct frame *frame = table->frames + start; count--; frame++)
		if (frame->function || frame->build_id ||
		    (frame->module && !matches_any(frame->module, "/memfd:* " SHARED_MEMORY_NAME)))
			return false;
	return true;
}

static char *describe_cycles(const struct table *table, size_t start, size_t period, size_t more)
{
	if (is_nameless_code(table, start, period))
		return must_printf(
			"%zu more frames of generated code, with no names to tell them apart",
			more * period);
	if (period == 1)
		return must_printf("#%zu repeats %zu more times", start, more);
	return must_printf("#%zu to #%zu repeat %zu more times", start, start + period - 1, more);
}

static void put_folded(struct table *table)
{
	size_t done = 0, at = 0;

	while (at < table->count && table->shown + (at - done) < MAX_SHOWN_FRAMES) {
		size_t period = 1, cycles = 0;
		AUTO_FREE char *text = NULL;

		while (period <= MAX_CYCLE &&
		       (cycles = count_cycles(table, at, period)) < MIN_CYCLE_REPEATS)
			period++;
		if (cycles < MIN_CYCLE_REPEATS) {
			at++;
			continue;
		}
		put_range(table, done, at + period);
		text = describe_cycles(table, at, period, cycles - 1);
		put_fold(table->page, text);
		done = at += period * cycles;
	}
	put_range(table, done, at);
	if (at < table->count) {
		AUTO_FREE char *text =
			must_printf("%zu more frames; --verbose shows them", table->count - at);

		put_fold(table->page, text);
	}
}

void backtrace_text(struct page *page, const struct backtrace *backtrace, bool keep_top)
{
	struct table table = { page, backtrace->frames.items, backtrace->frames.count, keep_top };

	table.script = backtrace_script_frame(backtrace);
	while (table.first_own < table.count && frame_is_runtime(&table.frames[table.first_own]))
		table.first_own++;
	for (size_t i = 0; page->verbose && i < table.count; i++)
		put_frame(&table, i);
	if (!page->verbose)
		put_folded(&table);
	if (backtrace->incomplete)
		page_paragraph(page, COLUMN_FUNCTION, STYLE_WARNING, "The stack is cut short: %s",
			       backtrace->incomplete);
}

void backtrace_key(struct strbuf *key, const struct backtrace *backtrace)
{
	vec_for_each(frame, &backtrace->frames) {
		strbuf_put(key, &frame->address, sizeof(frame->address));
		if (frame_is_script(frame))
			strbuf_printf(key, "%s:%" PRIu32, frame->file ?: "", frame->line);
	}
}
