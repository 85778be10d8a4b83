/* dtrace's layout: the heading, the probe's line or its place in the flow, and then the actions. */
#include "base/text.h"
#include "drun/output/writer.h"

#define FLOW_WIDTH 41
#define PROBE_WIDTH 32
#define MAX_INDENT 1000

static void put_heading(struct d_writer *writer)
{
	struct strbuf *out = writer->printer.out;

	if (writer->has_heading)
		return;
	writer->has_heading = true;
	if (writer->printer.script->options.flowindent)
		strbuf_printf(out, "%s%-*s\n", writer->without_ids ? "" : "CPU ", FLOW_WIDTH,
			      "FUNCTION");
	else
		strbuf_printf(out, "%s%*s\n", writer->without_ids ? "" : "CPU     ID ", PROBE_WIDTH,
			      "FUNCTION:NAME");
}

static void write_flow(struct d_writer *writer, struct strbuf *line)
{
	const struct d_firing *firing = &writer->firing;
	const char *const *fields = firing->probe->fields;
	struct d_flow *flow = &writer->flows[firing->cpu];
	/* A higher clause number on the same probe is the same firing, not a recursive call. */
	bool again = flow->probe == firing->probe->id && flow->clause < firing->clause;
	bool enters = !again && matches_any(fields[D_NAME], "entry *-entry");
	bool returns = !again && matches_any(fields[D_NAME], "return *-return");
	char shaft = streq(fields[D_PROVIDER], "syscall") ? '=' : '-';

	flow->indent -= returns && flow->indent ? 2 : 0;
	strbuf_printf(line, "%*s", MIN(flow->indent, MAX_INDENT), "");
	if (enters || returns)
		strbuf_printf(line, " %c%c %s", enters ? shaft : '<', enters ? '>' : shaft,
			      fields[D_FUNCTION_NAME]);
	else
		strbuf_printf(line, "| %s:%s", fields[D_FUNCTION_NAME], fields[D_NAME]);
	*flow = (struct d_flow){ flow->indent + 2 * enters, firing->probe->id, firing->clause };
}

static void begin(struct d_writer *writer, bool is_default)
{
	const struct d_options *options = &writer->printer.script->options;
	const struct d_probe *probe = writer->firing.probe;
	struct d_printer *printer = &writer->printer;
	AUTO_STRBUF line = {};

	if (options->quiet && !options->flowindent)
		return;
	put_heading(writer);
	if (!writer->without_ids)
		strbuf_printf(printer->out, "%3u ", writer->firing.cpu);
	if (!writer->without_ids && !options->flowindent)
		strbuf_printf(printer->out, "%6u ", probe->id);
	if (options->flowindent)
		write_flow(writer, &line);
	else
		strbuf_printf(&line, "%s:%s", probe->fields[D_FUNCTION_NAME],
			      probe->fields[D_NAME]);
	d_put_text(printer, strbuf_string(&line), line.size,
		   options->flowindent ? -FLOW_WIDTH : PROBE_WIDTH);
	strbuf_putc(printer->out, ' ');
}

static void end(struct d_writer *writer)
{
	if (!writer->printer.script->options.quiet)
		strbuf_putc(writer->printer.out, '\n');
}

void d_put_action(struct d_printer *printer, const struct d_action *action,
		  const struct d_datum *values)
{
	if (action->format)
		d_put_formatted(printer, action->format, values, NULL, NULL);
	else if (action->kind == D_TRACE)
		d_put_traced(printer, values);
	else if (action->kind == D_TRACEMEM)
		d_put_dump(printer->out, values[0].bytes,
			   MIN(values[0].size, (uint64_t)values[1].number));
	else if (action->kind == D_PRINT)
		d_put_object(printer, values, values[1].bytes,
			     MIN(values[1].size, (uint64_t)printer->script->options.printsize));
}

static void write_values(struct d_writer *writer, const struct d_action *action,
			 const struct d_datum *values)
{
	d_put_action(&writer->printer, action, values);
}

static void write_rows(struct d_writer *writer, const struct d_rows *rows,
		       const struct d_format *format, bool at_exit)
{
	const struct d_options *options = &writer->printer.script->options;
	bool is_histogram = d_is_histogram(rows->tables[0]->aggregation->function);

	if (!format && rows->table_count == 1 && rows->list.count &&
	    (is_histogram ? options->aggpack : options->agghist)) {
		(is_histogram ? d_put_rows_packed : d_put_rows_as_bars)(&writer->printer, rows);
		return;
	}
	if (!format && !at_exit)
		strbuf_putc(writer->printer.out, '\n');
	vec_for_each(row, &rows->list) {
		if (format)
			d_put_formatted(&writer->printer, format, row->keys, rows, row);
		else
			d_put_row(&writer->printer, rows, row);
	}
}

const struct d_writer_ops d_text_writer = { begin, end, write_values, write_rows };
