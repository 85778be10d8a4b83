#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/error.h"

#define READ_SIZE 65536
#define BLOCK_BYTES 512
#define ALLOWED_HOLE_BYTES (16 << 20)
#define BEST_COMPRESSION 16 /* the most that a file system may shrink a file by */

static int fd_or_error(long fd)
{
	int result = fd < 0 ? -errno : (int)fd;

	if (result == -EMFILE)
		notice_lack_of_descriptors();
	return result;
}

struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

static bool is_kernel_interface(int fd)
{
	static const uint32_t kinds[] = {
		PROC_SUPER_MAGIC, SYSFS_MAGIC,	      DEBUGFS_MAGIC,	   TRACEFS_MAGIC,
		SECURITYFS_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, BPF_FS_MAGIC,
	};
	struct statfs system;

	if (fstatfs(fd, &system))
		return false;
	array_for_each(kind, kinds)
		if (*kind == (uint32_t)system.f_type)
			return true;
	return false;
}

int file_reopen_regular(int path_fd)
{
	struct stat status;

	if (fstat(path_fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || (!status.st_blocks && is_kernel_interface(path_fd)))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	return fd_or_error(open(fd_path(path_fd).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

int file_open_regular(const char *path)
{
	return file_open_in_root(-1, path);
}

int file_locate_in_root(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	if (root_fd < 0)
		return fd_or_error(open(path, O_PATH | O_CLOEXEC));
	return fd_or_error(syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));
}

/* Where /proc is not mounted, a file can be opened again only by its name. */
static int reopen_by_name(int path_fd, int directory_fd, const char *name)
{
	AUTO_CLOSE int fd = fd_or_error(
		openat(directory_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
	struct stat before, now;

	if (fd < 0)
		return fd;
	if (fstat(path_fd, &before) || fstat(fd, &now))
		return -errno;
	return before.st_dev == now.st_dev && before.st_ino == now.st_ino ? take_fd(&fd) : -ESTALE;
}

int file_open_in_root(int root_fd, const char *path)
{
	AUTO_CLOSE int located = file_locate_in_root(root_fd, path);
	int fd;

	if (located < 0)
		return located;
	fd = file_reopen_regular(located);
	return fd == -ENOENT && root_fd < 0 ? reopen_by_name(located, AT_FDCWD, path) : fd;
}

int file_open_entry(int directory_fd, const char *name)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };
	AUTO_CLOSE int located =
		fd_or_error(syscall(SYS_openat2, directory_fd, name, &how, sizeof(how)));
	int fd;

	if (located < 0)
		return located;
	fd = file_reopen_regular(located);
	return fd == -ENOENT ? reopen_by_name(located, directory_fd, name) : fd;
}

int file_read_fd(int fd, size_t limit, struct strbuf *out)
{
	for (size_t total = 0; total <= limit;) {
		size_t wanted = MIN(MAX(total, 4096), READ_SIZE);
		ssize_t got = read(fd, strbuf_reserve(out, wanted), wanted);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return got ? -errno : 0;
		out->size += got;
		total += got;
	}
	return -EFBIG;
}

int file_read(struct strbuf *out, size_t limit, const char *format, ...)
{
	AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
	AUTO_CLOSE int fd = fd_or_error(open(path, O_RDONLY | O_CLOEXEC));

	return fd < 0 ? fd : file_read_fd(fd, limit, out);
}

int file_read_link(struct strbuf *out, const char *format, ...)
{
	AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
	ssize_t size = readlink(path, strbuf_reserve(out, PATH_MAX), PATH_MAX);

	if (size < 0)
		return -errno;
	out->size += size;
	return 0;
}

bool file_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

uint64_t file_stored_size(int fd)
{
	struct stat status;
	uint64_t stored;
	off_t hole;

	if (fstat(fd, &status))
		return 0;
	stored = ALLOWED_HOLE_BYTES + (uint64_t)status.st_blocks * BLOCK_BYTES * BEST_COMPRESSION;
	if ((uint64_t)status.st_size <= stored)
		return status.st_size;
	/* Some file systems count no blocks. */
	hole = lseek(fd, 0, SEEK_HOLE);
	return hole < 0 || hole == status.st_size ? (uint64_t)status.st_size : stored;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN) /* a target that shares our terminal can set O_NONBLOCK */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int file_from_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = fd_or_error(memfd_create("faulttrace", MFD_CLOEXEC));

	return fd < 0 ? fd : file_write_all(fd, bytes, size) ?: take_fd(&fd);
}

int file_create_private(const char *path)
{
	return fd_or_error(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600));
}

void file_raise_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}
