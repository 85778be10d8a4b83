/*
 * A D script, from its text to BPF instructions, and what its runner needs to make sense of their
 * output. Nothing here touches the kernel.
 *
 * The runner says which probes there are. It gives each description to one or more hooks; a hook
 * is one source of events, such as all system calls' entries, and becomes one program. A script
 * owns all that it points to.
 */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"
#include "base/vec.h"
#include "d_records.h"
#include "dlang/format.h"
#include "dlang/options.h"
#include "dlang/types.h"

#define D_MAX_SOURCE_SIZE (4 << 20)
#define D_MAX_KEYS 10
#define D_MAX_SLOT_WORDS 11

/* The fields of a probe's name, in order. */
enum d_field {
	D_PROVIDER,
	D_MODULE,
	D_FUNCTION_NAME,
	D_NAME,
	D_FIELDS,
};

struct d_source {
	const char *name;	 /* of a file, or NULL for an argument */
	const char *text;	 /* with no NUL before its end */
	enum d_field last_field; /* of a description that leaves some out */
	bool library;
	bool is_included; /* by -L, so it may be empty and depend on others */
};

struct d_position {
	struct d_source *source;
	const char *at;
	const char *file; /* the preprocessor's line markers change these two */
	int line;
};

struct d_description {
	struct d_description *next;
	struct d_position position;
	struct d_clause *clause;
	const char *fields[D_FIELDS]; /* globs; "" matches anything */
	size_t matched;		      /* probes, by the runner's count */
};

struct d_clause {
	struct d_position position;
	uint32_t number;
	struct d_description *descriptions;
	struct d_syntax *predicate, *body;
	bool copies_in;
	bool follows_arguments; /* it applies -> to one of args[] */
};

/* A description that a hook serves. Each site has a bit for it, set if the site matches it. */
struct d_enabling {
	struct d_description *description;
	int pid;	       /* of the only process that it is about, or 0 */
	const char *condition; /* D text that must hold too; or NULL */
	struct d_node *checked_condition;
};

enum d_context {
	D_CONTEXT_RUN,	      /* user space runs the program */
	D_CONTEXT_TRACEPOINT, /* an array of words; fentry's too */
	D_CONTEXT_UPROBE,
	D_CONTEXT_SAMPLE,
	D_CONTEXT_EVENT,  /* a trace event's record */
	D_CONTEXT_PACKET, /* a packet on its way into a socket */
};

enum d_role {
	D_ROLE_PROBE,
	D_ROLE_BEGIN,
	D_ROLE_END,
	D_ROLE_ERROR,
};

/* An argument, as D text. One with no type is only an argN; `typed` defaults to `raw`. */
struct d_argument {
	const char *raw, *type, *typed;
	struct d_type *kernel_type; /* in place of `type` */
};

typedef VEC(struct bpf_insn) d_code_vec;
typedef VEC(struct bpf_func_info) d_function_info_vec;

/* The D text in a hook is the library's kind: see dlang/library.c. */
struct d_hook {
	enum d_context context;
	enum d_role role;
	bool unconfined;      /* --cgroup and the `cpu` option do not apply */
	const char *site;     /* the number of the site that fired */
	const char *guard;    /* whether it fired at all; or NULL */
	const char *task;     /* if that is not the current one; or NULL */
	const char *in_scope; /* whether --cgroup takes a firing in, if not by its task; or NULL */
	const char *site_guard; /* a guard that may ask about the site; or NULL */
	const char *path_for;	/* what copyinstr() reads when it is given `a`; or NULL */
	const char *error_number;
	bool may_sleep;
	bool is_only_guard; /* it has no clauses, and runs for what its guard does */
	bool is_off_cpu;    /* `task` has not run since it was last switched out */
	bool provider_has_pid;
	bool interrupts_off; /* when it fires, possibly; also so for a tick that reads its task */
	int64_t period;	     /* of a timer, in ns */
	bool library_first;  /* its clauses run before the script's, and not after */
	unsigned int own_frames; /* on top of the kernel's stack, that are the tracer's */
	struct d_argument arguments[FT_MAX_ARGS];
	VEC(struct d_enabling) enablings;

	/* The rest is the compiler's. */
	struct d_node *checked_site, *checked_guard, *checked_site_guard, *checked_pid;
	VEC(struct d_enabled_clause *) clauses;
	bool reads_task, names_user_addresses;
	d_code_vec code; /* an instruction that loads a map has its index for the fd */
	d_function_info_vec functions;
};

enum d_aggregating {
	D_COUNT,
	D_SUM,
	D_AVG,
	D_MIN,
	D_MAX,
	D_STDDEV,
	D_QUANTIZE,
	D_LQUANTIZE,
	D_LLQUANTIZE,
};

/* A value in a record or in a key. */
struct d_value {
	struct d_node *node;
	struct d_type *type;
	uint32_t offset, size;
};

struct d_values {
	struct d_value *items;
	uint32_t count, size;
};

/* A table among the globals, in front of a map: see emit/slots.c. There is none if count is 0. */
struct d_slots {
	uint32_t offset, count, size;
};

struct d_aggregation {
	const char *name; /* with its @ */
	uint32_t id;
	const char *function_name; /* NULL until the script assigns to it */
	enum d_aggregating function;
	/* base, limit and step; or factor, low and high magnitudes, and steps */
	int64_t parameters[4];
	struct d_values keys;
	struct d_member *signature; /* the types of its keys, as first used */
	bool in_user_space; /* a key has addresses of a process, so each update is a record */
	uint32_t map;
	struct d_slots slots;			      /* there are that many for each CPU */
	uint32_t words[D_MAX_SLOT_WORDS], word_count; /* where each of a slot's is in a key */
	struct d_position first_use;
};

