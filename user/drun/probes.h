/*
 * The probes that a script has asked for, and their triggers. A provider looks at each
 * description, and offers it the probes that it has.
 */
#pragma once

#include <pthread.h>

#include "base/strbuf.h"
#include "dlang/script.h"

#define D_MAX_USER_SITES 65536

enum d_trigger_kind {
	D_TRIGGER_RUN, /* BEGIN, END and ERROR */
	D_TRIGGER_TRACEPOINT,
	D_TRIGGER_EVENT,  /* a tracepoint, by its record in tracefs */
	D_TRIGGER_PACKET, /* what the sockets of a cgroup receive */
	D_TRIGGER_TICK,
	D_TRIGGER_PROFILE,
	D_TRIGGER_PAGE_FAULT, /* the software perf event */
	D_TRIGGER_FUNCTION_ENTRY,
	D_TRIGGER_FUNCTION_RETURN,
	D_TRIGGER_USER,
	D_TRIGGER_KINDS,
};

/* What makes the kernel run a hook's program: a tracepoint, a timer, a breakpoint, or we do. */
struct d_trigger {
	enum d_trigger_kind kind;
	const char *target; /* a tracepoint or function; or else what messages call it */
	uint32_t id;	    /* of a function in BTF, or of an event in tracefs */
	uint32_t site;	    /* if it has only one */
	int order;	    /* lower ones are attached first, and so run first */
	bool optional;	    /* a glob matched it, so the kernel may refuse it */
	struct d_hook *hook;
};

/* One place where a probe fires. Its address is stable, and only `bits` changes. */
struct d_probe {
	uint32_t site;
	uint32_t id; /* that all the probe's sites share */
	const char *fields[D_FIELDS];
	struct d_trigger *trigger;
	pid_t pid;    /* of the one process that has it, or 0 */
	int_vec bits; /* its hook's descriptions that match it */
	bool unlisted;
	uint64_t flags; /* of enum d_site_flag */
	struct ft_arg arguments[FT_MAX_ARGS];
};

struct d_probes {
	struct d_script *script;
	VEC(struct d_trigger *) triggers;
	struct map triggers_by_name;
	size_t trigger_counts[D_TRIGGER_KINDS];
	struct d_trigger
		*user_trigger; /* NULL unless a description may be about a process's probes */
	uint32_t next_site;
	int events_fd;		  /* tracefs's folder of that name, once it is needed; or -1 */
	size_t matched;		  /* by all descriptions, but for those of processes' probes */
	VEC(const char *) unseen; /* PROVIDER:NAME of those that matched, and cannot be traced */

	/* The arming thread adds sites while the main one reads them. */
	pthread_mutex_t lock;
	struct arena arena;
	struct map by_site, by_name;
	VEC(struct d_probe *) all;
};

void d_probes_init(struct d_probes *probes, struct d_script *script);
void d_probes_deinit(struct d_probes *probes);

/* A struct d_environment's `match`. */
int d_probes_match(void *probes, struct d_description *description, struct error *error);
int d_probes_none_match(struct d_probes *probes, const struct d_description *description,
			struct error *error);

/* Copies the model and its names. With no `site` it is given the next. */
struct d_probe *d_probes_add(struct d_probes *probes, const struct d_probe *model);
const struct d_probe *d_probes_find(struct d_probes *probes, uint32_t site);
/* Appends the site's value for the kernel. */
void d_probe_encode(const struct d_probe *probe, const struct d_script *script, struct strbuf *out);

/* "provider:module:function:name". The caller frees it. */
char *d_probe_name(const struct d_probe *probe);
/* For -i: the name of the probe that has that id in every run, or NULL. The caller frees it. */
char *d_probe_name_by_id(unsigned long id);

/* Says which of the system calls that it has are ones that programs no longer make. */
void d_warn_of_old_syscalls(struct d_probes *probes);
/* Says which of its probes stay silent though their events happen. */
void d_warn_of_unseen_probes(const struct d_probes *probes);

/* For providers. */

/* Below the last of these, a probe has the same id in every run. A system call has two. */

#define D_FIRST_SYSCALL_SITE 100
#define D_FIRST_TABLE_SITE 1200
#define D_FIRST_FREE_SITE 2000
#define D_LAST_ORDER 1000 /* after the providers' tables */

bool d_field_matches(const char *glob, const char *text);
bool d_description_matches(const struct d_description *description,
			   const char *const fields[D_FIELDS]);
/* Finds or makes the trigger of that name. A hook with no `site` is given a new number. */
struct d_trigger *d_probes_trigger(struct d_probes *probes, const char *name,
				   struct d_trigger trigger, struct d_hook hook);
/* Gives a description a probe that it matches. */
void d_probes_enable(struct d_probes *probes, struct d_description *description,
		     struct d_probe model);
/* Whether it matches, if the module and function of another system's kernel are overlooked. */
bool d_description_matches_stable(struct d_probes *probes, const struct d_description *description,
				  const char *const fields[D_FIELDS]);

typedef int d_provider_fn(struct d_probes *probes, struct d_description *description,
			  struct error *error);

d_provider_fn d_match_tracepoints, d_match_syscalls, d_match_timers, d_match_kernel_functions;
d_provider_fn d_match_raw_tracepoints, d_match_trace_events;

/* Keeps a description for files that are found later. False if it cannot be about a process. */
bool d_await_user_probes(struct d_probes *probes, struct d_description *description);
/* Whether a description names a provider that is neither built in nor plainly a process's. */
bool d_names_bare_provider(const struct d_description *description);
/* Sets the error for a provider that there is none of. */
int d_probes_no_provider(struct d_probes *probes, const struct d_description *description,
			 struct error *error);
/* The built-in provider that it may be a misspelling of, or NULL. */
const char *d_nearest_provider(const struct d_description *description);
