/*
 * All that was captured of a process's death, as plain data. Everything in a report is worked out
 * from this and from the modules' files, so it needs no privilege and can be done again later.
 * A snapshot is empty when zeroed, and owns all that it points to.
 */
#pragma once

#include "arch/arch.h"
#include "inspect.h"
#include "model/event.h"
#include "model/frame.h"
#include "model/last_words.h"
#include "model/memory.h"
#include "model/wait.h"
#include "oom_records.h"
#include "records.h"

#define VDSO_NAME "[vdso]"
#define SHARED_MEMORY_NAME "/dev/zero" /* the kernel's, for a shared anonymous mapping */

/* The code of a signal whose record was lost. */
#define SIGNAL_CODE_UNKNOWN (-128)

/* A signal as a thread took it. */
struct fault {
	uint64_t time;
	int signal; /* 0 if there was none */
	int code;
	uint64_t address;
	int syscall;
	uint32_t audit_arch;
	uint32_t trap, error_code;
	struct registers regs;
	bool moved_stack;      /* its handler began on the alternate stack */
	bool recovered_before; /* from one at the same place */
};

/* How still a live thread stood as it was read. Saved crashes hold these numbers. */
enum stillness {
	STILL_NEVER, /* it ran while its stack was copied, so that is approximate */
	STILL_WHILE_COPIED,
	STILL_IN_PLACE,	  /* it may have woken since, but was in the same call at the last look */
	STILL_THROUGHOUT, /* from before its copy until every lock had been read */
	STILLNESSES,
};

struct snapshot_thread {
	uint32_t tid;
	char name[COMM_SIZE];
	struct registers regs; /* at its end */
	uint64_t blocked;
	bool waiting; /* asleep in a system call when the process was ended */
	int syscall;  /* that it was in, or -1 */
	bool killed_by_seccomp;
	struct fault fatal;
	VEC(struct fault) handled; /* newest first; those whose handlers may not have finished */
	struct fault recovered;	   /* in Go: the last whose handler returned, perhaps to panic */
	uint32_t ns_tid;	   /* the one that it sees as its own */
	uint64_t arguments[4];	   /* of its system call */

	/* Only for a live process. */
	enum ft_thread_state state;
	enum stillness stillness;
	uint64_t idle_time; /* since it last ran, or 0 */
	struct wait wait;   /* as far as its system call tells */
	struct frame *kernel_frames;
	size_t kernel_depth;
};

/* Saved crashes hold these numbers: add only at the end. */
enum free_space {
	FREE_SPACE_UNKNOWN,
	FREE_SPACE_NONE,
	FREE_SPACE_SOME,
	FREE_SPACE_STATES,
};

/* Where a file is kept. It is known only for one whose mapping raised SIGBUS. */
struct storage {
	const char *type;   /* of the file system, or NULL */
	uint64_t allocated; /* to the file */
	uint64_t size;	    /* of the file system; this and free_space are known only for tmpfs */
	enum free_space free_space;
};

struct snapshot_file {
	const char *path;
	const char *build_id; /* of what was loaded, or NULL */
	const char *problem;  /* why its contents could not be used, or NULL */
	struct ft_file_id id; /* at the death */
	uint64_t loaded_size; /* when it was mapped */
	bool modified;	      /* its size or mtime changed since then */
	bool contents_differ;
	uint64_t ctime;
	bool unlinked;
	bool not_elf;
	uint64_t dynamic, debug_slot; /* addresses in the file, for a core's list of libraries */
	struct storage storage;
};

struct mapping {
	uint64_t start, end, offset;
	uint32_t flags; /* enum ft_mapping_flags */
	uint32_t file;	/* 1 + an index into files, or 0 */
	uint64_t bias;	/* for code from a file */
};

/* Code that the process once had mapped. */
struct former_module {
	uint32_t file;
	uint64_t start, end; /* of all its segments */
	uint64_t bias;
};

/* Memory that the process gave up. */
struct unmapping {
	uint64_t time, start, end;
	uint32_t tid;
	enum ft_unmapping_call call;
	/* Of the first mapping in the range. */
	uint32_t flags;	  /* enum ft_mapping_flags */
	const char *name; /* of its file, without the folder and perhaps cut short; or NULL */
	bool was_tail;	  /* it began before the range, and that part stayed */
};

