#include "drun/output/consumer.h"

#include <sched.h>

#include "base/text.h"
#include "drun/output/kept_stacks.h"

#define FLUSH_SIZE (256 << 10)
#define MAX_BATCH 4096
#define DEFAULT_RING_SIZE (4 << 20)
#define TESTING_VARIABLE "_DTRACE_TESTING"

typedef void action_fn(struct d_consumer *c, const struct d_action *action,
		       const struct d_datum *values);

static void process_record(struct d_consumer *c, const struct d_record *record, size_t size);

void d_consumer_init(struct d_consumer *c)
{
	struct d_script *script = c->script;
	bool json = script->options.json;

	c->decoder.options = &script->options;
	c->writer = (struct d_writer){
		json ? &d_json_writer : &d_text_writer,
		{ &c->output->text, script, &c->decoder,
		  json			  ? D_ESCAPE_NOTHING
		  : isatty(c->output->fd) ? D_ESCAPE_ALL
					  : D_ESCAPE_SEQUENCES },
		.without_ids = getenv(TESTING_VARIABLE),
		.flows = must_calloc(script->environment.cpus, sizeof(struct d_flow)),
	};
	c->drops_reported = must_calloc(script->environment.cpus, D_DROP_KINDS * sizeof(uint64_t));
	c->aggregations = (struct d_aggregations){ c->memory, &c->decoder };
	d_aggregations_init(&c->aggregations);
}

void d_consumer_deinit(struct d_consumer *c)
{
	d_aggregations_deinit(&c->aggregations);
	vec_for_each(speculation, &c->speculations)
		d_queue_deinit(&speculation->queue);
	vec_free(&c->speculations);
	vec_free(&c->values);
	d_queue_deinit(&c->ring);
	d_kept_stacks_deinit(&c->kept_stacks);
	d_decoder_deinit(&c->decoder);
	free(c->drops_reported);
	free(c->writer.flows);
}

static struct d_table *table_at(struct d_consumer *c, const struct d_aggregation *aggregation,
				uint64_t moment)
{
	struct d_table *table = d_aggregations_table_at(&c->aggregations, aggregation->id, moment);

	if (c->aggregations.failure && !c->failure)
		c->failure = error_set_errno(&c->error, -c->aggregations.failure,
					     "cannot read the aggregations from the kernel");
	return table;
}

static void print_tables(struct d_consumer *c, struct d_table *const *tables, size_t count,
			 const struct d_format *format, bool at_exit)
{
	CLEANUP(d_rows_deinit) struct d_rows rows;

	d_rows_init(&rows, tables, count, &c->script->options);
	c->writer.ops->rows(&c->writer, &rows, format, at_exit);
}

static void do_printa(struct d_consumer *c, const struct d_action *action,
		      const struct d_datum *values)
{
	AUTO_VEC VEC(struct d_table *) tables = {};

	for (uint32_t i = 0; i < action->aggregation_count; i++) {
		vec_push(&tables, table_at(c, action->aggregations[i], values->number));
		tables.items[i]->printed = true;
	}
	print_tables(c, tables.items, tables.count, action->format, false);
}

static uint32_t clause_number(const struct d_consumer *c)
{
	return c->script->enabled_clauses.items[c->writer.firing.clause]->clause->number;
}

static void do_on_table(struct d_consumer *c, const struct d_action *action,
			const struct d_datum *values)
{
	const struct d_aggregation *aggregation = *action->aggregations;

	if (action->kind == D_AGGREGATE)
		d_aggregations_add(&c->aggregations, aggregation->id, values);
	else if (action->kind == D_CLEAR)
		d_table_clear(table_at(c, aggregation, values->number));
	else if (action->kind == D_TRUNC)
		d_table_truncate(table_at(c, aggregation, values->number), values[1].number,
				 &c->script->options);
	else if (values[1].number > 0)
		d_aggregations_table(&c->aggregations, aggregation->id)->divisor = values[1].number;
	else
		d_report_failure(c, clause_number(c), "normalize() needs a factor above zero");
}

static void do_identify(struct d_consumer *c, const struct d_action *action,
			const struct d_datum *values)
{
	c->decoder.time = values[0].number;
	c->decoder.pid = (pid_t)values[1].number;
	c->decoder.tid = (pid_t)values[2].number;
	strncpy(c->decoder.comm, values[3].bytes, sizeof(c->decoder.comm) - 1);
	if (action->next && action->next->kind == D_KEEP_STACK)
		d_kept_stacks_add(&c->kept_stacks, &c->decoder, values[4].number);
	else if (c->script->enabled_clauses.items[c->writer.firing.clause]->uses_kept_stack)
		d_kept_stacks_recall(&c->kept_stacks, &c->decoder, values[4].number);
}

