/*
 * Which code each watched process had mapped, and when. It is kept from the lifecycle stream, and
 * from /proc for what came before that or was missed. Times are those of the kernel's records.
 */
#pragma once

#include "kernel/code_hooks.h"
#include "target/file_cache.h"

struct code_mapping {
	uint64_t from, until; /* until is UINT64_MAX while nothing has taken its place */
	uint64_t start, end, offset;
	enum ft_code_record_type kind;
	struct cached_file *pin; /* NULL if it is in no file, or in one that could not be opened */
	char *path;		 /* NULL if it is in no file */
};

/* One process, from its fork or exec to its next exec or its exit. */
struct image {
	pid_t pid;
	uint64_t since, until;
	struct image *earlier;	  /* with the same pid */
	struct cached_file *root; /* or NULL */
	VEC(struct code_mapping) mappings;
	uint64_t changes; /* counts those to mappings, from 1 */
	bool doubted;	  /* it may have mappings that we did not hear of */
	uint64_t next_reading;
	void *user; /* the caller's */
};

/* Set the members up to `context`, and zero the rest. */
struct code_history {
	struct tracer *tracer;
	struct code_hooks *hooks;
	struct file_cache *cache;
	void (*on_forget)(void *context, struct image *image);
	void *context;

	struct map by_pid; /* the latest image of each */
	uint64_t lost;
};

void code_history_deinit(struct code_history *history);

/* Reads from /proc a process that was put in the tracer's table from outside. */
void code_history_add_process(struct code_history *history, pid_t pid);

/* Takes all that is in the lifecycle stream. */
void code_history_follow(struct code_history *history);

/* Valid until code_history_forget(). */
struct image *code_history_image(struct code_history *history, pid_t pid, uint64_t time);

/* Looks in /proc for what an image lacked at `time`, unless it has lately. Whether it changed. */
bool code_history_check(struct code_history *history, struct image *image, uint64_t time);

/* Drops the images and mappings that had ended by then. */
void code_history_forget(struct code_history *history, uint64_t before);