enum d_action_kind {
	D_IDENTIFY,   /* timestamp, pid, tid, execname and $switches, for what follows */
	D_KEEP_STACK, /* for the records that uses_kept_stack */
	D_PRINTF,
	D_SYSTEM,
	D_FREOPEN,
	D_FTRUNCATE,
	D_TRACE,
	D_TRACEMEM,
	D_PRINT,
	D_EXIT,
	D_SETOPT,
	D_COMMIT,
	D_DISCARD,
	D_AGGREGATE, /* keys, bucket, amount and moment */
	/* These begin with the moment that they end: see emit/epoch.c. */
	D_PRINTA,
	D_CLEAR,
	D_TRUNC,
	D_NORMALIZE,
	D_ACTION_KINDS,
};

struct d_action {
	struct d_action *next;
	enum d_action_kind kind;
	struct d_values values; /* their offsets are from the start of the record */
	uint32_t flag_offset;	/* of a word that says whether it ran; 0 if it always does */
	struct d_format *format;
	struct d_aggregation **aggregations;
	uint32_t aggregation_count;
};

/* A clause as one hook runs it. */
struct d_enabled_clause {
	const struct d_clause *clause;
	uint32_t id;
	struct d_node *predicate, *body, *identify;
	struct d_action *actions;
	uint32_t record_size; /* without the copy of a user stack */
	bool copies_scripts;  /* for jstack(), along with the stack */
	bool is_default;      /* it has no actions, so it only says that it fired */
	bool exits, copies_stack;
	bool uses_kept_stack; /* its thread is not the current one, so its stack cannot be read */
};

enum d_map_kind {
	D_MAP_GLOBALS,
	D_MAP_FRAMES,
	D_MAP_SITES,
	D_MAP_RECORDS,
	D_MAP_VARIABLES, /* from here on there is a map for each shape of entry */
	D_MAP_AGGREGATIONS,
};

struct d_map {
	enum d_map_kind kind;
	uint32_t key_size, value_size;
	uint32_t declared_size; /* of an entry, as the script sees it */
};

/* Where a site's value has its parts, after its bits; 0 for one that the script does not use. */
struct d_site_layout {
	uint32_t arguments, names[D_FIELDS];
};

struct d_script;

/* What the script is compiled for. */
struct d_environment {
	string_vec macros; /* $0 on */
	int target;	   /* or 0 */
	bool target_is_launched;
	uint64_t cgroup;	/* its id, or 0 */
	uint64_t pid_namespace; /* its inode, unless it is the first one */
	uint64_t to_wall_clock;
	uint32_t cpus;					       /* that there can be */
	int64_t online_cpus, page_size, physical_pages, jiffy; /* the last in ns */
	bool syscalls_may_sleep;			       /* in their tracepoints' programs */
	string_vec wide_variables; /* the too_narrow of an earlier compilation */
	const char *btf_path;	   /* of the kernel's types */
	bool only_listing;	   /* so no code is needed */

	void *context;
	/* Gives a description to its hooks, with d_script_enable(). Returns 0 or -errno. */
	int (*match)(void *context, struct d_description *description, struct error *error);
	/* 0 if the kernel has no such symbol. */
	uint64_t (*kernel_symbol)(void *context, const char *name);
};

struct d_script {
	struct arena arena;
	struct d_options options;
	struct d_environment environment;
	struct d_types types;

	VEC(struct d_hook *) hooks;
	VEC(struct d_enabled_clause *) enabled_clauses; /* by id */
	VEC(struct d_aggregation *) aggregations;	/* by id */
	VEC(struct d_map) maps;
	struct map literals; /* each string constant, to its offset among the globals */
	struct map
		described_functions; /* PROVIDER:FUNCTION of each description, before any match */
	struct d_site_layout site_layout;
	struct d_slots sites;		      /* by number; the later ones are in D_MAP_SITES */
	uint32_t frame_count, largest_record; /* with a stack's copy */
	bool copies_scripts;		      /* one of its clauses does */
	bool names_user_addresses, reads_system;
	/*
	 * Variables that turned out to need 64 bits. If there are any, there is no code: compile
	 * the script again with these among its wide_variables.
	 */
	string_vec too_narrow;
	string_vec mappings; /* of other systems' names to ours, for -v */
	struct btf *btf;     /* that the hooks' `functions` refer to; NULL if none has any */
};

void d_script_init(struct d_script *script, const struct d_options *options,
		   const struct d_environment *environment);
void d_script_deinit(struct d_script *script);

/* Compiles the sources as one script. They must outlive it. */
int d_script_compile(struct d_script *script, struct d_source *sources, size_t count,
		     struct error *error);

struct d_hook *d_script_add_hook(struct d_script *script, const struct d_hook *model);
/* Returns the index of the description's bit. */
size_t d_script_enable(struct d_hook *hook, struct d_description *description, int pid);

void d_script_note_mapping(struct d_script *script, const char *format, ...) PRINTF_LIKE(2);

/* Sets an error that shows a place in a script. tag is DTrace's name for its kind. */
int d_script_error(const struct d_script *script, struct error *error,
		   const struct d_position *position, const char *tag, const char *format, ...)
	PRINTF_LIKE(5);
/* "provider:module:function:name" */
const char *d_description_text(struct d_script *script, const struct d_description *description);

/* A number that no system call has, nor a thread that is in none. */
#define D_NO_SYSCALL (-2)
int d_syscall_number(const char *name);

static inline bool d_is_histogram(enum d_aggregating function)
{
	return function >= D_QUANTIZE;
}