static void do_write(struct d_consumer *c, const struct d_action *action,
		     const struct d_datum *values)
{
	c->writer.ops->values(&c->writer, action, values);
}

static void do_on_output(struct d_consumer *c, const struct d_action *action,
			 const struct d_datum *values)
{
	struct d_printer printer = { .script = c->script, .decoder = &c->decoder };
	AUTO_STRBUF text = {};

	printer.out = &text;
	d_put_action(&printer, action, values);
	c->failure = c->failure ?: d_output_flush(c->output, &c->error);
	if (c->failure)
		return;
	if (action->kind == D_FTRUNCATE)
		d_output_truncate(c->output);
	else if (action->kind == D_FREOPEN)
		d_output_reopen(c->output, strbuf_string(&text));
	else /* what it prints must not be mixed with JSON */
		d_shell_run(c->shell, strbuf_string(&text),
			    c->script->options.json ? STDERR_FILENO : c->output->fd);
}

static void do_setopt(struct d_consumer *c, const struct d_action *action,
		      const struct d_datum *values)
{
	bool has_value = action->values.count > 1;
	const char *value = has_value ? values[1].bytes : "1";
	AUTO_FREE char *setting =
		must_printf("%s%s%s", values->bytes, has_value ? "=" : "", has_value ? value : "");
	struct error problem;

	if (d_option_apply(&c->script->options, setting, D_WHILE_TRACING, &problem))
		d_report_failure(c, clause_number(c),
				 arena_printf(&c->decoder.arena,
					      "couldn't set option \"%s\" to \"%s\": %s",
					      values->bytes, value, problem.message));
}

static action_fn *const actions[D_ACTION_KINDS] = {
	[D_IDENTIFY] = do_identify,  [D_PRINTF] = do_write,	   [D_TRACE] = do_write,
	[D_TRACEMEM] = do_write,     [D_PRINT] = do_write,	   [D_SYSTEM] = do_on_output,
	[D_FREOPEN] = do_on_output,  [D_FTRUNCATE] = do_on_output, [D_SETOPT] = do_setopt,
	[D_AGGREGATE] = do_on_table, [D_PRINTA] = do_printa,	   [D_CLEAR] = do_on_table,
	[D_TRUNC] = do_on_table,     [D_NORMALIZE] = do_on_table,
};

static uint64_t word_at(const struct d_record *record, uint32_t offset)
{
	return *(const uint64_t *)((const char *)record + offset);
}

static bool has_run(const struct d_record *record, const struct d_action *action)
{
	return !action->flag_offset || word_at(record, action->flag_offset);
}

static struct d_speculation *find_speculation(struct d_consumer *c, uint32_t serial)
{
	vec_for_each(speculation, &c->speculations)
		if (speculation->serial == serial)
			return speculation;
	return NULL;
}

static void end_speculation(struct d_consumer *c, struct d_speculation *found, bool commit)
{
	CLEANUP(d_queue_deinit) struct d_queue queue = found->queue;
	const struct d_record *record;
	size_t size;

	vec_erase(&c->speculations, found - c->speculations.items, 1);
	while (commit && (record = d_queue_take(&queue, &size)))
		process_record(c, record, size);
}

static void speculate(struct d_consumer *c, const struct d_record *record, size_t size)
{
	struct d_speculation *speculation = find_speculation(c, record->speculation);

	if (!speculation) {
		/* This many can be open only if the record of a commit or discard was dropped. */
		if (c->speculations.count >
		    2 * (size_t)c->script->options.nspec + c->script->frame_count)
			end_speculation(c, c->speculations.items, false);
		speculation = vec_add(&c->speculations);
		speculation->serial = record->speculation;
	}
	if (d_queue_size(&speculation->queue) + size > (size_t)c->script->options.specsize)
		c->speculative_drops++;
	else
		d_queue_add(&speculation->queue, record, size);
}

/* Runs its commit() and discard() actions. Returns whether it has any that print. */
static bool end_speculations(struct d_consumer *c, const struct d_record *record,
			     const struct d_enabled_clause *enabled)
{
	bool prints = enabled->is_default;

	for (const struct d_action *action = enabled->actions; action; action = action->next) {
		struct d_speculation *speculation;

		if (!has_run(record, action) || action->kind == D_IDENTIFY ||
		    action->kind == D_KEEP_STACK || action->kind == D_AGGREGATE)
			continue;
		if (action->kind != D_COMMIT && action->kind != D_DISCARD)
			prints = true;
		else if ((speculation = find_speculation(
				  c, word_at(record, action->values.items->offset))))
			end_speculation(c, speculation, action->kind == D_COMMIT);
	}
	return prints;
}

