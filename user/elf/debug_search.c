#include "elf/debug_search.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "elf/debuginfod.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_MINI_DEBUG_INFO_SIZE (256 << 20)
#define FREE_MINI_DEBUG_INFO_SIZE (64 << 20) /* however well xz has packed it */
#define CHUNK_SIZE 65536

/* What a candidate must be, and the first one that was. */
struct wanted {
	const char *build_id; /* if "", crc decides */
	uint32_t crc;
	bool code; /* the module itself, not its debug file */
	struct elf_file *found;
};

static uint32_t file_crc(int fd)
{
	AUTO_FREE uint8_t *chunk = must_calloc(1, CHUNK_SIZE);
	uint32_t crc = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(fd, chunk, CHUNK_SIZE, at)) > 0; at += size)
		crc = crc32(crc, chunk, size);
	return crc;
}

static bool has_contents(const struct elf_file *file, bool code)
{
	return elf_file_has(file, code ? ".text" : ".debug_info .zdebug_info .debug_str .symtab");
}

/* Takes over fd, which may be an error. */
static void consider(struct wanted *wanted, int descriptor)
{
	AUTO_CLOSE int fd = descriptor;
	AUTO_ELF_FILE file = NULL;
	struct error ignored;

	if (fd < 0 || elf_file_open(fd, "", &file, &ignored) || !has_contents(file, wanted->code))
		return;
	if (wanted->build_id[0] ? streq(file->build_id, wanted->build_id)
				: elf_file_is_small(file) && file_crc(fd) == wanted->crc) {
		wanted->found = file;
		file = NULL;
	}
}

static PRINTF_LIKE(3) void try_path(struct wanted *wanted, int root_fd, const char *format, ...)
{
	AUTO_FREE char *path = FORMAT_ARGUMENTS(format);

	if (!wanted->found)
		consider(wanted, file_open_in_root(root_fd, path));
}

static void try_build_id_trees(const struct debug_search *search, struct wanted *wanted,
			       int root_fd)
{
	const char *id = wanted->build_id, *suffix = wanted->code ? "" : ".debug";

	if (strlen(id) < 4)
		return;
	vec_for_each(directory, &search->directories) {
		try_path(wanted, -1, "%s/.build-id/%.2s/%s%s", *directory, id, id + 2, suffix);
		try_path(wanted, -1, "%s/%.2s/%s%s", *directory, id, id + 2, suffix);
	}
	try_path(wanted, -1, SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s%s", id, id + 2, suffix);
	try_path(wanted, root_fd, SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s%s", id, id + 2,
		 suffix);
}

/* Looks for a file by name, in the places that gdb would. */
static void try_name(const struct debug_search *search, struct wanted *wanted, const char *name,
		     struct file_origin origin)
{
	int length = (int)(base_name(origin.path) - origin.path);

	try_path(wanted, origin.root_fd, "%.*s%s", length, origin.path, name);
	try_path(wanted, origin.root_fd, "%.*s.debug/%s", length, origin.path, name);
	vec_for_each(directory, &search->directories) {
		try_path(wanted, -1, "%s/%s", *directory, name);
		try_path(wanted, -1, "%s/%.*s%s", *directory, length, origin.path, name);
	}
	try_path(wanted, origin.root_fd, SYSTEM_DEBUG_DIRECTORY "%.*s%s", length, origin.path,
		 name);
}

static void try_proxy(struct debug_search *search, struct wanted *wanted)
{
	int fd = search->proxy->open(wanted->build_id);

	consider(wanted, fd);
	if (wanted->found || fd == -ENOENT)
		return;
	if (fd >= 0)
		search->proxy->reject(wanted->build_id);
	search->problem = fd == -EINPROGRESS ? "was analysed before debuginfod had answered"
					     : "could not be looked up in debuginfod";
}

static struct elf_file *finish_with_server(struct debug_search *search, struct wanted *wanted)
{
	search->problem = NULL;
	if (wanted->found || !wanted->build_id[0])
		return wanted->found;
	if (search->proxy && !wanted->code)
		try_proxy(search, wanted);
	else if (!search->offline)
		consider(wanted,
			 debuginfod_fetch(&search->debuginfod, wanted->build_id, wanted->code));
	return wanted->found;
}

struct elf_file *debug_search_debug_file(struct debug_search *search, const struct elf_file *file,
					 struct file_origin origin)
{
	struct wanted wanted = { .build_id = file->build_id };
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &wanted.crc);

	try_build_id_trees(search, &wanted, origin.root_fd);
	if (link)
		try_name(search, &wanted, base_name(link), origin);
	if (file->build_id[0]) {
		vec_for_each(directory, &search->directories) {
			try_path(&wanted, -1, "%s/%s.debug", *directory, base_name(origin.path));
			try_path(&wanted, -1, "%s/%s", *directory, base_name(origin.path));
		}
	}
	return finish_with_server(search, &wanted);
}

