/*
 * Keeps open the files that targets run code from, and their root directories. By the time we hear
 * of a crash its /proc entries are gone, and a file may be deleted, replaced or out of our reach.
 *
 * A cached file is one version of a file, shared by all who map it. It carries the file's module,
 * so this is the symbol cache too. Any thread may acquire, examine and release. One at a time may
 * use the modules or sweep, and the rest is the main one's.
 */
#pragma once

#include "base/arena.h"
#include "base/strbuf.h"
#include "elf/layout.h"
#include "elf/module.h"
#include "target/fatal_hooks.h"

/* Enough of a file for its program headers and, where linkers put it, its build id. */
#define FILE_HEAD_SIZE 1024

struct cached_file {
	struct ft_file_id id;
	int fd;	    /* for our own root directory, -1 */
	int tmp_fd; /* a root's /tmp, which may be a mount that ends with its process */
	size_t references;
	uint64_t idle_since;
	struct uprobe_point hook; /* its offset is 0 if it has none */

	char *path; /* under which a process first mapped it, or NULL */
	bool examined, not_elf;
	char build_id[2 * MAX_BUILD_ID_SIZE + 1]; /* of this version, or "" */
	struct module *module;
	struct ft_file_id module_id; /* the version that the module was read from */
	struct strbuf head;	     /* of this version, in a cache that parses nothing */
};

struct file_cache;

/* With no search it parses no file, but keeps their first bytes for another process to examine. */
struct file_cache *file_cache_create(struct tracer *tracer, struct debug_search *search);
/* That other process's cache, which has only what it is given by file_cache_adopt(). */
struct file_cache *file_cache_create_detached(struct debug_search *search);
void file_cache_destroy(struct file_cache *cache);
/* From now on, a file that is acquired for a process has its fatal hook armed there. */
void file_cache_use_hooks(struct file_cache *cache, struct fatal_hooks *hooks);
void file_cache_arm_hook(struct file_cache *cache, pid_t pid, const struct cached_file *cached);

/* Each of these returns a file to release, or NULL. */

/* The file of a record, by whatever way still leads to it. path may be NULL. */
struct cached_file *file_cache_acquire_mapped(struct file_cache *cache,
					      const struct ft_mapped *record, const char *path);
/* The root directory of tid, which must be `id` unless that is NULL. */
struct cached_file *file_cache_acquire_root(struct file_cache *cache, pid_t tid,
					    const struct ft_file_id *id);
/* The file behind an O_PATH descriptor, which this closes and which may be an error. */
struct cached_file *file_cache_acquire_located(struct file_cache *cache, int path_fd);

/* Takes over fd. If that is -1, the head stands for the file: it gives no names and no rules. */
struct cached_file *file_cache_adopt(struct file_cache *cache, const struct ft_file_id *id, int fd,
				     const struct strbuf *head);

struct cached_file *file_cache_retain(struct file_cache *cache, struct cached_file *cached);
void file_cache_release(struct file_cache *cache, struct cached_file *cached);

/* A piece of a process's code. */
struct cached_mapping {
	struct cached_file
		*cached;  /* NULL if it is in no file, or in one that could not be opened */
	const char *path; /* VDSO_NAME for the vDSO; NULL for other memory with no file */
	uint64_t start, end, offset;
	struct layout_anchor
		anchor; /* all 0, unless the code may have been moved out of the file */
};

typedef VEC(struct cached_mapping) cached_mapping_vec;

/* Lists a live process's code and acquires its files. The paths live in the arena. */
void file_cache_acquire_process(struct file_cache *cache, pid_t pid, struct arena *arena,
				cached_mapping_vec *mappings);

/* Closes what has been unused for a while. Call it only when no records are waiting. */
void file_cache_sweep(struct file_cache *cache);

/* Notes the file's build id, while it is still the version that was opened. */
void file_cache_examine(struct file_cache *cache, struct cached_file *cached);

/*
 * The file's module, or else NULL and an error: -ESTALE if the file now has other contents, and
 * -ENOEXEC if it holds generated code. cached is NULL for a file that could not be opened.
 */
int file_cache_module(struct file_cache *cache, struct cached_file *cached, const char *path,
		      const struct cached_file *root, struct module **module, struct error *error);

static inline bool same_file(const struct ft_file_id *a, const struct ft_file_id *b)
{
	return a->inode == b->inode && a->device == b->device && a->generation == b->generation;
}

static inline bool same_version(const struct ft_file_id *a, const struct ft_file_id *b)
{
	return a->size == b->size && a->mtime == b->mtime;
}