static void run_actions(struct d_consumer *c, const struct d_record *record,
			const struct d_action *action, const struct d_action *end)
{
	for (; action != end; action = action->next) {
		if (!actions[action->kind] || !has_run(record, action))
			continue;
		c->values.count = 0;
		for (uint32_t i = 0; i < action->values.count; i++)
			vec_push(&c->values, d_decode(&c->decoder, &action->values.items[i],
						      (const char *)record));
		actions[action->kind](c, action, c->values.items);
	}
}

static void process_clause(struct d_consumer *c, const struct d_record *record, size_t size)
{
	const struct d_enabled_clause *enabled = c->script->enabled_clauses.items[record->clause];
	const struct d_action *rest = enabled->identify ? enabled->actions->next : enabled->actions;
	bool is_shown = end_speculations(c, record, enabled);

	c->writer.firing = (struct d_firing){ d_probes_find(c->probes, record->site),
					      record->clause, record->cpu };
	c->decoder.stack = enabled->copies_stack
				   ? (const void *)((const char *)record + enabled->record_size)
				   : NULL;
	c->decoder.lacks_stack = false;
	c->decoder.stack_size = size - enabled->record_size;
	run_actions(c, record, enabled->actions, rest);
	if (is_shown)
		c->writer.ops->begin(&c->writer, enabled->is_default);
	run_actions(c, record, rest, NULL);
	if (is_shown && c->writer.ops->end)
		c->writer.ops->end(&c->writer);
}

static void process_record(struct d_consumer *c, const struct d_record *record, size_t size)
{
	if (record->clause == D_FAULT_RECORD) {
		c->writer.firing =
			(struct d_firing){ d_probes_find(c->probes, record->site), 0, record->cpu };
		d_report_fault(c, (const struct d_fault_record *)record);
	} else {
		process_clause(c, record, size);
	}
	c->records++;
	c->decoder.time = c->decoder.pid = c->decoder.tid = 0;
	arena_deinit(&c->decoder.arena);
	if (c->output->text.size > FLUSH_SIZE)
		c->failure = c->failure ?: d_output_flush(c->output, &c->error);
}

static void take_record(struct d_consumer *c, const struct d_record *record, size_t size)
{
	if (record->clause != D_FAULT_RECORD && record->speculation)
		speculate(c, record, size);
	else
		process_record(c, record, size);
}

static void keep_in_ring(struct d_consumer *c, const struct d_record *record, size_t size)
{
	int64_t limit = c->script->options.bufsize;

	d_queue_add(&c->ring, record, size);
	while (d_queue_size(&c->ring) > (size_t)(limit < 0 ? DEFAULT_RING_SIZE : limit))
		d_queue_take(&c->ring, &size);
}

/* Stops at `end`, a position in the ring, or after a batch. Returns whether it is empty. */
static bool take_records(struct d_consumer *c, uint64_t end, size_t limit)
{
	struct ring *ring = &c->memory->records;
	struct record record;

	for (; limit && ring->position < end && !c->failure; limit--, ring_pop(ring)) {
		enum ring_state state = ring_peek(ring, &record);

		if (state != RING_READY)
			return state == RING_EMPTY;
		(c->script->options.ring ? keep_in_ring : take_record)(
			c, (const void *)record.header, record.size);
	}
	return false;
}

bool d_consumer_run(struct d_consumer *c)
{
	return take_records(c, UINT64_MAX, MAX_BATCH);
}

void d_consumer_collect(struct d_consumer *c)
{
	uint32_t epoch = __atomic_fetch_add(&c->memory->globals->epoch, 1, __ATOMIC_SEQ_CST);
	const struct ring *ring = &c->memory->records;
	uint64_t end;

	d_memory_wait_for_firings(c->memory);
	end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
	/* A later firing may be writing a record that is ahead of one that we need. */
	while (take_records(c, end, SIZE_MAX), ring->position < end && !c->failure)
		sched_yield();
	vec_for_each(aggregation, &c->script->aggregations)
		table_at(c, *aggregation, epoch);
}

void d_consumer_finish(struct d_consumer *c)
{
	const struct d_record *record;
	size_t size;

	d_consumer_collect(c);
	while ((record = d_queue_take(&c->ring, &size)))
		take_record(c, record, size);
	d_aggregations_finish(&c->aggregations);
	if (!c->script->options.json)
		strbuf_putc(&c->output->text, '\n');
	vec_for_each(aggregation, &c->script->aggregations) {
		struct d_table *table = d_aggregations_table(&c->aggregations, (*aggregation)->id);

		if (!table->printed)
			print_tables(c, &table, 1, NULL, true);
	}
}
