#include "target/process_history.h"

#include "base/clock.h"
#include "proc/process.h"

#define READING_INTERVAL_NS NS_PER_SECOND
#define BUSY_SLEEP_US 20

/* Any process may be the one whose record it was. */
static void notice_losses(struct processes *table)
{
	uint64_t lost = tracer_lost(table->tracer, FT_STREAM_LIFECYCLE);
	AUTO_FREE struct ft_code_gap *gaps = NULL;

	if (lost == table->lost)
		return;
	table->lost = lost;
	gaps = must_calloc(FT_CODE_GAPS, sizeof(*gaps));
	tracer_take_code_gaps(table->tracer, gaps);
	map_for_each(entry, &table->by_pid) {
		struct watched *process = entry->value;
		const struct ft_code_gap *gap = &gaps[process->pid % FT_CODE_GAPS];

		for (struct watched *each = process; each && gap->last; each = each->earlier)
			code_map_add_gap(&each->code, gap);
		process->doubted = true;
		if (process->until == FOREVER && process_has_ended(process->pid, 0))
			process->until = tracer_now(table->tracer);
	}
}

void process_history_follow(struct processes *table)
{
	struct ring *ring = tracer_ring(table->tracer, FT_STREAM_LIFECYCLE);
	uint64_t now = tracer_now(table->tracer);
	enum ring_state state;
	struct record record;

	while ((state = ring_peek(ring, &record)) != RING_EMPTY) {
		if (state == RING_BUSY) {
			usleep(BUSY_SLEEP_US);
			continue;
		}
		/* Else a target that forks without pause could keep us here. */
		if (record.header->time > now)
			break;
		if (record.header->type == FT_EXIT)
			processes_end(table, (pid_t)record.header->pid, record.header->time);
		else
			processes_apply(table, &record);
		ring_pop(ring);
	}
	notice_losses(table);
}

struct watched *process_history_at(struct processes *table, pid_t pid, uint64_t time)
{
	struct watched *process;

	process_history_follow(table);
	process = processes_find(table, pid) ?: processes_add_from_proc(table, pid, 0);
	while (process->earlier && process->since > time)
		process = process->earlier;
	if (process->doubted)
		process_history_check(table, process, time);
	return process;
}

void process_history_check(struct processes *table, struct watched *process, uint64_t time)
{
	AUTO_VEC cached_mapping_vec mappings = {};
	uint64_t now = tracer_now(table->tracer);
	AUTO_ARENA arena = {};

	if (process->until != FOREVER || now < process->next_reading)
		return;
	process->next_reading = now + READING_INTERVAL_NS;
	process->doubted = false;
	file_cache_acquire_process(table->cache, process->pid, &arena, &mappings);
	/* What we read is this program's only if no exec came first. */
	process_history_follow(table);
	vec_for_each(mapping, &mappings) {
		if (process->until == FOREVER)
			code_map_add(&process->code, table->cache, mapping, time);
		file_cache_release(table->cache, mapping->cached);
	}
}

void process_history_forget(struct processes *table, uint64_t time)
{
	map_for_each(entry, &table->by_pid) {
		struct watched **link = (struct watched **)&entry->value;

		for (; *link && (*link)->until >= time; link = &(*link)->earlier)
			code_map_forget(&(*link)->code, table->cache, time);
		processes_free(table, *link);
		*link = NULL;
		if (!entry->value)
			map_remove(&table->by_pid, entry->key, entry->key_size);
	}
}
