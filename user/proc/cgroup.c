#include "proc/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_LIST_SIZE (64 << 20)
#define MAX_DEPTH 64

char *cgroup_find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *path = NULL;

	for (struct mntent *entry; mounts && !path && (entry = getmntent(mounts));)
		if (streq(entry->mnt_type, "cgroup2"))
			path = must_strdup(entry->mnt_dir);
	endmntent(mounts);
	return path;
}

static int hint_at_mount(struct error *error)
{
	AUTO_FREE char *mount = cgroup_find_mount();

	if (mount)
		error_hint(error, "give a directory under %s, where cgroup v2 is mounted", mount);
	else
		error_hint(error, "mount cgroup v2 first: mount -t cgroup2 none DIR");
	return -EINVAL;
}

int cgroup_open(struct cgroup *cgroup, const char *path, struct error *error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;
	struct stat status;

	if (fd < 0 || fstatfs(fd, &filesystem) || fstat(fd, &status)) {
		int result = error_set_errno(error, errno, "cannot open cgroup %s", path);

		return result == -EMFILE ? result : hint_at_mount(error);
	}
	if (filesystem.f_type != CGROUP2_SUPER_MAGIC) {
		error_set(error, EINVAL, "%s is %s", path,
			  filesystem.f_type == CGROUP_SUPER_MAGIC ? "a cgroup v1 directory"
								  : "not a cgroup v2 directory");
		return hint_at_mount(error);
	}
	*cgroup = (struct cgroup){ .path = path, .fd = take_fd(&fd), .id = status.st_ino };
	return 0;
}

void cgroup_close(struct cgroup *cgroup)
{
	close_fd(&cgroup->fd);
}

bool cgroup_exists(const struct cgroup *cgroup)
{
	return !faccessat(cgroup->fd, "cgroup.procs", F_OK, 0);
}

static int read_ids(int directory_fd, const char *name, int_vec *pids)
{
	AUTO_CLOSE int fd = openat(directory_fd, name, O_RDONLY | O_CLOEXEC);
	AUTO_STRBUF text = {};
	int result = fd < 0 ? -errno : file_read_fd(fd, MAX_LIST_SIZE, &text);
	char *rest = strbuf_string(&text);

	for (char *line; (line = strsep(&rest, "\n")) && *line;)
		vec_push(pids, (int)strtol(line, NULL, 10));
	return result;
}

static void list_tree(int parent_fd, const char *name, int_vec *pids, int depth)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory) {
		close_fd(&fd);
		return;
	}
	/* A threaded cgroup lists only threads. */
	if (read_ids(fd, "cgroup.procs", pids))
		read_ids(fd, "cgroup.threads", pids);
	for (struct dirent *entry; depth < MAX_DEPTH && (entry = readdir(directory));)
		if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") &&
		    !streq(entry->d_name, ".."))
			list_tree(fd, entry->d_name, pids, depth + 1);
	closedir(directory);
}

void cgroup_list_processes(const struct cgroup *cgroup, int_vec *pids)
{
	list_tree(cgroup->fd, ".", pids, 0);
}

int cgroup_admit(const struct cgroup *cgroup, pid_t pid, struct error *error)
{
	AUTO_VEC int_vec members = {};
	AUTO_CLOSE int fd = -1;
	int result;

	cgroup_list_processes(cgroup, &members);
	vec_for_each(member, &members)
		if (*member == pid)
			return 0;
	fd = openat(cgroup->fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);
	if (fd >= 0 && dprintf(fd, "%d", pid) > 0)
		return 0;
	result = error_set_errno(error, errno, "cannot start the command in %s", cgroup->path);
	error_hint(error, "give a cgroup that can have processes of its own");
	return result;
}
