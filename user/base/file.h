/* Files. The functions return a descriptor or 0, or else -errno. */
#pragma once

#include "base/strbuf.h"

/* The name under /proc by which a descriptor can be opened again. */
struct fd_path {
	char text[32];
};

struct fd_path fd_path(int fd);

/*
 * Opens for reading what an O_PATH descriptor refers to, if that is a regular file. Those of /proc
 * and /sys do not count: a read can have side effects, as one of /proc/kmsg consumes its lines.
 */
int file_reopen_regular(int path_fd);

/* Opens a regular file for reading. A FIFO or a device is refused without being opened. */
int file_open_regular(const char *path);

/*
 * Opens path with O_PATH as a process whose root directory is root_fd would, so that no symbolic
 * link leads out of that root. -1 stands for our own root and working directory.
 */
int file_locate_in_root(int root_fd, const char *path);
int file_open_in_root(int root_fd, const char *path);

/* Opens a regular file in a directory. -ELOOP if it is a symbolic link, -EXDEV if it is a mount. */
int file_open_entry(int directory_fd, const char *name);

/* Appends the contents. -EFBIG if there are more than limit bytes. */
int file_read_fd(int fd, size_t limit, struct strbuf *out);
int file_read(struct strbuf *out, size_t limit, const char *format, ...) PRINTF_LIKE(3);
int file_read_link(struct strbuf *out, const char *format, ...) PRINTF_LIKE(2);

/* Whether exactly that many bytes could be read. */
bool file_read_at(int fd, void *buffer, size_t size, uint64_t offset);

/*
 * How much of a file is worth reading: its size, unless it is mostly holes. A huge sparse file is
 * free to make, and would exhaust our memory. It moves the descriptor's offset.
 */
uint64_t file_stored_size(int fd);

int file_write_all(int fd, const void *bytes, size_t size);

/* A file in memory that has the bytes, and no name. */
int file_from_bytes(const void *bytes, size_t size);

/* Creates or truncates a file that only its owner may read. */
int file_create_private(const char *path);

/* Raises our limit on open files as far as it goes. */
void file_raise_limit(void);
