/*
 * The process that parses the files that crashed programs ran, since any user can supply those. It
 * is this program run again: as another user, with a limit on its memory, and able to do little but
 * read. It is started when it is needed, and killed when it takes too long.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "crash/crash_job.h"

#define WORKER_FLAG "--worker"
#define WORKER_SOCKET 3

/* AddressSanitizer needs terabytes of address space, and stderr to report on. */
#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

struct worker_options {
	uid_t uid;
	gid_t gid;
	uint64_t memory;
	uint64_t timeout; /* for one crash */
	string_vec debug_directories;
	string_vec debuginfod_urls;
	const char *debuginfod_cache; /* a directory, or NULL for the usual */
};

/* The last byte of each message that the worker sends after its greeting. */
enum worker_message {
	WORKER_ANSWER,
	WORKER_WANTS_FILE,   /* a build id; the reply is an int, 0 with a descriptor or -errno */
	WORKER_REJECTS_FILE, /* a build id; there is no reply */
};

/* Stopped when zeroed. It belongs to one thread, and dies with that thread. */
struct worker {
	pid_t pid;
	int socket;
	struct debug_fetcher *fetcher; /* its owner's, or NULL */
};

/*
 * Gives what crash_job_analyse() does, which is not to be trusted. After a failure the worker is
 * stopped, and the error says what became of it. -ETIMEDOUT if it ran out of time.
 */
int worker_analyse(struct worker *worker, const struct worker_options *options,
		   const struct crash_job *job, bool with_files, struct strbuf *answer,
		   struct error *error);
/* Returns its status, as wait() gives it. */
int worker_stop(struct worker *worker);

/* The worker's own side. Its arguments are: WORKER_FLAG UID GID MEMORY FETCH [DEBUG_DIR]... */
int worker_main(int argc, char **argv);
