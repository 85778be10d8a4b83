#include "crash/fatal_records.h"

#include "arch/host.h"
#include "target/decode.h"

#define MAX_TEXT (64 << 10)
#define MAX_MARKS 256
#define UNREADABLE '?'

void fatal_records_deinit(struct fatal_records *records)
{
	array_for_each(kept, records->kept)
		strbuf_deinit(&kept->text);
	strbuf_deinit(&records->around_calls);
}

/* A server may report errors for months, and go on each time. */
static void forget_old_text(struct strbuf *text, struct fatal_calls *calls)
{
	size_t dropped = text->size > MAX_TEXT ? text->size - MAX_TEXT / 2 : 0, kept = 0;

	if (calls->marks.count == MAX_MARKS)
		vec_erase(&calls->marks, 0, MAX_MARKS / 2);
	if (!dropped)
		return;
	text->size -= dropped;
	memmove(text->data, text->data + dropped, text->size);
	vec_for_each(mark, &calls->marks)
		if (*mark >= dropped)
			calls->marks.items[kept++] = *mark - dropped;
	calls->marks.count = kept;
}

static void add_call(struct fatal_records *records, struct fatal_calls *calls,
		     const struct ft_fatal_call *from)
{
	forget_old_text(&records->around_calls, calls);
	vec_push(&calls->marks, records->around_calls.size);
	if (!from->has_stack && !from->stack_lost)
		return;
	memory_deinit(&calls->memory);
	memory_deinit(&calls->dontdump_stack);
	calls->time = from->header.time;
	calls->tid = from->header.tid;
	calls->argument = from->argument;
	calls->regs = (struct registers){};
	records->script_mark = 0;
	if (from->has_stack)
		registers_from_kernel(&calls->regs, &from->regs);
}

/* Pieces overlap, since what the kernel has kept is sent at a call and again at the end. */
static void add_around_calls(struct fatal_records *records, uint64_t offset, const char *bytes,
			     size_t size)
{
	size_t known = offset < records->next_offset ? MIN(records->next_offset - offset, size) : 0;

	if (offset != FT_NOT_STDERR && offset > records->next_offset && records->around_calls.size)
		strbuf_puts(&records->around_calls, "\n...\n");
	strbuf_put(&records->around_calls, bytes + known, size - known);
	if (offset != FT_NOT_STDERR)
		records->next_offset = MAX(records->next_offset, offset + size);
}

static void add_kept(struct kept_output *kept, struct output_run *run, const struct ft_text *from,
		     size_t size)
{
	if (kept->time != from->header.time) {
		kept->time = from->header.time;
		kept->text.size = 0;
		kept->run_start = from->run_offset - MIN(from->offset, from->run_offset);
	}
	strbuf_put(&kept->text, from->bytes, size);
	*run = (struct output_run){ .tid = from->run_tid, .time = from->run_time };
}

static void add_text(struct fatal_records *records, struct snapshot *snapshot,
		     const struct record *record)
{
	const struct ft_text *from = (const struct ft_text *)record->header;
	size_t size = record->size > offsetof(struct ft_text, bytes)
			      ? record_tail(record, from->bytes, from->size)
			      : 0;
	size_t which = record->header->type == FT_SIGNAL_TEXT ? RUN_AT_SIGNAL : RUN_AT_END;

	if (size && from->header.type != FT_SIGNAL_TEXT)
		add_around_calls(records, from->offset, from->bytes, size);
	if (size && from->header.type != FT_TEXT)
		add_kept(&records->kept[which], &snapshot->output.runs[which], from, size);
}

bool fatal_records_add(struct fatal_records *records, struct snapshot *snapshot,
		       const struct record *record)
{
	const struct ft_fatal_call_end *end = RECORD_AS(record, struct ft_fatal_call_end);
	const struct ft_fatal_call *call = RECORD_AS(record, struct ft_fatal_call);
	const struct ft_memory *memory = RECORD_AS(record, struct ft_memory);
	const struct ft_header *header = record->header;
	struct fatal_calls *calls = &snapshot->calls;
	/* Another thread's call may have taken the place of the one that this belongs to. */
	bool current = !header->tid && header->time == calls->time;

	if (header->type == FT_TEXT || header->type == FT_SIGNAL_TEXT ||
	    header->type == FT_LAST_TEXT)
		add_text(records, snapshot, record);
	else if (header->type == FT_FATAL_CALL && call)
		add_call(records, calls, call);
	else if (header->type == FT_FATAL_CALL_END && end && current)
		records->script_mark = end->script_mark;
	else if ((header->type == FT_MEMORY || header->type == FT_DONTDUMP_STACK) && memory &&
		 current)
		memory_add_pieces(header->type == FT_MEMORY ? &calls->memory
							    : &calls->dontdump_stack,
				  &memory->piece, record_tail(record, &memory->piece, SIZE_MAX));
	else
		return !header->tid;
	return true;
}

static const char *keep_text(struct strbuf *text, struct arena *arena)
{
	for (size_t i = 0; i < text->size; i++)
		text->data[i] = text->data[i] ?: UNREADABLE;
	return arena_strdup(arena, strbuf_string(text));
}

void fatal_records_finish(struct fatal_records *records, struct snapshot *snapshot,
			  bool records_output)
{
	struct last_output *output = &snapshot->output;

	for (size_t i = 0; i < OUTPUT_RUNS; i++) {
		struct kept_output *kept = &records->kept[i];
		const char *text;

		if (!records_output || !kept->text.size)
			continue;
		text = keep_text(&kept->text, &snapshot->arena);
		output->runs[i].text = text + MIN(kept->run_start, kept->text.size);
		if (i == RUN_AT_END)
			output->text = text;
	}
	if (snapshot->calls.marks.count)
		snapshot->calls.text = keep_text(&records->around_calls, &snapshot->arena);
	memory_finish(&snapshot->calls.memory);
	memory_finish(&snapshot->calls.dontdump_stack);
}
