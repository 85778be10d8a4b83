/* Carries out what a script's records ask for, in their order. It belongs to the main thread. */
#pragma once

#include "drun/output/aggregations.h"
#include "drun/output/destination.h"
#include "drun/output/record_queue.h"
#include "drun/output/shell.h"
#include "drun/output/writer.h"

struct d_speculation {
	uint32_t serial;
	struct d_queue queue;
};

struct d_consumer {
	struct d_script *script;
	struct d_probes *probes;
	struct d_memory *memory;
	struct d_output *output;
	struct d_shell *shell;
	struct d_decoder decoder;
	struct d_writer writer;

	struct d_aggregations aggregations;
	VEC(struct d_datum) values;
	VEC(struct d_speculation) speculations;
	struct d_queue ring;
	struct map kept_stacks;

	uint64_t *drops_reported; /* as the kernel lays them out */
	uint64_t speculative_drops;
	uint64_t records, lost;
	int failure; /* that ends the run, with its error */
	struct error error;
};

/* Set the first five members and the decoder's namers, and zero the rest. */
void d_consumer_init(struct d_consumer *consumer);
void d_consumer_deinit(struct d_consumer *consumer);

/* Takes the records that are there now. Returns whether the ring has been emptied. */
bool d_consumer_run(struct d_consumer *consumer);
/* Takes the aggregations out of the kernel, after every record that came before. */
void d_consumer_collect(struct d_consumer *consumer);
/* After END: prints what has been held back, and each aggregation that printa() has not. */
void d_consumer_finish(struct d_consumer *consumer);

/* faults_and_drops.c */

void d_report_fault(struct d_consumer *consumer, const struct d_fault_record *record);
/* For an action that user space could not carry out. */
void d_report_failure(struct d_consumer *consumer, uint32_t clause, const char *what);
void d_report_drops(struct d_consumer *consumer);