struct elf_file *debug_search_shared_file(struct debug_search *search, const char *build_id,
					  const char *name, const struct elf_file *user,
					  struct file_origin origin)
{
	struct wanted wanted = { .build_id = build_id };
	AUTO_STRBUF user_path = {};

	if (!build_id[0])
		return NULL;
	try_build_id_trees(search, &wanted, origin.root_fd);
	if (name[0] == '/') {
		try_path(&wanted, origin.root_fd, "%s", name);
		try_path(&wanted, -1, "%s", name);
	} else if (!file_read_link(&user_path, "%s", fd_path(user->fd).text)) {
		struct file_origin beside = { strbuf_string(&user_path), origin.root_fd };

		try_name(search, &wanted, name, beside);
	}
	try_name(search, &wanted, base_name(name), origin);
	vec_for_each(directory, &search->directories)
		try_path(&wanted, -1, "%s/.dwz/%s", *directory, base_name(name));
	return finish_with_server(search, &wanted);
}

struct elf_file *debug_search_module(struct debug_search *search, const char *build_id,
				     const char *path)
{
	struct wanted wanted = { .build_id = build_id, .code = true };

	try_name(search, &wanted, base_name(path), (struct file_origin){ path, -1 });
	try_build_id_trees(search, &wanted, -1);
	if (finish_with_server(search, &wanted))
		return wanted.found;

	/* A debug file alone cannot unwind, but it still has the names and lines. */
	wanted.code = false;
	try_build_id_trees(search, &wanted, -1);
	vec_for_each(directory, &search->directories)
		try_path(&wanted, -1, "%s/%s.debug", *directory, base_name(path));
	return finish_with_server(search, &wanted);
}

struct elf_file *debug_search_mini_debug_info(const struct elf_file *file, const char **problem)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(file, ".gnu_debugdata", &header), NULL);
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	AUTO_STRBUF image = {};
	lzma_ret result;
	size_t limit;

	if (!data || lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO_SIZE, 0) != LZMA_OK)
		return NULL;
	limit = MAX(elf_unpacked_limit(data->d_size), FREE_MINI_DEBUG_INFO_SIZE);
	limit = MIN(limit, MAX_MINI_DEBUG_INFO_SIZE);
	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	do {
		stream.next_out = (uint8_t *)strbuf_reserve(&image, CHUNK_SIZE);
		stream.avail_out = CHUNK_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		image.size = stream.total_out;
	} while (result == LZMA_OK && image.size < limit);
	if (result != LZMA_STREAM_END)
		*problem = result == LZMA_OK || result == LZMA_MEMLIMIT_ERROR
				   ? "has MiniDebugInfo that " UNPACKS_TOO_FAR ", or 256 MiB"
				   : "has damaged MiniDebugInfo";
	return result == LZMA_STREAM_END ? elf_file_from_bytes(image.data, image.size) : NULL;
}

void debug_search_deinit(struct debug_search *search)
{
	vec_free(&search->directories);
	debuginfod_destroy(search->debuginfod);
	search->debuginfod = NULL;
}
