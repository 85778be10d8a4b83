#include "symbols/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define MAX_MAP_SIZE (256 << 20)

static bool parse_hex(char **at, uint64_t *value)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	*value = strtoull(*at, at, 16);
	if (!isblank((unsigned char)**at))
		return false;
	*at += strspn(*at, " \t");
	return true;
}

int perf_map_read(struct perf_map *map, int fd)
{
	int result = file_read_fd(fd, MAX_MAP_SIZE, &map->text);
	char *rest = strbuf_string(&map->text);

	for (char *line; (line = strsep(&rest, "\r\n"));) {
		struct perf_map_entry entry;

		if (parse_hex(&line, &entry.start) && parse_hex(&line, &entry.size) && *line) {
			entry.name = line;
			vec_push(&map->entries, entry);
		}
	}
	return result;
}

int perf_map_open(int tmp_fd, uint32_t ns_pid, uint64_t start_time)
{
	AUTO_FREE char *name = must_printf("perf-%" PRIu32 ".map", ns_pid);
	AUTO_CLOSE int fd = tmp_fd >= 0 ? file_open_in_root(tmp_fd, name) : -ENOENT;
	struct stat status;

	if (fd < 0)
		return fd;
	/* One that is older than the process is an earlier process's, with the same pid. */
	if (fstat(fd, &status) || timespec_ns(status.st_mtim) + NS_PER_SECOND < start_time)
		return -ESTALE;
	return take_fd(&fd);
}

void perf_map_deinit(struct perf_map *map)
{
	strbuf_deinit(&map->text);
	vec_free(&map->entries);
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
	for (size_t i = map->entries.count; i--;)
		if (address - map->entries.items[i].start < map->entries.items[i].size)
			return map->entries.items[i].name;
	return NULL;
}
