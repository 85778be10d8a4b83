/* Faults and drops, in dtrace's words. */
#include <inttypes.h>

#include "base/text.h"
#include "drun/output/consumer.h"

static const struct {
	const char *name;
	bool has_value;
} faults[] = {
	[D_FAULT_ADDRESS] = { "invalid address", true },
	[D_FAULT_OPERATION] = { "illegal operation" },
	[D_FAULT_DIVIDE] = { "divide-by-zero" },
	[D_FAULT_SCRATCH] = { "out of scratch space" },
	[D_FAULT_SIZE] = { "invalid size", true },
	[D_FAULT_INDEX] = { "index out of bounds" },
	[D_FAULT_BUDGET] = { "too much work for one firing, which ends" },
};

static const struct drop {
	const char *kind, *noun, *remark;
	bool by_cpu;
} drops[D_DROP_KINDS + 1] = {
	[D_DROP_RECORD] = { "record", "drop", "", true },
	[D_DROP_AGGREGATION] = { "aggregation", "aggregation drop", "", true },
	[D_DROP_VARIABLE] = { "variable", "dynamic variable drop", "" },
	[D_DROP_SPECULATION] = { "speculation", "failed speculation",
				 " (no speculative buffer available)" },
	[D_DROP_FIRING] = { "firing", "dropped firing", " (too many at once)" },
	[D_DROP_KINDS] = { "speculative", "speculative drop", "" },
};

/* Flushes first, so that a terminal shows standard output and the notice in order. */
static void report_notice(struct d_consumer *c, const char *message)
{
	c->failure = c->failure ?: d_output_flush(c->output, &c->error);
	notice("%s", message);
}

void d_report_failure(struct d_consumer *c, uint32_t clause, const char *what)
{
	const struct d_probe *probe = c->writer.firing.probe;
	AUTO_FREE char *name = d_probe_name(probe);
	AUTO_FREE char *message = must_printf("error in dt_clause_%u for probe ID %u (%s): %s",
					      clause, probe->id, name, what);

	report_notice(c, message);
	if (c->writer.ops->fault)
		c->writer.ops->fault(&c->writer, message);
}

void d_report_fault(struct d_consumer *c, const struct d_fault_record *record)
{
	const __u64 *args = record->args;
	AUTO_STRBUF what = {};

	strbuf_puts(&what, faults[args[D_ERROR_FAULT]].name);
	if (faults[args[D_ERROR_FAULT]].has_value)
		strbuf_printf(&what, " (0x%llx)", args[D_ERROR_VALUE]);
	if (args[D_ERROR_FAULT] == D_FAULT_INDEX)
		strbuf_printf(&what, " (%lld)", (long long)args[D_ERROR_VALUE]);
	strbuf_printf(&what, " at BPF pc %llu, line %llu", args[D_ERROR_PC], args[D_ERROR_LINE]);
	d_report_failure(c, args[D_ERROR_CLAUSE], strbuf_string(&what));
}

/* cpu is -1 for all of them. */
static void report(struct d_consumer *c, const struct drop *drop, uint64_t count, int cpu)
{
	AUTO_STRBUF message = {};

	if (!count)
		return;
	strbuf_printf(&message, "%" PRIu64 " %s%s%s", count, drop->noun, plural(count),
		      drop->remark);
	if (cpu >= 0)
		strbuf_printf(&message, " on CPU %d", cpu);
	report_notice(c, strbuf_string(&message));
	c->lost += count;
	if (c->writer.ops->dropped)
		c->writer.ops->dropped(&c->writer, drop->kind, count);
}

void d_report_drops(struct d_consumer *c)
{
	for (int kind = 0; kind < D_DROP_KINDS; kind++) {
		uint64_t total = 0;

		for (uint32_t cpu = 0; cpu < c->script->environment.cpus; cpu++) {
			uint64_t *reported = &c->drops_reported[cpu * D_DROP_KINDS + kind];
			uint64_t count = __atomic_load_n(&c->memory->globals->drops[cpu][kind],
							 __ATOMIC_RELAXED) -
					 *reported;

			*reported += count;
			if (drops[kind].by_cpu)
				report(c, &drops[kind], count, (int)cpu);
			else
				total += count;
		}
		report(c, &drops[kind], total, -1);
	}
	report(c, &drops[D_DROP_KINDS], c->speculative_drops, -1);
	c->speculative_drops = 0;
}
