#include "symbols/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define MAX_MAP_SIZE (256 << 20)
#define MAX_ENTRIES (4 << 20)
#define MAX_NAME_SIZE 4096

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

static const char *read_entries(struct perf_map *map, int fd)
{
	struct stat status;
	char *rest;

	if (fstat(fd, &status) ||
	    (uint64_t)status.st_size > MIN(file_stored_size(fd), MAX_MAP_SIZE))
		return "is larger than 256 MiB, or is mostly holes";
	if (!file_read_at(fd, strbuf_reserve(&map->text, status.st_size), status.st_size, 0))
		return "could not be read";
	map->text.size = status.st_size;
	rest = strbuf_string(&map->text);
	for (char *line; (line = strsep(&rest, "\r\n"));) {
		struct perf_map_entry entry;

		if (!parse_hex(&line, &entry.start) || !parse_hex(&line, &entry.size) || !*line)
			continue;
		if (map->entries.count == MAX_ENTRIES)
			return "has more than 4 million lines";
		line[strnlen(line, MAX_NAME_SIZE)] = '\0';
		entry.name = line;
		vec_push(&map->entries, entry);
	}
	return NULL;
}

void perf_map_read(struct perf_map *map, int fd)
{
	if (fd >= 0)
		map->problem = read_entries(map, fd);
	else if (fd == -ELOOP || fd == -EXDEV || fd == -EMLINK)
		map->problem = "is a link to another file";
	else if (fd == -ENOKEY)
		map->problem = "belongs to another user";
	else if (fd == -EINVAL || fd == -EISDIR)
		map->problem = "is not a regular file";
	/* Part of one would give names that its later lines replace. */
	if (map->problem)
		perf_map_deinit(map);
}

/*
 * Nothing in a map proves what it is, and we read it with more privilege than its process has. So
 * it has to be the very file of that name: no symbolic link, hard link or bind mount.
 */
int perf_map_open(int tmp_fd, uint32_t ns_pid, uint32_t uid, uint64_t start_time)
{
	AUTO_FREE char *name = must_printf("perf-%" PRIu32 ".map", ns_pid);
	AUTO_CLOSE int fd = tmp_fd >= 0 ? file_open_entry(tmp_fd, name) : -ENOENT;
	struct stat status;

	if (fd < 0)
		return fd;
	/* One that is older than the process is an earlier process's, with the same pid. */
	if (fstat(fd, &status) || timespec_ns(status.st_mtim) + NS_PER_SECOND < start_time)
		return -ESTALE;
	/* Anyone can put a file of that name in /tmp. */
	if (uid != UNKNOWN_UID && status.st_uid && status.st_uid != uid)
		return -ENOKEY;
	return status.st_nlink > 1 ? -EMLINK : take_fd(&fd);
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
