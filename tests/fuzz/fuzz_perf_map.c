/* The /tmp/perf-PID.map that a JIT compiler writes. */
#include "fuzz.h"
#include "symbols/perf_map.h"

#define CHECKED_ENTRIES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(perf_map_deinit) struct perf_map map = {};
	AUTO_CLOSE int fd = input_file(data, size);

	perf_map_read(&map, fd);
	require(!map.problem);
	for (size_t i = 0; i < MIN(map.entries.count, CHECKED_ENTRIES); i++) {
		const struct perf_map_entry *entry = &map.entries.items[i];

		require(entry->name[0] && !strpbrk(entry->name, "\r\n"));
		require(memmem(data, size, entry->name, strlen(entry->name)));
		if (!entry->size)
			continue;
		/* It has its own name, or that of a later line. */
		require(perf_map_find(&map, entry->start) >= entry->name);
		require(perf_map_find(&map, entry->start + entry->size - 1) >= entry->name);
	}
	return 0;
}
