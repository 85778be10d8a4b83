#include "store/crash_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "store/crash_codec.h"

#define MAGIC "FTCRASH\n"
#define MAX_FILE_SIZE (512U << 20)

struct header {
	char magic[8];
	uint32_t version;
	uint32_t crc; /* of the contents */
	uint64_t size;
};

/* Creates a file under a name that nothing else has, with mode 0600. */
static int create_temporary(const char *directory, char **path)
{
	int fd;

	*path = must_printf("%s/.saving-XXXXXX", directory);
	fd = mkostemp(*path, O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int cannot_save(const char *directory, int code, struct error *error)
{
	error_set_errno(error, code, "cannot save crashes in %s", directory);
	error_hint(error, "give --save a directory that you may write to and that has room");
	return -code;
}

int crash_directory_prepare(const char *directory, struct error *error)
{
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = -1;

	if (mkdir(directory, 0700) && errno != EEXIST)
		return cannot_save(directory, errno, error);
	fd = create_temporary(directory, &path);
	if (fd < 0)
		return cannot_save(directory, -fd, error);
	unlink(path);
	return 0;
}

int crash_file_save(const char *directory, struct report *report, struct error *error)
{
	const char *path =
		arena_printf(&report->arena, "%s/%s.crash", directory, report->snapshot->id);
	struct header header = { .version = CRASH_FILE_VERSION };
	AUTO_FREE char *temporary = NULL;
	AUTO_CLOSE int fd = create_temporary(directory, &temporary);
	AUTO_STRBUF contents = {};
	int result;

	if (fd < 0)
		return cannot_save(directory, -fd, error);
	crash_encode(report, &contents);
	memcpy(header.magic, MAGIC, sizeof(header.magic));
	header.size = contents.size;
	header.crc = crc32_z(0, (const uint8_t *)contents.data, contents.size);
	result = file_write_all(fd, &header, sizeof(header));
	result = result ?: file_write_all(fd, contents.data, contents.size);
	if (!result && (fdatasync(fd) || rename(temporary, path)))
		result = -errno;
	if (result) {
		unlink(temporary);
		return cannot_save(directory, -result, error);
	}
	report->saved_path = path;
	return 0;
}

static int damaged(const char *path, const char *how, struct error *error)
{
	error_set(error, EBADMSG, "%s is damaged: %s", path, how);
	error_hint(error, "copy it again, as a binary file, from the host that saved it");
	return -EBADMSG;
}

static int read_header(int fd, const char *path, struct header *header, struct error *error)
{
	ssize_t size = read(fd, header, sizeof(*header));

	if (size < (ssize_t)sizeof(header->magic) ||
	    memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0) {
		error_set(error, EBADMSG, "%s is not a saved crash, or its start is damaged", path);
		error_hint(error, "give a .crash file that faulttrace --save DIR wrote");
		return -EBADMSG;
	}
	if (size != sizeof(*header) || !header->version)
		return damaged(path, "its header is incomplete", error);
	if (header->version > CRASH_FILE_VERSION) {
		error_set(error, ENOTSUP,
			  "%s is from a newer faulttrace: its format is version %" PRIu32
			  ", and this one reads up to %d",
			  path, header->version, CRASH_FILE_VERSION);
		error_hint(error, "upgrade faulttrace, or read it on the host that saved it");
		return -ENOTSUP;
	}
	return 0;
}

static int read_contents(int fd, const char *path, const struct header *header,
			 struct strbuf *contents, struct error *error)
{
	struct stat status;
	uint64_t size;

	if (fstat(fd, &status))
		return error_set_errno(error, errno, "cannot read %s", path);
	size = status.st_size - sizeof(*header);
	if (size != header->size)
		return damaged(
			path, size > header->size ? "it is longer than it says" : "it is cut short",
			error);
	if (size > MIN(file_stored_size(fd), MAX_FILE_SIZE))
		return damaged(path, "it is larger than 512 MiB, or is mostly holes", error);
	if (!file_read_at(fd, strbuf_reserve(contents, size), size, sizeof(*header)))
		return damaged(path, "not all of it can be read", error);
	contents->size = size;
	return 0;
}

int crash_file_load(const char *path, struct snapshot *snapshot, struct report *report,
		    struct error *error)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	AUTO_STRBUF contents = {};
	struct header header;
	int result;

	if (fd < 0) {
		error_set_errno(error, -fd, "cannot read %s", path);
		error_hint(error, fd == -EACCES
					  ? "it holds memory, so only its owner may: chown a copy"
					  : "give a .crash file that faulttrace --save DIR wrote");
		return fd;
	}
	result = read_header(fd, path, &header, error)
			 ?: read_contents(fd, path, &header, &contents, error);
	if (result)
		return result;
	if (crc32_z(0, (const uint8_t *)contents.data, contents.size) != header.crc)
		return damaged(path, "its checksum is wrong", error);
	if (crash_decode(header.version, contents.data, contents.size, snapshot, report))
		return 0;
	if (snapshot->arch)
		return damaged(path, "its contents make no sense", error);
	error_set(error, ENOTSUP, "%s is from a kind of CPU that this faulttrace does not know",
		  path);
	error_hint(error, "upgrade faulttrace, or read it on the host that saved it");
	return -ENOTSUP;
}
