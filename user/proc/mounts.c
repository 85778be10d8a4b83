#include "proc/mounts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/text.h"

/* Not cgroup2: a new mount of that resets its options, such as nsdelegate, for the whole host. */
static const struct {
	const char *path, *type;
} needed[] = { { "/proc", "proc" }, { "/sys", "sysfs" } };

static bool is_vacant(const char *path)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;

	if (!folder)
		return errno == ENOENT;
	do
		entry = readdir(folder);
	while (entry && (streq(entry->d_name, ".") || streq(entry->d_name, "..")));
	closedir(folder);
	return !entry;
}

static bool stop_propagation(void)
{
	return !mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL);
}

/*
 * Only the top of a mount can be told not to share what is mounted under it, and after chroot() our
 * root may be a plain folder. Entering our own namespace again leads to its top.
 */
static bool stop_propagation_from_chroot(void)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int current = open(".", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	bool stopped;

	if (root < 0 || current < 0 || setns(self, CLONE_NEWNS))
		return false;
	stopped = stop_propagation();
	if (fchdir(root) || chroot(".") || fchdir(current)) {
		notice("cannot return to the root directory: %s; mount /proc and /sys in it first",
		       strerror(errno));
		_exit(EXIT_FAILURE); /* every path would now mean another file */
	}
	return stopped;
}

void mounts_supply_missing(void)
{
	bool isolated = false;

	array_for_each(each, needed) {
		if (!is_vacant(each->path))
			continue;
		isolated = isolated || (!unshare(CLONE_NEWNS) &&
					(stop_propagation() || stop_propagation_from_chroot()));
		if (isolated && (!mkdir(each->path, 0555) || errno == EEXIST))
			mount(each->type, each->path, each->type, MS_NOSUID | MS_NODEV | MS_NOEXEC,
			      NULL);
	}
}
