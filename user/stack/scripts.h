/* Reads a thread's frames in each interpreter of its process, and places them among native ones. */
#pragma once

#include "runtime/interpreter.h"
#include "unwind/unwind.h"

struct scripts {
	/* The caller sets these three. */
	bool is_sample;
	struct memo *memo;   /* or NULL */
	struct map *sources; /* likewise; both last as long as the process */
	/*
	 * Innermost first. Each goes just before the native frame that it gives the index of, or
	 * after them all if that is their count.
	 */
	script_frame_vec frames;
	index_vec replaced; /* native frames of generated code, which those stand for */
	/* Notes on frames that are missing: of interpreters that we cannot read, and of the rest.
	 */
	string_vec unknown, damaged;
};

void scripts_read(struct scripts *scripts, struct reader reader, const struct stack *native,
		  size_t max_frames, struct arena *arena);
void scripts_deinit(struct scripts *scripts);
void scripts_forget_sources(struct map *sources);
