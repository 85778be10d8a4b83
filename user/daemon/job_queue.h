/*
 * The deaths that wait for analysis, in bounded memory. The caller does the locking.
 *
 * Only analysis can tell two crashes apart: with equal stacks they may still differ in a thrown
 * type or a message. So a long queue keeps its deaths whole, but compressed. Only when it is nearly
 * full does a death with the same fingerprint as a queued one become a duplicate of it.
 */
#pragma once

#include "base/map.h"
#include "crash/crash_job.h"

#define JOB_ID_SIZE 24

/* All that is kept of a duplicate. The last of a job's may be a tally. */
struct duplicate {
	char id[JOB_ID_SIZE];
	uint64_t time, first, count;
	uint32_t pid;
};

struct job {
	struct crash_job *crash;
	VEC(struct duplicate) duplicates;
};

/* Empty when zeroed. */
struct job_queue {
	VEC(struct queued_job) jobs;
	size_t bytes;
	/* While it is long: */
	struct libdeflate_compressor *compressor;
	struct map descriptors; /* one for each file, shared by the compressed jobs */
};

/* Takes over the crash, unless it returns false: the queue is at its limit of bytes. */
bool job_queue_add(struct job_queue *queue, struct crash_job *crash, size_t limit);
/* The oldest job. Its crash is NULL if there is none. An empty queue holds no memory. */
struct job job_queue_take(struct job_queue *queue);
void job_deinit(struct job *job);
