#include "target/file_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/text.h"
#include "model/snapshot.h"
#include "proc/process.h"
#include "runtime/interpreter.h"

/* Long enough for a program that is run again and again; short enough not to hold up umount. */
#define IDLE_NS (2 * NS_PER_SECOND)

struct file_cache {
	struct tracer *tracer; /* NULL if detached */
	struct debug_search *search;
	struct fatal_hooks *hooks; /* or NULL */
	bool unparsed;
	uint64_t created; /* in the kernel's time */
	pthread_mutex_t lock;
	pthread_mutex_t examining; /* apart, since it is held while a file is read */
	struct map by_id;
};

static void free_file(struct cached_file *cached)
{
	module_destroy(cached->module);
	close_fd(&cached->fd);
	close_fd(&cached->tmp_fd);
	strbuf_deinit(&cached->head);
	free(cached->path);
	free(cached);
}

static struct cached_file *find(struct file_cache *cache, const struct ft_file_id *id)
{
	HOLD(&cache->lock);
	struct cached_file *cached = map_get(&cache->by_id, id, sizeof(*id));

	if (cached)
		cached->references++;
	return cached;
}

/* Takes over the descriptors. Another thread may have been quicker. */
static struct cached_file *insert(struct file_cache *cache, const struct ft_file_id *id, int fd,
				  int tmp_fd, enum ft_cache_state state,
				  const struct uprobe_point *hook)
{
	HOLD(&cache->lock);
	struct cached_file *cached = map_get(&cache->by_id, id, sizeof(*id));

	if (cached) {
		close_fd(&fd);
		close_fd(&tmp_fd);
	} else {
		cached = must_calloc(1, sizeof(*cached));
		*cached = (struct cached_file){ *id, fd, tmp_fd };
		if (hook)
			cached->hook = *hook;
		map_put(&cache->by_id, id, sizeof(*id), cached);
		if (cache->tracer)
			tracer_set_cached(cache->tracer, id, state);
	}
	cached->references++;
	return cached;
}

struct file_cache *file_cache_create_detached(struct debug_search *search)
{
	struct file_cache *cache = must_calloc(1, sizeof(*cache));

	cache->search = search;
	lock_init_urgent(&cache->lock);
	pthread_mutex_init(&cache->examining, NULL);
	return cache;
}

struct file_cache *file_cache_create(struct tracer *tracer, struct debug_search *search)
{
	struct file_cache *cache = file_cache_create_detached(search);
	AUTO_CLOSE int root = file_locate_in_root(-1, "/");
	struct ft_file_id id;

	cache->tracer = tracer;
	cache->unparsed = !search;
	cache->created = tracer_now(tracer);
	if (!tracer_identify(tracer, root, true, &id))
		insert(cache, &id, -1, file_locate_in_root(-1, "/tmp"), FT_CACHED, NULL);
	return cache;
}

void file_cache_destroy(struct file_cache *cache)
{
	if (!cache)
		return;
	map_for_each(entry, &cache->by_id)
		free_file(entry->value);
	map_deinit(&cache->by_id);
	free(cache);
}

void file_cache_use_hooks(struct file_cache *cache, struct fatal_hooks *hooks)
{
	cache->hooks = hooks;
}

void file_cache_arm_hook(struct file_cache *cache, pid_t pid, const struct cached_file *cached)
{
	if (cached && cached->hook.offset)
		fatal_hooks_arm(cache->hooks, pid, &cached->id, cached->fd, &cached->hook);
}

struct cached_file *file_cache_retain(struct file_cache *cache, struct cached_file *cached)
{
	return cached ? find(cache, &cached->id) : NULL;
}

void file_cache_release(struct file_cache *cache, struct cached_file *cached)
{
	HOLD(&cache->lock);

	if (cached && !--cached->references)
		cached->idle_since = 0;
}

