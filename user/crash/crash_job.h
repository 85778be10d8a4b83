/*
 * A death, packed to be analysed by another process: its snapshot, and descriptors of the files
 * that it ran. Packing parses no file. A job owns all that it has, and may move between threads.
 */
#pragma once

#include "crash/captures.h"
#include "model/report.h"
#include "target/processes.h"

/* One loading of a file. start is 0 if its place is not known. */
struct crash_job_file {
	struct ft_file_id id;
	const char *path;
	uint64_t start, end, offset;
	struct strbuf head;
	int fd; /* or -1 */
};

struct crash_job {
	struct snapshot snapshot;
	VEC(struct crash_job_file) files;
	struct ft_file_id root;
	uint64_t vdso;
	uint64_t script_mark; /* as in struct capture; only for the fingerprint */
	bool dumpable;
	const char *note;	  /* for its report, or NULL */
	int root_fd, perf_map_fd; /* or -1 */
};

/* Moves the snapshot, which must be complete, out of the capture. */
struct crash_job *crash_job_pack(struct capture *capture, const struct watched *process,
				 struct file_cache *cache);
void crash_job_destroy(struct crash_job *job);

/* Roughly the memory that it takes, with a page for each descriptor. */
size_t crash_job_weight(const struct crash_job *job);
/* Equal for deaths with one program, name, cgroup, signal, stack and kind of bad address. */
uint64_t crash_job_fingerprint(const struct crash_job *job);

/* Its bytes, and the descriptors that go with them, which stay the job's. */
void crash_job_encode(const struct crash_job *job, bool with_files, struct strbuf *out,
		      int_vec *fds);

/* The reverse, which takes over the descriptors. Destroy the job even if this fails. */
bool crash_job_decode(const struct strbuf *bytes, const int_vec *fds, struct crash_job **job);

/*
 * Analyses what crash_job_encode() gave, and closes the descriptors. cache is a detached one.
 * Appends what crash_encode() gives, or nothing if the death was no crash. False if the bytes are
 * wrong.
 */
bool crash_job_analyse(const struct strbuf *bytes, const int_vec *fds, struct file_cache *cache,
		       struct strbuf *out);

/* The same with no file at all, not even for a build id, and so safe to do in any process. */
void crash_job_analyse_blindly(const struct crash_job *job, struct strbuf *out);
