/*
 * A crash, analysed and ready to be rendered. A report is empty when zeroed. It points into the
 * snapshot that it was made from, which must outlive it. What is not known is NULL or 0.
 */
#pragma once

#include "model/frame.h"
#include "model/snapshot.h"

struct report_thread {
	uint32_t tid;
	const char *name;
	struct backtrace backtrace;

	/* Only for a live process. */
	enum ft_thread_state state;
	uint64_t idle_time;
	struct wait wait;
	bool approximate, deadlocked, holds_gil;
};

enum cause_kind {
	CAUSE_UNKNOWN,
	CAUSE_NULL_DEREFERENCE,
	CAUSE_NULL_CALL,
	CAUSE_TEXT_AS_POINTER,
	CAUSE_POISONED_POINTER,
	CAUSE_WILD_POINTER,
	CAUSE_WILD_JUMP,
	CAUSE_WRITE_TO_READ_ONLY,
	CAUSE_EXECUTE_NON_EXECUTABLE,
	CAUSE_MISALIGNED_ACCESS,
	CAUSE_STACK_OVERFLOW,
	CAUSE_STACK_SMASHING,
	CAUSE_HEAP_CORRUPTION,
	CAUSE_ASSERTION,
	CAUSE_UNCAUGHT_EXCEPTION,
	CAUSE_PANIC,
	CAUSE_ABORT,
	CAUSE_DIVIDE_ERROR,
	CAUSE_ILLEGAL_INSTRUCTION,
	CAUSE_TRAP,
	CAUSE_MAPPED_FILE_TRUNCATED,
	CAUSE_LIBRARY_OVERWRITTEN,
	CAUSE_LIBRARY_UNLOADED,
	CAUSE_SECCOMP,
	CAUSE_OOM_KILL,
	CAUSE_KILLED,
	CAUSE_STORAGE_FULL,
	CAUSE_USE_AFTER_UNMAP,
	CAUSE_OUT_OF_MEMORY,
	CAUSE_DEADLOCK,
	CAUSE_FAILED_EXIT,
	CAUSE_KINDS, /* saved crashes hold these numbers: add only at the end */
};

struct cause {
	enum cause_kind kind;
	const char *summary;
	string_vec evidence; /* the most telling first */
	const char *next_step;
	const char *text, *message, *variable;
	const char *subject;   /* the library or type that tells this bug from others of its kind */
	VEC(uint32_t) related; /* indexes into the timeline */

	/* What the first release's rules make of it, for its signature. These are not saved. */
	enum cause_kind former_kind;
	const char *former_subject;
};

struct listed_instruction {
	uint64_t address;
	const char *text;
	bool faulting;
};

struct crash_label {
	const char *key, *value;
};

/* What a store knows of a crash beyond its report. */
struct crash_meta {
	const char *boot, *unit, *container, *pod;
	const struct crash_label *labels; /* any others, by key */
	size_t label_count;
	const char *module, *build_id; /* of the code that crashed */
	uint64_t count;		       /* with the earlier ones of a loop that it stands for */
	uint64_t first;		       /* when the earliest of those was */
	bool sample;		       /* it is kept in full */
};

struct report {
	struct arena arena;
	const struct snapshot *snapshot;
	const char *signature;
	string_vec former_signatures; /* what earlier methods give */
	bool is_blank;		      /* it stands for a stored one that cannot be read */

	/* The first fault that the program did not recover from. */
	uint32_t tid;
	const char *thread_name;
	struct fault fault;
	bool has_fault_address;
	uint64_t fault_address;
	struct sender sender;
	VEC(struct listed_instruction) listing;
	struct backtrace backtrace;

	bool handled;		     /* a handler ran after it */
	struct backtrace handler;    /* that handler's frames at the end, if it was still running */
	uint32_t unrecovered_faults; /* handled faults that were part of this crash */

	struct backtrace oom_trigger; /* of the other process that set off an OOM kill */
	/* The others; for a live process all, the main one first. */
	VEC(struct report_thread) threads;
	event_vec timeline;
	struct cause cause;
	string_vec findings; /* for a live process: what else may be holding it up */
	string_vec notes;    /* what is missing from this report, and why */
	const char *saved_path;
	const struct crash_meta *meta; /* NULL unless it is from a store */
};

void report_deinit(struct report *report);
const char *report_instruction(const struct report *report);
const char *cause_kind_name(enum cause_kind kind);
/* CAUSE_KINDS if there is none of that name. */
enum cause_kind cause_kind_parse(const char *name);

/* Whether a frame is a runtime's, or a library template's, not the program's. */
bool frame_is_runtime(const struct frame *frame);
/* Whether it is that of a well-known logger, or of the like, that can end a process. */
bool frame_is_reporter(const struct frame *frame);
/* Whether it is a native frame of the interpreter that runs `script`, which may be NULL. */
bool frame_is_interpreter(const struct frame *frame, const struct frame *script);
/* Whether it is a script's, but in an installed library. */
bool frame_is_library_script(const struct frame *frame);
/* The innermost script frame that is not a library's; else the innermost; else NULL. */
const struct frame *backtrace_users_script_frame(const struct backtrace *backtrace);
/* The one to name a crash by: the program's own, or a script's, but no logger's or interpreter's.
 */
const struct frame *backtrace_blamed_frame(const struct backtrace *backtrace);
/* The innermost frame that is the program's own; else the innermost; else NULL. */
const struct frame *backtrace_own_frame(const struct backtrace *backtrace);
/* The innermost frame of an interpreter's, or NULL. */
const struct frame *backtrace_script_frame(const struct backtrace *backtrace);

/* Appends a function's name; if it is wider than width, with "..." for its template arguments. */
void function_abbreviate(struct strbuf *out, const char *function, size_t width);
