#include "kernel/pin_folder.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"

#define PREFIX "faulttrace-"

/* Makes nothing outside a bpffs, and then gives -EMEDIUMTYPE. */
static int make_folders(const char *path)
{
	AUTO_FREE char *copy = must_strdup(path);
	struct statfs system;
	int result;

	if (!statfs(path, &system))
		return (uint32_t)system.f_type == BPF_FS_MAGIC ? 0 : -EMEDIUMTYPE;
	if (errno != ENOENT || streq(dirname(copy), path))
		return -errno;
	result = make_folders(dirname(strcpy(copy, path)));
	return result ?: mkdir(path, 0700) && errno != EEXIST ? -errno : 0;
}

/* What we find there decides what is reported, and has the memory of every crash. */
static bool is_private(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && (!status.st_uid || status.st_uid == geteuid()) &&
	       (!(status.st_mode & (S_IWGRP | S_IWOTH)) || (status.st_mode & S_ISVTX));
}

static int explain(struct error *error, int code, const char *path)
{
	if (code == EMEDIUMTYPE) {
		error_set(error, code, "[watch] pin: %s is not on a bpffs", path);
		error_hint(error,
			   "mount one, as with: mount -t bpf bpf /sys/fs/bpf; or leave out pin");
	} else if (code == EWOULDBLOCK) {
		error_set(error, code, "[watch] pin: %s is in use by another faulttraced", path);
		error_hint(error, "stop that one, or give each daemon a folder of its own");
	} else {
		error_set_errno(error, code, "[watch] pin: cannot use %s", path);
		if (code == EROFS)
			error_hint(error, "under systemd, add it to the unit's ReadWritePaths=");
	}
	return -code;
}

int pin_folder_open(struct pin_folder *folder, const char *path, struct error *error)
{
	int result = make_folders(path);
	AUTO_CLOSE int fd = result ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	*folder = (struct pin_folder){ .path = must_strdup(path), .fd = -1 };
	if (fd < 0)
		return explain(error, result ? -result : errno, path);
	if (!is_private(fd)) {
		error_set(error, EPERM, "[watch] pin: other users may change %s", path);
		error_hint(error, "give it to root, with mode 700; or name a new folder");
		return -EPERM;
	}
	if (flock(fd, LOCK_EX | LOCK_NB) || faccessat(fd, ".", W_OK, AT_EACCESS))
		return explain(error, errno, path);
	folder->fd = take_fd(&fd);
	return 0;
}

void pin_folder_close(struct pin_folder *folder)
{
	if (pin_folder_is_at(folder, folder->path))
		rmdir(folder->path);
	close_fd(&folder->fd);
	free(folder->path);
}

bool pin_folder_is_at(const struct pin_folder *folder, const char *path)
{
	struct stat ours, there;

	return !fstat(folder->fd, &ours) && !stat(path, &there) && ours.st_dev == there.st_dev &&
	       ours.st_ino == there.st_ino;
}

/* Through the descriptor, so that it is in the folder that we have locked. */
static char *entry_path(const struct pin_folder *folder, const char *name)
{
	return must_printf("%s/" PREFIX "%s", fd_path(folder->fd).text, name);
}

static bool is_ours(const struct pin_folder *folder, const char *name)
{
	AUTO_FREE char *path = entry_path(folder, name);
	struct stat status;

	return !lstat(path, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid();
}

void pin_folder_list(const struct pin_folder *folder, struct arena *arena, string_vec *names)
{
	DIR *entries = opendir(fd_path(folder->fd).text);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));)
		if (starts_with(entry->d_name, PREFIX) &&
		    is_ours(folder, entry->d_name + strlen(PREFIX)))
			vec_push(names, arena_strdup(arena, entry->d_name + strlen(PREFIX)));
	closedir(entries);
}

int pin_folder_add(const struct pin_folder *folder, const char *name, int fd)
{
	AUTO_FREE char *path = entry_path(folder, name);

	return bpf_obj_pin(fd, path);
}

void pin_folder_remove(const struct pin_folder *folder, const char *glob)
{
	AUTO_VEC string_vec names = {};
	AUTO_ARENA arena = {};

	pin_folder_list(folder, &arena, &names);
	vec_for_each(name, &names) {
		AUTO_FREE char *path = entry_path(folder, *name);

		if (matches_any(*name, glob))
			unlink(path);
	}
}

int pin_folder_open_map(const struct pin_folder *folder, const char *name, unsigned int type,
			size_t *value_size, size_t *entries)
{
	AUTO_FREE char *path = entry_path(folder, name);
	AUTO_CLOSE int fd = is_ours(folder, name) ? bpf_obj_get(path) : -ENOENT;
	struct bpf_map_info info = {};
	AUTO_STRBUF kind = {};

	if (fd < 0)
		return fd;
	/* A program or a link would answer the same question with its own structure. */
	if (file_read_link(&kind, "%s", fd_path(fd).text) ||
	    !streq(strbuf_string(&kind), "anon_inode:bpf-map") ||
	    bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) || info.type != type)
		return -EINVAL;
	*value_size = info.value_size;
	*entries = info.max_entries;
	return take_fd(&fd);
}

static int map_memory(struct pinned_memory *memory, int fd, size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (bytes == MAP_FAILED)
		return -errno;
	*memory = (struct pinned_memory){ .bytes = bytes, .size = size };
	return 0;
}

int pinned_memory_create(struct pinned_memory *memory, const struct pin_folder *folder,
			 const char *name, size_t size, const void *start, size_t start_size)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "faulttrace", sizeof(uint32_t), size,
					   1, &options);
	int result = fd < 0 ? fd : map_memory(memory, fd, size);

	if (result)
		return result;
	memcpy(memory->bytes, start, start_size);
	return pin_folder_add(folder, name, fd);
}

int pinned_memory_open(struct pinned_memory *memory, const struct pin_folder *folder,
		       const char *name)
{
	size_t size = 0, entries;
	AUTO_CLOSE int fd = pin_folder_open_map(folder, name, BPF_MAP_TYPE_ARRAY, &size, &entries);

	return fd < 0 ? fd : map_memory(memory, fd, size);
}

void pinned_memory_close(struct pinned_memory *memory)
{
	if (memory->bytes)
		munmap(memory->bytes, memory->size);
	*memory = (struct pinned_memory){};
}
