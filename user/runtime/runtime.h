/*
 * What is particular to one language's runtime. Each has a folder here, with a struct runtime whose
 * members are all optional, and a line in RUNTIMES. The rest of the code knows only this header.
 */
#pragma once

#include "model/report.h"

struct address_space;
struct exports;
struct fatal_reader;
struct frame_rules;
struct interpreter;
struct module;
struct origin;
struct plan;
struct scene;
struct script_thread;
struct stack_frame;

/* A note gives only the size of a probe's argument, so a string would print as its address. */
struct known_probe {
	const char *provider;
	const char *names; /* globs, separated by spaces */
	/*
	 * NAME or NAME:TYPE for each; strn has its length in the next. Where versions differ, |
	 * separates their lists, and only one with as many as the probe has is used.
	 */
	const char *arguments;
	bool preferred;	       /* worth a place where only a few sites can be armed */
	const char *companion; /* a probe whose semaphore must be raised for this one to be exact */
	const char *hazard; /* why arming it may harm the program, which keeps it from defaults */
	/* A function that runs only to work out the arguments of armed probes. */
	const char *prepared_by;
	const char *former_name; /* that D scripts for older releases use */
	/* Of a probe that those releases fired once the call that follows this one had returned. */
	const char *name_after_call;
	const char *if_missing; /* what to tell a user whose build of the program lacks it */
};

enum described {
	DESCRIBED_NOTHING,
	DESCRIBED_FRAMES,
	DESCRIBED_WRAPPER, /* which the language's own tracebacks leave out */
};

struct runtime {
	/* For one that keeps frames of its own: interpreter.h says how to write these. */
	const char *name;
	enum language language;
	/* NULL unless the file is this runtime. The caller frees the result. */
	struct interpreter *(*recognise)(const struct exports *file);
	void (*write_plan)(const struct interpreter *interpreter, struct plan *plan);
	/* False if it could not read them all. Those that it has appended are used either way. */
	bool (*read_frames)(const struct interpreter *interpreter, struct script_thread *thread);
	/* For the unwinder: the caller of a frame, if that is in code which it has generated. */
	bool (*step)(const struct interpreter *interpreter, struct script_thread *thread,
		     const struct stack_frame *frame, struct stack_frame *caller);
	const char *loops; /* globs for the symbols of the native functions that run those frames */
	const char *glue;  /* and for other modules that a report folds along with its own */
	const char *library_files; /* and for scripts that the user did not write */
	const char *library_names; /* or for their functions, where files have no folders */

	/*
	 * For one whose files have tables of their own for native code, in place of read_frames().
	 * The first appends copies of `frame`, named for an address in the file: the inlined ones,
	 * and then the function that they are in. The second is a step, as in unwind/step.h.
	 */
	enum described (*describe)(const struct interpreter *interpreter, uint64_t address,
				   bool is_call, struct frame frame, struct arena *arena,
				   struct backtrace *out);
	int (*unwind)(const struct interpreter *interpreter, const struct address_space *space,
		      uint64_t bias, struct stack_frame *frame, struct stack_frame *caller);

	/* A lock that one thread at a time runs under: its name, and the symbol that it is in. */
	const char *global_lock, *global_lock_symbol;
	bool (*holds_global_lock)(const struct interpreter *interpreter,
				  struct script_thread *thread);

	/* Globs for native frames that are not the program's. Signatures depend on these. */
	const char *modules, *functions, *inlined_files;
	const char *reporters; /* loggers and the like, which end a process for their callers */
	const char *library_functions; /* those that are called "the standard library" */

	/* Adds what its conventions say of a call at an address in the module, if that is its code.
	 */
	void (*add_unwind_rules)(struct module *module, uint64_t address,
				 struct frame_rules *rules);
	/* For one that ends its process with the failure still on the stack: diagnose/origin.h. */
	bool (*find_origin)(const struct snapshot *snapshot, const struct address_space *space,
			    struct origin *origin);
	/* A rule (diagnose/rules/rules.h). It is asked about each kind that runtimes may explain.
	 */
	bool (*explain)(struct scene *scene, enum cause_kind kind);
	/* Adds what its state shows to whatever the cause is. */
	void (*remark)(struct scene *scene);
	const struct fatal_reader *fatal; /* for its deaths with no signal: see fatal.h */

	const struct known_probe *probes; /* the first that matches is used; ends with {} */
	/* A library of its launcher, and one that it loads by name, relative to that one's folder.
	 */
	const char *launcher, *launched;
};

#define RUNTIMES(X) X(c) X(cpp) X(rust) X(go) X(v8) X(hotspot) X(ruby) X(python) X(php) X(perl)

#define DECLARE_RUNTIME(name) extern const struct runtime name##_runtime;
RUNTIMES(DECLARE_RUNTIME)

extern const struct runtime *const runtimes[];

#define for_each_runtime(runtime) \
	for (const struct runtime *const *next = runtimes, *runtime; (runtime = *next); next++)