/* Caches a located file if it is the wanted one: under the wanted version, so a change shows. */
static struct cached_file *acquire_if(struct file_cache *cache, int descriptor,
				      const struct ft_file_id *wanted)
{
	AUTO_CLOSE int path_fd = descriptor;
	struct ft_file_id id;
	struct cached_file *cached;
	struct uprobe_point hook;
	struct plan plan;
	int fd;

	if (path_fd < 0 || tracer_identify(cache->tracer, path_fd, false, &id) ||
	    (wanted && !same_file(&id, wanted)))
		return NULL;
	cached = find(cache, wanted ?: &id);
	if (cached)
		return cached;
	fd = file_reopen_regular(path_fd);
	if (fd < 0)
		return NULL;
	hook = cache->hooks ? fatal_hook_find(fd) : (struct uprobe_point){};
	cached = insert(cache, wanted ?: &id, fd, -1,
			hook.offset && !fatal_hooks_are_by_file(cache->hooks) ? FT_CACHED_WITH_HOOK
									      : FT_CACHED,
			&hook);
	if (interpreter_plan(cached->fd, &plan))
		tracer_set_plan(cache->tracer, &cached->id, &plan.code);
	return cached;
}

struct cached_file *file_cache_acquire_located(struct file_cache *cache, int path_fd)
{
	return acquire_if(cache, path_fd, NULL);
}

struct cached_file *file_cache_adopt(struct file_cache *cache, const struct ft_file_id *id, int fd,
				     const struct strbuf *head)
{
	struct cached_file *cached = insert(cache, id, fd, -1, FT_CACHED, NULL);
	AUTO_ELF_FILE file = NULL;

	if (cached->examined || cached->build_id[0] || !head->size)
		return cached;
	cached->not_elf = head->size < SELFMAG || memcmp(head->data, ELFMAG, SELFMAG) != 0;
	file = elf_file_from_bytes(head->data, head->size);
	if (file)
		memcpy(cached->build_id, file->build_id, sizeof(cached->build_id));
	cached->examined = cached->not_elf || cached->build_id[0] || cached->fd < 0;
	if (file && cached->fd < 0) {
		cached->module = module_create(file, (struct file_origin){ "", -1 }, NULL);
		file = NULL;
	}
	return cached;
}

static int locate_in_proc(pid_t tid, const char *name, int number)
{
	char path[64];

	snprintf(path, sizeof(path), number < 0 ? "/proc/%d/%s" : "/proc/%d/%s/%d", tid, name,
		 number);
	return file_locate_in_root(-1, path);
}

struct cached_file *file_cache_acquire_root(struct file_cache *cache, pid_t tid,
					    const struct ft_file_id *wanted)
{
	struct cached_file *cached = wanted ? find(cache, wanted) : NULL;
	AUTO_CLOSE int fd = cached && (cached->fd < 0 || cache->unparsed)
				    ? -1
				    : locate_in_proc(tid, "root", -1);
	AUTO_CLOSE int tmp_fd = -1;
	struct ft_file_id id;

	if (fd < 0 || tracer_identify(cache->tracer, fd, true, &id) ||
	    (wanted && !same_file(&id, wanted)))
		return cached;
	tmp_fd = file_locate_in_root(fd, "/tmp");
	if (!cached)
		return insert(cache, &id, take_fd(&fd), take_fd(&tmp_fd), FT_CACHED_OTHER_ROOT,
			      NULL);
	/* In place, since another thread may be using the number. */
	if (tmp_fd >= 0 && cached->tmp_fd >= 0)
		dup3(tmp_fd, cached->tmp_fd, O_CLOEXEC);
	return cached;
}

/* A root that is the same directory in another mount namespace, as most services' roots are. */
static struct cached_file *find_similar_root(struct file_cache *cache, const struct ft_file_id *id)
{
	HOLD(&cache->lock);

	map_for_each(entry, &cache->by_id) {
		struct cached_file *root = entry->value;

		if (root->id.inode == id->inode && root->id.device == id->device && root->fd >= 0) {
			root->references++;
			return root;
		}
	}
	return NULL;
}