/* A semaphore that we had raised, for one site. */
struct raised_semaphore {
	uint32_t file;
	uint64_t address, site; /* in the file */
	const char *probe;
};

/* The last probe events, as they stood at a fault or at the exit. */
struct probe_history {
	uint64_t time;
	event_vec events;
};

typedef VEC(struct mapping) mapping_vec;

struct oom_kill {
	bool happened;
	const char *cgroup;	   /* that ran out, or NULL */
	struct ft_oom_state state; /* with the largest process first */
	uint64_t rss;
	int score_adjustment;

	/* The thread that triggered it, if that is another process's and was copied. */
	struct registers trigger_regs;
	mapping_vec trigger_code; /* in order */
	struct memory trigger_memory;
};

/* Without it, only the cgroup, its limit and its usage can be known. */
static inline bool oom_has_state(const struct oom_kill *oom)
{
	return oom->state.trigger.comm[0] || oom->state.trigger.pid;
}

/* Why a snapshot was taken. Saved crashes hold these numbers: add only at the end. */
enum trigger {
	TRIGGER_SIGNAL,
	TRIGGER_LIVE,	   /* faulttrace stacks */
	TRIGGER_ASKED_END, /* of a sort that is reported only on request */
	TRIGGERS,
};

struct snapshot {
	struct arena arena;
	const struct arch *arch; /* whoever makes a snapshot sets this */
	uint32_t page_size;
	enum trigger trigger;
	const char *id, *host, *exe, *cgroup;
	string_vec argv;
	uint64_t time, start_time;
	uint32_t pid, ns_pid;
	uint32_t uid; /* only to check its perf map by, and not kept */
	char comm[COMM_SIZE];
	int wait_status;
	struct oom_kill oom;

	VEC(struct snapshot_thread) threads;
	mapping_vec mappings; /* in order */
	VEC(struct snapshot_file) files;
	VEC(struct former_module) former_modules;
	VEC(struct unmapping) unmappings; /* the last few, in no order */
	VEC(struct raised_semaphore) semaphores;
	struct memory memory;
	struct last_output output;
	struct fatal_calls calls;
	/* Marked MADV_DONTDUMP. Only the unwinder may read these, and they are never saved. */
	struct memory dontdump_stacks;
	uint32_t exe_file;
	uint64_t auxv[FT_AUXV_WORDS];
	uint64_t stack_start, stack_limit, heap_start, heap_end;
	bool mappings_partial;
	uint32_t thread_count;
	uint32_t lost_records;

	uint32_t history_size;
	VEC(struct probe_history) histories;
	event_vec events; /* the last that were not probes, and the last of each signal */
};

void snapshot_deinit(struct snapshot *snapshot);
/* Gives it a new id, and this host's name. Set its time first. */
void snapshot_identify(struct snapshot *snapshot);

const struct mapping *snapshot_mapping_at(const struct snapshot *snapshot, uint64_t address);
/* The nearest mapping that ends at or before an address, and that starts after it; or NULL. */
const struct mapping *snapshot_mapping_below(const struct snapshot *snapshot, uint64_t address);
const struct mapping *snapshot_mapping_above(const struct snapshot *snapshot, uint64_t address);

/* The flags of all of a file's mappings together. */
uint32_t snapshot_file_flags(const struct snapshot *snapshot, const struct snapshot_file *file);

/* Whether a file of this name is a dynamic loader. musl's is its C library too. */
bool is_loader_name(const char *name);
/* If the process was started as `ld.so PROGRAM`, gives it the program's path and name. */
void snapshot_look_past_loader(struct snapshot *snapshot);

/* NULL for anonymous memory, and for no mapping. */
static inline const struct snapshot_file *snapshot_file_of(const struct snapshot *snapshot,
							   const struct mapping *mapping)
{
	return mapping && mapping->file ? &snapshot->files.items[mapping->file - 1] : NULL;
}

/* Whether a thread was asleep in its system call for as long as locks were being read. */
static inline bool thread_waited_throughout(const struct snapshot *snapshot,
					    const struct snapshot_thread *thread)
{
	return thread->waiting &&
	       (snapshot->trigger != TRIGGER_LIVE || thread->stillness == STILL_THROUGHOUT);
}

/* Whether the CPU or the kernel raised it, rather than a process. */
static inline bool fault_is_synchronous(const struct fault *fault)
{
	return fault->code > 0 && ft_signal_in(fault->signal, FT_CPU_SIGNALS);
}
