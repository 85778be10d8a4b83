#include "store/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/text.h"
#include "store/schema.h"

#define LOCK_FILE "lock"

static const char *const suffixes[] = { "", "-wal", "-shm", SPOOL_SUFFIX };

/* True also if that cannot be known. */
static bool has_other_files(const char *directory)
{
	DIR *listing = opendir(directory);
	bool found = !listing;

	for (struct dirent *entry; listing && !found && (entry = readdir(listing));)
		found = !matches_any(entry->d_name,
				     ". .. lost+found " LOCK_FILE " " STORE_FILE "*");
	if (listing)
		closedir(listing);
	return found;
}

static int cannot_keep(const char *directory, int code, struct error *error)
{
	error_set_errno(error, code, "cannot keep a store in %s", directory);
	error_hint(error, "give [store] path a directory that root may write to and that has room");
	return -code;
}

int store_directory_check(const char *directory, struct error *error)
{
	struct stat status;

	if (stat(directory, &status))
		return errno == ENOENT ? 0 : cannot_keep(directory, errno, error);
	if (!S_ISDIR(status.st_mode))
		return cannot_keep(directory, ENOTDIR, error);
	if ((status.st_uid || (status.st_mode & (S_IWGRP | S_IWOTH))) &&
	    has_other_files(directory)) {
		error_set(error, EPERM, "%s has other files in it, and others may write there",
			  directory);
		error_hint(error, "give the store a directory of its own");
		return -EPERM;
	}
	return 0;
}

static void make_parents(const char *directory)
{
	AUTO_FREE char *path = must_strdup(directory);

	for (char *slash = path; (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
}

int store_directory_claim(const char *directory, struct error *error)
{
	AUTO_FREE char *path = must_printf("%s/" LOCK_FILE, directory);
	int result = store_directory_check(directory, error);
	AUTO_CLOSE int fd = -1;

	if (result)
		return result;
	make_parents(directory);
	if (mkdir(directory, 0700) && errno != EEXIST)
		return cannot_keep(directory, errno, error);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd < 0)
		return cannot_keep(directory, errno, error);
	if (flock(fd, LOCK_EX | LOCK_NB)) {
		if (errno != EWOULDBLOCK)
			return cannot_keep(directory, errno, error);
		error_set(error, EBUSY, "another faulttraced is using the store in %s", directory);
		error_hint(error, "stop it, or give this one another [store] path");
		return -EBUSY;
	}
	return take_fd(&fd);
}

/* By name, since closing a descriptor of the database would drop SQLite's locks on it. */
static bool secure_file(const char *path, gid_t group)
{
	struct stat status;

	if ((mknod(path, S_IFREG | 0600, 0) && errno != EEXIST) || lstat(path, &status))
		return false;
	errno = EINVAL;
	return S_ISREG(status.st_mode) && status.st_nlink == 1 && !lchown(path, geteuid(), group) &&
	       !chmod(path, group ? 0640 : 0600);
}

int store_directory_secure(const char *directory, gid_t group, struct error *error)
{
	/* A directory that holds other files keeps its owner and mode. */
	if (!has_other_files(directory) &&
	    (chown(directory, geteuid(), group) || chmod(directory, group ? 0750 : 0700)))
		return cannot_keep(directory, errno, error);
	array_for_each(suffix, suffixes) {
		AUTO_FREE char *path = must_printf("%s/" STORE_FILE "%s", directory, *suffix);

		if (!secure_file(path, group))
			return cannot_keep(directory, errno, error);
	}
	return 0;
}

/* A shared lock on the directory, which a reader can test for without taking any itself. */
int store_directory_mark_in_use(const char *directory)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	return fd;
}

bool store_directory_is_in_use(const char *directory)
{
	AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

bool store_is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return a && b && !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

bool store_owns_file(const char *directory, const char *path)
{
	array_for_each(suffix, suffixes) {
		AUTO_FREE char *own = must_printf("%s/" STORE_FILE "%s", directory, *suffix);

		if (store_is_same_file(path, own))
			return true;
	}
	return false;
}

static struct stat file_status(const char *directory, const char *suffix)
{
	AUTO_FREE char *path = must_printf("%s/" STORE_FILE "%s", directory, suffix);
	struct stat status;

	return stat(path, &status) ? (struct stat){} : status;
}

uint64_t store_file_size(const char *directory, const char *suffix)
{
	return file_status(directory, suffix).st_size;
}

struct store_inodes store_directory_inodes(const char *directory)
{
	return (struct store_inodes){ .database = file_status(directory, "").st_ino,
				      .log = file_status(directory, "-wal").st_ino,
				      .log_index = file_status(directory, "-shm").st_ino };
}

void store_directory_remove_log(const char *directory, const struct store_inodes *inodes)
{
	AUTO_FREE char *log = must_printf("%s/" STORE_FILE "-wal", directory);
	AUTO_FREE char *log_index = must_printf("%s/" STORE_FILE "-shm", directory);
	struct store_inodes now = store_directory_inodes(directory);

	if (now.log == inodes->log)
		unlink(log);
	if (now.log_index == inodes->log_index)
		unlink(log_index);
}
