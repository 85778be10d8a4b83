/*
 * Asks a table that keeps the past what a process was at some time. A sample or a D record is read
 * well after it was made, when its process may have exited, exec'ed or loaded another library.
 * These functions read the lifecycle stream. Times are those of the kernel's records.
 */
#pragma once

#include "target/processes.h"

/* Call it whenever the lifecycle stream has records, so that it does not overflow. */
void process_history_follow(struct processes *table);

/* Valid until process_history_forget(). */
struct watched *process_history_at(struct processes *table, pid_t pid, uint64_t time);

/* Looks in /proc for code that a process lacked at `time`, unless it has lately. */
void process_history_check(struct processes *table, struct watched *process, uint64_t time);

/* Drops the processes and mappings that had ended by then. */
void process_history_forget(struct processes *table, uint64_t time);
