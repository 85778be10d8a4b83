#include "target/linked_files.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "elf/elf_file.h"
#include "proc/command.h"
#include "proc/process.h"

#define MAX_INTERPRETERS 4
#define SHEBANG_SIZE 256
#define MAX_LISTING_SIZE (1 << 20)
#define READ_SIZE 4096
#define LOADER_EXIT_MS 1000
#define LOADER_SECONDS 5

/* The program that a #! line leads to, looking through env; or NULL. */
static const char *script_interpreter(int fd, struct arena *arena)
{
	char *line = arena_alloc(arena, SHEBANG_SIZE + 1), *rest, *word;
	AUTO_FREE char *found = NULL;

	if (pread(fd, line, SHEBANG_SIZE, 0) < 2 || !starts_with(line, "#!"))
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	word = strtok_r(line + 2, " \t", &rest);
	if (!word || !streq(base_name(word), "env"))
		return word;
	do
		word = strtok_r(NULL, " \t", &rest);
	while (word && (word[0] == '-' || strchr(word, '=')));
	return word && !command_search(word, &found) ? arena_strdup(arena, found) : NULL;
}

/* False if it does not end in time, or is too long. */
static bool read_listing(int fd, struct strbuf *out)
{
	uint64_t deadline = monotonic_ns() + LOADER_SECONDS * NS_PER_SECOND;

	for (uint64_t now; (now = monotonic_ns()) < deadline && out->size < MAX_LISTING_SIZE;) {
		ssize_t size;

		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
			 (int)((deadline - now) / NS_PER_MS) + 1) <= 0)
			continue;
		size = read(fd, strbuf_reserve(out, READ_SIZE), READ_SIZE);
		if (size <= 0)
			return true;
		out->size += size;
	}
	return false;
}

static void ask_loader(const char *loader, const char *program, const char *user,
		       struct strbuf *out)
{
	char *const argv[] = { (char *)loader, "--list", (char *)program, NULL };
	CLEANUP(command_deinit) struct command command = { .channel = -1 };
	struct error ignored;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return;
	if (!command_prepare(&command, &(struct command_options){ argv, user, ends[1], true },
			     &ignored))
		command_release(&command, &ignored);
	close(ends[1]);
	if (command.channel < 0 && !read_listing(ends[0], out))
		notice("%s did not finish listing the libraries of %s, so their first probe events "
		       "may be missed",
		       loader, program);
	close(ends[0]);
	if (command.pid && !process_has_ended(command.pid, LOADER_EXIT_MS))
		kill(command.pid, SIGKILL);
	command_reap(&command, true);
}

static void list_libraries(const struct elf_file *file, const char *program, const char *user,
			   struct arena *arena, string_vec *paths)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_INTERP);
	char loader[PATH_MAX] = "", *rest;
	AUTO_STRBUF listing = {};

	/* A bare name would be looked for in PATH, which the kernel does not do. */
	if (!segment ||
	    pread(file->fd, loader, MIN(segment->p_filesz, sizeof(loader) - 1),
		  (off_t)segment->p_offset) <= 0 ||
	    !strchr(loader, '/') || !starts_with(base_name(loader), "ld"))
		return;
	ask_loader(loader, program, user, &listing);
	rest = strbuf_string(&listing);
	/* Each line is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)". */
	for (char *line; (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
		char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, " \t");

		if (address && address > path && (arrow || strchr(path, '/')))
			vec_push(paths, arena_copy(arena, path, address - 1 - path));
	}
}

void linked_files_list(const char *program, const char *user, struct arena *arena,
		       string_vec *paths)
{
	for (int depth = 0; program && depth < MAX_INTERPRETERS; depth++) {
		AUTO_FREE char *real = realpath(program, NULL);
		AUTO_CLOSE int fd = real ? file_open_regular(real) : -1;
		AUTO_ELF_FILE file = NULL;
		struct error ignored;

		/* We run the loader of nothing that the kernel would refuse to run. */
		if (fd < 0 || access(real, X_OK))
			return;
		if (!elf_file_open(fd, real, &file, &ignored)) {
			vec_push(paths, arena_strdup(arena, real));
			list_libraries(file, real, user, arena, paths);
			return;
		}
		program = script_interpreter(fd, arena);
	}
}