static struct cached_file *acquire_by_path(struct file_cache *cache, const struct ft_mapped *record,
					   const char *path)
{
	struct cached_file *root = find(cache, &record->root);
	struct cached_file *cached =
		acquire_if(cache, file_locate_in_root(root ? root->fd : -1, path), &record->id);

	if (!cached && !root && (root = find_similar_root(cache, &record->root)))
		cached = acquire_if(cache, file_locate_in_root(root->fd, path), &record->id);
	file_cache_release(cache, root);
	return cached;
}

static struct cached_file *acquire_by_search(struct file_cache *cache,
					     const struct ft_mapped *record)
{
	pid_t tid = process_live_thread((pid_t)record->header.pid);
	AUTO_VEC file_mapping_vec mappings = {};
	AUTO_ARENA arena = {};
	struct cached_file *cached = NULL;

	process_read_all_mappings(tid, &arena, &mappings);
	vec_for_each(mapping, &mappings)
		if (!cached && mapping->inode && mapping->executable)
			cached = acquire_if(cache, process_locate_mapping(tid, mapping),
					    &record->id);
	return cached;
}

struct cached_file *file_cache_acquire_mapped(struct file_cache *cache,
					      const struct ft_mapped *record, const char *path)
{
	struct file_mapping range = { .start = record->start, .end = record->end };
	struct cached_file *cached = find(cache, &record->id);
	pid_t tid = (pid_t)record->header.tid;

	if (!cache->tracer)
		return cached;
	if (!cached && record->fd != FT_FD_NONE)
		cached = acquire_if(
			cache,
			locate_in_proc(tid, record->fd == FT_FD_EXE ? "exe" : "fd", record->fd),
			&record->id);
	if (!cached && record->start)
		cached = acquire_if(cache, process_locate_mapping(tid, &range), &record->id);
	if (!cached && path)
		cached = acquire_by_path(cache, record, path) ?: acquire_by_search(cache, record);
	/* An older record is from an earlier daemon's hooks, and its pid may be another's by now.
	 */
	if (!record->header.time || record->header.time >= cache->created)
		file_cache_arm_hook(cache, (pid_t)record->header.pid, cached);
	return cached;
}

void file_cache_acquire_process(struct file_cache *cache, pid_t pid, struct arena *arena,
				cached_mapping_vec *mappings)
{
	AUTO_VEC file_mapping_vec listed = {};
	pid_t tid = process_live_thread(pid);

	process_read_all_mappings(tid, arena, &listed);
	vec_for_each(code, &listed) {
		const struct file_mapping *anchor = mapping_anchor(&listed, code);
		const struct file_mapping *file = anchor ?: code;
		bool named = file->inode || streq(file->path, VDSO_NAME);
		int fd;

		if (!code->executable)
			continue;
		fd = file->inode ? process_locate_mapping_or_path(tid, file) : -1;
		vec_push(mappings,
			 { acquire_if(cache, fd, NULL), named ? file->path : NULL, code->start,
			   code->end,
			   file->inode ? file->offset - (file->start - code->start) : 0 });
		if (anchor)
			vec_last(mappings)->anchor =
				(struct layout_anchor){ anchor->start, anchor->offset,
							anchor->executable };
		else
			file_cache_arm_hook(cache, pid, vec_last(mappings)->cached);
	}
}

/* Takes out the files that have been idle for long. */
static void collect_idle(struct file_cache *cache, uint64_t now, struct map *idle)
{
	HOLD(&cache->lock);

	map_for_each(entry, &cache->by_id) {
		struct cached_file *cached = entry->value;

		cached->idle_since = cached->references ? 0 : cached->idle_since ?: now;
		if (!cached->idle_since || now - cached->idle_since < IDLE_NS)
			continue;
		if (cache->tracer) {
			tracer_set_cached(cache->tracer, &cached->id, FT_NOT_CACHED);
			tracer_set_plan(cache->tracer, &cached->id, NULL);
		}
		if (cached->hook.offset)
			fatal_hooks_forget_file(cache->hooks, &cached->id);
		map_put(idle, KEY(cached->id), cached);
		map_remove(&cache->by_id, KEY(cached->id));
	}
}

