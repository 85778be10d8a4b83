/*
 * A death, packed to be analysed by another process: its snapshot, and descriptors of the files
 * that it ran. Packing parses no file. A parcel owns all that it has, and may move between threads.
 */
#pragma once

#include "model/report.h"
#include "session/captures.h"
#include "session/processes.h"

/* One loading of a file. start is 0 if its place is not known. */
struct parcel_file {
	struct ft_file_id id;
	const char *path;
	uint64_t start, end, offset;
	struct strbuf head;
	int fd; /* or -1 */
};

struct parcel {
	struct snapshot snapshot;
	VEC(struct parcel_file) files;
	struct ft_file_id root;
	uint64_t vdso;
	int root_fd, perf_map_fd; /* or -1 */
};

/* Moves the snapshot, which must be complete, out of the capture. */
struct parcel *parcel_pack(struct capture *capture, const struct watched *process,
			   struct pins *pins);
void parcel_destroy(struct parcel *parcel);

/* Roughly the memory that it takes, with a page for each descriptor. */
size_t parcel_weight(const struct parcel *parcel);
/* Equal for deaths of one program in one cgroup, by one signal and with one stack. */
uint64_t parcel_fingerprint(const struct parcel *parcel);

/* Its bytes, and the descriptors that go with them, which stay the parcel's. */
void parcel_encode(const struct parcel *parcel, bool with_files, struct strbuf *out, int_vec *fds);

/*
 * Analyses what parcel_encode() gave, and closes the descriptors. pins is a detached table. Appends
 * what crash_encode() gives, or nothing if the death was no crash. False if the bytes are wrong.
 */
bool parcel_analyse(const struct strbuf *bytes, const int_vec *fds, struct pins *pins,
		    struct strbuf *out);

/* The same with no file at all, not even for a build id, and so safe to do in any process. */
void parcel_analyse_blindly(const struct parcel *parcel, struct strbuf *out);
