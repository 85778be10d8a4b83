#include "daemon/debug_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"

#define SUFFIX ".debuginfod"
#define TEMPORARY_SUFFIX ".XXXXXX"
/* With the download that is under way, the cache has at most twice this. */
#define MAX_SIZE (1ULL << 30)
#define MAX_FILES 4096

struct cached {
	const char *name;
	uint64_t size, used;
};

static int cannot_keep(const char *directory, int code, struct error *error)
{
	error_set_errno(error, code, "cannot keep debug files in %s", directory);
	error_hint(error, "give [analysis] debuginfod_cache a directory that has room and may be "
			  "written to; under systemd, add it to ReadWritePaths=");
	return -code;
}

int debug_cache_check(const char *directory, struct error *error)
{
	AUTO_FREE char *copy = must_strdup(directory);
	struct stat status;

	if (stat(directory, &status))
		return errno == ENOENT && !stat(dirname(copy), &status)
			       ? 0
			       : cannot_keep(directory, errno, error);
	if (!S_ISDIR(status.st_mode))
		return cannot_keep(directory, ENOTDIR, error);
	if (!status.st_uid && !(status.st_mode & (S_IWGRP | S_IWOTH)))
		return 0;
	error_set(error, EPERM, "others than root may write to %s, and so give frames false names",
		  directory);
	error_hint(error, "give [analysis] debuginfod_cache a directory of its own");
	return -EPERM;
}

static char *path_of(const char *directory, const char *build_id)
{
	return must_printf("%s/%s" SUFFIX, directory, build_id);
}

int debug_cache_open(const char *directory, const char *build_id)
{
	AUTO_FREE char *path = path_of(directory, build_id);
	struct error ignored;
	int fd = debug_cache_check(directory, &ignored) ?: file_open_regular(path);

	/* Not the time of access, which a mount may not keep, and which a backup changes. */
	if (fd >= 0)
		futimens(fd, NULL);
	return fd;
}

void debug_cache_remove(const char *directory, const char *build_id)
{
	AUTO_FREE char *path = path_of(directory, build_id);

	unlink(path);
}

static int newest_first(const void *a, const void *b)
{
	return COMPARE(((const struct cached *)b)->used, ((const struct cached *)a)->used);
}

/* What a killed daemon left of a download ages like any other file. */
static int trim(const char *directory)
{
	DIR *listing = opendir(directory);
	AUTO_VEC VEC(struct cached) files = {};
	AUTO_ARENA arena = {};
	struct stat status;
	uint64_t total = 0;

	if (!listing)
		return -errno;
	for (struct dirent *entry; (entry = readdir(listing));)
		if (matches_any(entry->d_name, "*" SUFFIX " *" SUFFIX ".??????") &&
		    !fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			vec_push(&files, { arena_strdup(&arena, entry->d_name), status.st_size,
					   timespec_ns(status.st_mtim) });
	vec_sort(&files, newest_first);
	vec_for_each(file, &files) {
		total += file->size;
		if (total > MAX_SIZE || file - files.items >= MAX_FILES)
			unlinkat(dirfd(listing), file->name, 0);
	}
	closedir(listing);
	return 0;
}

int debug_cache_file_init(struct debug_cache_file *file, const char *directory,
			  const char *build_id, struct error *error)
{
	struct statvfs disk;
	int result;

	*file = (struct debug_cache_file){ .fd = -1, .final_path = path_of(directory, build_id) };
	file->path = must_printf("%s" TEMPORARY_SUFFIX, file->final_path);
	if (mkdir(directory, 0700) && errno != EEXIST)
		return cannot_keep(directory, errno, error);
	result = debug_cache_check(directory, error);
	if (result)
		return result;
	result = trim(directory);
	if (result)
		return cannot_keep(directory, -result, error);
	file->fd = mkostemp(file->path, O_CLOEXEC);
	if (file->fd < 0 || fstatvfs(file->fd, &disk))
		return cannot_keep(directory, errno, error);
	/* The store is likely on the same disk, and matters more. */
	file->room = MIN(MAX_SIZE, (uint64_t)disk.f_bavail * disk.f_frsize / 2);
	return 0;
}

int debug_cache_file_commit(struct debug_cache_file *file, struct error *error)
{
	if (fdatasync(file->fd) || rename(file->path, file->final_path))
		return error_set_errno(error, errno, "cannot write %s", file->final_path);
	close_fd(&file->fd);
	return 0;
}

void debug_cache_file_deinit(struct debug_cache_file *file)
{
	if (file->fd >= 0)
		unlink(file->path);
	close_fd(&file->fd);
	free(file->path);
	free(file->final_path);
}