void file_cache_sweep(struct file_cache *cache)
{
	AUTO_MAP idle = {};

	/* The last close of a deleted file can take long, so not under the lock. */
	collect_idle(cache, monotonic_ns(), &idle);
	map_for_each(entry, &idle)
		free_file(entry->value);
}

/* Only its size and mtime are of use, which fstat() too can tell. */
static int present_version(struct file_cache *cache, const struct cached_file *cached,
			   struct ft_file_id *now)
{
	struct stat status;

	*now = cached->id;
	if (cache->tracer)
		return tracer_identify(cache->tracer, cached->fd, false, now);
	if (fstat(cached->fd, &status))
		return -errno;
	now->size = status.st_size;
	now->mtime = timespec_ns(status.st_mtim);
	return 0;
}

static bool is_unchanged(struct file_cache *cache, const struct cached_file *cached)
{
	struct ft_file_id now;

	return !present_version(cache, cached, &now) && same_version(&now, &cached->id);
}

static void keep_head(struct file_cache *cache, struct cached_file *cached)
{
	/* With the buffer's NUL, that makes a round size. */
	ssize_t size = pread(cached->fd, strbuf_reserve(&cached->head, FILE_HEAD_SIZE - 1),
			     FILE_HEAD_SIZE - 1, 0);

	if (size > 0 && is_unchanged(cache, cached))
		cached->head.size = size;
}

void file_cache_examine(struct file_cache *cache, struct cached_file *cached)
{
	HOLD(&cache->examining);
	AUTO_ELF_FILE file = NULL;
	struct error ignored;
	int result;

	if (cached->examined)
		return;
	cached->examined = true;
	if (cache->unparsed)
		return keep_head(cache, cached);
	result = elf_file_open(cached->fd, "", &file, &ignored);
	if (!is_unchanged(cache, cached))
		return;
	cached->not_elf = result == -ENOEXEC;
	if (file)
		memcpy(cached->build_id, file->build_id, sizeof(cached->build_id));
}

static int read_module(struct file_cache *cache, struct cached_file *cached, const char *path,
		       const struct cached_file *root, struct module **module, struct error *error)
{
	AUTO_ELF_FILE file = NULL;
	struct ft_file_id now;
	int result = present_version(cache, cached, &now);

	*module = cached->fd < 0 ? cached->module : NULL;
	if (*module)
		return 0;
	if (result)
		return error_set_errno(error, -result, "cannot read %s", path);
	file_cache_examine(cache, cached);
	if (!cached->module || !same_version(&now, &cached->module_id)) {
		module_destroy(cached->module);
		cached->module = NULL;
		result = elf_file_open(cached->fd, path, &file, error);
		if (!same_version(&now, &cached->id) &&
		    (result || now.size < cached->id.size || !cached->build_id[0] ||
		     !streq(file->build_id, cached->build_id)))
			return error_set(error, ESTALE, "%s has changed since it was loaded", path);
		if (result)
			return result;
		cached->module = module_create(
			file, (struct file_origin){ path, root ? root->fd : -1 }, cache->search);
		cached->module_id = now;
		file = NULL;
	}
	*module = cached->module;
	return 0;
}

int file_cache_module(struct file_cache *cache, struct cached_file *cached, const char *path,
		      const struct cached_file *root, struct module **module, struct error *error)
{
	int result;

	*module = NULL;
	result = cached ? read_module(cache, cached, path, root, module, error)
			: error_set(error, ENOENT, "%s could not be opened", path);
	if (!result || (cached && cached->build_id[0]))
		return result;
	/* A JIT may keep its code in a file, and change it through a second mapping. */
	return (cached && cached->not_elf) || matches_any(path, "/memfd:* /dev/zero /SYSV*")
		       ? -ENOEXEC
		       : result;
}
