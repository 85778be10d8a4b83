/*
 * The kernel side, loaded: its programs, tables and streams. Only this module sees the skeleton.
 * Once it is created, any thread may use it, but each ring belongs to one reader.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "capture_plan.h"
#include "code_gaps.h"
#include "kernel/ring.h"
#include "kernel/uprobe.h"
#include "last_words.h"

struct tracer_options {
	enum ft_scope scope;
	size_t probe_buffer_size; /* a power of two, at least a page */
	unsigned int history_size;
	bool probes;
	bool control;	 /* fill the control stream, even with no probes */
	bool no_crashes; /* nor signals: for a reader of forks, execs and exits alone */
	bool code;	 /* add the FT_CODE_ records, which say where processes have code */
	/* Probes go only to the history, and only a crash wakes the reader at once. */
	bool background;
	bool pinned;	      /* the hooks are to outlive us: see pinned.h */
	unsigned int reports; /* enum ft_reports */
	bool output;	      /* record standard error, and look for the markers in it */
	struct ft_marker markers[FT_MAX_MARKERS];
	bool hooks;		  /* load the program for runtimes' fatal errors */
	size_t crash_buffer_size; /* a power of two, or 0 for the usual */
};

struct tracer;

/* Loads the programs. Nothing is reported until tracer_attach(). */
int tracer_create(const struct tracer_options *options, struct tracer **tracer,
		  struct error *error);
int tracer_attach(struct tracer *tracer, struct error *error);
/* Stops all hooks, so that the streams can be drained to an end. */
void tracer_detach(struct tracer *tracer);
void tracer_destroy(struct tracer *tracer);

struct ring *tracer_ring(struct tracer *tracer, enum ft_stream stream);
/* The clock of the records, which differs from ours inside a time namespace. */
uint64_t tracer_now(const struct tracer *tracer);

/*
 * The newest kernels can preempt a hook, and skip it for other tasks on that CPU meanwhile. This
 * adds such runs to the lifecycle stream's losses, though some may have been of no concern to us.
 */
void tracer_count_skipped_hooks(struct tracer *tracer);

/* Totals since the start. */
uint64_t tracer_lost(const struct tracer *tracer, enum ft_stream stream);
uint64_t tracer_handled_faults(const struct tracer *tracer);
uint64_t tracer_unwatched_processes(const struct tracer *tracer);
/* Copies and clears the gaps. It needs the option `code`. */
void tracer_take_code_gaps(struct tracer *tracer, struct ft_code_gap gaps[FT_CODE_GAPS]);

int tracer_add_cgroup(struct tracer *tracer, uint64_t id);
void tracer_remove_cgroup(struct tracer *tracer, uint64_t id);
/* Makes the control stream's reader look at all processes again, as it does after a loss. */
void tracer_ask_rescan(struct tracer *tracer);
/* -EEXIST if the kernel side has added it already. */
int tracer_add_process(struct tracer *tracer, pid_t pid);
bool tracer_get_process(const struct tracer *tracer, pid_t pid, struct ft_process *process);
void tracer_remove_process(struct tracer *tracer, pid_t pid);
void tracer_list_processes(const struct tracer *tracer, int_vec *pids);
/* Asks for an FT_ANCHOR_EXIT when that thread ends, as for every main thread. */
void tracer_set_anchor(struct tracer *tracer, pid_t tid, bool wanted);

/* Identifies a descriptor of ours, which may be O_PATH, as the records would. */
int tracer_identify(const struct tracer *tracer, int fd, bool as_root, struct ft_file_id *id);
void tracer_set_cached(struct tracer *tracer, const struct ft_file_id *id,
		       enum ft_cache_state state);
int tracer_open_requests_fd(const struct tracer *tracer);
/* Has the plan run in every process that maps the file as code. NULL takes it away. */
void tracer_set_plan(struct tracer *tracer, const struct ft_file_id *id,
		     const struct ft_plan *plan);

int tracer_set_site(struct tracer *tracer, uint32_t id, const struct ft_site *site);
/* FT_MAX_PROBES of them, shared with the kernel. */
struct ft_probe_state *tracer_probe_states(const struct tracer *tracer);
/* The program for uprobe_attach_multi(), or -1 if this kernel has no such links. */
int tracer_multi_program(const struct tracer *tracer);
/* The one for uprobe_attach_event(), or -errno. It may be loaded only now, so one thread asks. */
int tracer_event_program(struct tracer *tracer);
/* The one for fatal hooks, for multi links if this kernel has them. */
int tracer_hook_program(const struct tracer *tracer);
/* Whether our PID namespace is the host's. */
bool tracer_sees_host(const struct tracer *tracer);

/*
 * From now on, counts the hits of forked children until tracer_set_child_armed(), if the kernel has
 * the tracepoint for that. As above, one thread calls these two and the last three.
 */
void tracer_count_unarmed_hits(struct tracer *tracer);
void tracer_set_child_armed(struct tracer *tracer, pid_t pid);
uint64_t tracer_unarmed_hits(const struct tracer *tracer);
/* A uprobe's program that sends FT_HELD, and waits a second at most for tracer_release(). */
int tracer_hold_program(struct tracer *tracer);
/* False if the process has stopped waiting. */
bool tracer_release(struct tracer *tracer, pid_t pid);
/* Loads every program that a run with probes may come to need, and attaches none. */
int tracer_load_late_programs(struct tracer *tracer, struct error *error);

/* For the BPF objects that work beside this one: see object.h. */
int tracer_table_fd(const struct tracer *tracer, const char *name);
int tracer_run_program(int program, void *context, size_t size);
