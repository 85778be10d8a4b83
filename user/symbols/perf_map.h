/* The names that a JIT compiler gives its code, in lines of: START SIZE NAME */
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"

struct perf_map_entry {
	uint64_t start, size;
	const char *name;
};

/* Empty when zeroed. */
struct perf_map {
	struct strbuf text;
	VEC(struct perf_map_entry) entries;
	const char *problem; /* why it is empty, as words that follow "its perf map"; or NULL */
};

#define UNKNOWN_UID UINT32_MAX

/* Opens the map in a process's /tmp. start_time is in ns since 1970. A descriptor or -errno. */
int perf_map_open(int tmp_fd, uint32_t ns_pid, uint32_t uid, uint64_t start_time);
/* Takes what that returned, even an error. Lines that are malformed are passed over. */
void perf_map_read(struct perf_map *map, int fd);
void perf_map_deinit(struct perf_map *map);

/* The name of the code that contains an address, or NULL. Later lines replace earlier ones. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);
