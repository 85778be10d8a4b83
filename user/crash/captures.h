/*
 * Gathers the crash stream's records, which the threads of several dying processes interleave, into
 * one capture for each process. Times in a capture are still the kernel's.
 */
#pragma once

#include "base/map.h"
#include "crash/fatal_records.h"
#include "kernel/ring.h"
#include "model/snapshot.h"

/* A copy of the probe history, as its raw records, each after its size. */
struct history_copy {
	uint64_t time;
	uint32_t tid, depth;
	struct strbuf records;
};

struct capture {
	struct snapshot snapshot;
	struct ft_header header; /* of the death; its time is 0 until that has come */
	struct ft_file_id root, exe;
	uint64_t vdso, birth;
	string_vec argv;		   /* as it was at the death, if the hooks are pinned */
	uint64_t held_position, held_time; /* of its first record that the ring still has */
	uint64_t script_mark; /* of the threads that faulted; for a kill, of the main one */
	bool gave_up;	      /* as in struct ft_thread */
	bool dumpable;	      /* false also if that is not known */
	VEC(struct history_copy) histories;
	VEC(struct pending_fault {
		uint32_t tid;
		struct fault fault;
		bool finished;
	}) faults;
	struct fatal_records fatal;
	struct map files_by_id;
};

/* Empty when zeroed. */
struct captures {
	struct map by_process;
};

void captures_deinit(struct captures *captures);
/* Takes all that is in the ring. False if a record there is still being written. */
bool captures_read(struct captures *captures, struct ring *ring);

/* The header may be that of any of the process's records. */
struct capture *captures_find(const struct captures *captures, const struct ft_header *header);
/* Removes the process's capture, or makes an empty one. The caller destroys it. */
struct capture *captures_take(struct captures *captures, const struct ft_header *header);
struct capture *capture_create(void);
void capture_destroy(struct capture *capture);

/* Sets a thread's registers, and the system call that they show. */
void thread_take_registers(struct snapshot_thread *thread, const struct ft_regs *regs);

/* The number, from 1, of a file in the snapshot. It is added if it is new. */
uint32_t capture_file(struct capture *capture, const struct ft_file_id *id);
