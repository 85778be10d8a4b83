/*
 * The USDT and pid providers. Their probes are found as files are, so each description that may be
 * about one is kept, and each file is searched for all of those once.
 *
 * It all belongs to the arming thread, once that has started.
 */
#pragma once

#include "drun/probes.h"
#include "elf/debug_search.h"
#include "runtime/runtime.h"
#include "usdt/selection.h"

/* A description, with the pid taken off its provider. It has the bit of its index. */
struct d_wanted {
	struct d_description *description;
	const char *provider; /* a glob; NULL for the pid provider */
	pid_t pid;	      /* 0 for any process */
	bool provider_seen;
	bool is_indirect; /* it names a function that the loader picks a version of */
};

struct d_user_probes {
	struct d_probes *probes;
	VEC(struct d_wanted) wanted;
	struct debug_search search;
	size_t site_limit;
	/* Gives a new site to the kernel. Returns 0 or -errno. */
	int (*publish)(void *context, const struct d_probe *probe);
	void *context;

	struct arena arena;
	struct map files; /* by id and pid */
	size_t site_count;
	bool too_many;
};

/* Set `probes` and the members up to `context` first, but for `wanted`. */
void d_user_probes_init(struct d_user_probes *user);
void d_user_probes_deinit(struct d_user_probes *user);

/*
 * What to arm in a file, or NULL if nothing. With a pid, that is what only this process is to have;
 * with ALL_PROCESSES, what every process is to have. fd stays the caller's.
 */
struct usdt_file *d_user_probes_choose(struct d_user_probes *user, pid_t pid,
				       const struct ft_file_id *id, int fd, const char *path);

/* Whether a description is about that process, or with ALL_PROCESSES about any. */
bool d_user_probes_want(const struct d_user_probes *user, pid_t pid);

/* The name, of today or of an older release, by which a description matches a probe; or NULL. */
const char *d_matching_name(const struct d_wanted *wanted, const char *provider, const char *name);
/* Whether it asks for the probe that older releases fired after that one's call. */
bool d_wants_site_after_call(const struct d_wanted *wanted, const struct known_probe *known);
bool d_is_plockstat(const struct d_wanted *wanted);
