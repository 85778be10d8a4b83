/* Finds the files that hold a module's debug info. A file is used only if it proves to match. */
#pragma once

#include "elf/elf_file.h"

/* Stands in for debuginfod, in a process that has no network. */
struct debug_proxy {
	/* A descriptor; or -ENOENT, -EINPROGRESS or another -errno, for a file that no server has,
	 * that is not here yet, or that could not be had. */
	int (*open)(const char *build_id);
	/* Says that the file is not what was asked for. */
	void (*reject)(const char *build_id);
};

/* Where to look. It belongs to one thread, and is empty when zeroed. */
struct debug_search {
	string_vec directories; /* from --debug-dir; the strings are the caller's */
	bool offline;		/* do not ask debuginfod */
	struct debuginfod *debuginfod;
	const struct debug_proxy *proxy; /* or NULL */
	const char *problem; /* why the proxy failed the last search, as module_problem() has it */
};

void debug_search_deinit(struct debug_search *search);

/* Where a module was found: its path inside root_fd, which is -1 for our own root. */
struct file_origin {
	const char *path;
	int root_fd;
};

/* The separate debug file of a module: by build id, by debuglink, or from debuginfod. */
struct elf_file *debug_search_debug_file(struct debug_search *search, const struct elf_file *file,
					 struct file_origin origin);

/* The file that dwz shares between debug files; name is from .gnu_debugaltlink. */
struct elf_file *debug_search_shared_file(struct debug_search *search, const char *build_id,
					  const char *name, const struct elf_file *user,
					  struct file_origin origin);

/* A module itself, of which only the build id and the path that it once had are known. */
struct elf_file *debug_search_module(struct debug_search *search, const char *build_id,
				     const char *path);

/* The symbols that .gnu_debugdata holds, as a file. Sets *problem if they cannot be used. */
struct elf_file *debug_search_mini_debug_info(const struct elf_file *file, const char **problem);
