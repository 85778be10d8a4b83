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
#include "proc/process.h"

/* Long enough for a program that is run again and again; short enough not to hold up umount. */
#define IDLE_NS (2 * NS_PER_SECOND)

struct file_cache {
	struct tracer *tracer; /* NULL if detached */
	struct debug_search *search;
	bool unparsed;
	pthread_mutex_t lock;
	struct map by_id;
};

static void free_pin(struct cached_file *pin)
{
	module_destroy(pin->module);
	close_fd(&pin->fd);
	close_fd(&pin->tmp_fd);
	strbuf_deinit(&pin->head);
	free(pin->path);
	free(pin);
}

static struct cached_file *find(struct file_cache *cache, const struct ft_file_id *id)
{
	HOLD(&cache->lock);
	struct cached_file *pin = map_get(&cache->by_id, id, sizeof(*id));

	if (pin)
		pin->references++;
	return pin;
}

/* Takes over the descriptors. Another thread may have been quicker. */
static struct cached_file *insert(struct file_cache *cache, const struct ft_file_id *id, int fd,
				  int tmp_fd, enum ft_pin_state state)
{
	HOLD(&cache->lock);
	struct cached_file *pin = map_get(&cache->by_id, id, sizeof(*id));

	if (pin) {
		close_fd(&fd);
		close_fd(&tmp_fd);
	} else {
		pin = must_calloc(1, sizeof(*pin));
		*pin = (struct cached_file){ *id, fd, tmp_fd };
		map_put(&cache->by_id, id, sizeof(*id), pin);
		if (cache->tracer)
			tracer_set_pinned(cache->tracer, id, state);
	}
	pin->references++;
	return pin;
}

struct file_cache *file_cache_create_detached(struct debug_search *search)
{
	struct file_cache *cache = must_calloc(1, sizeof(*cache));

	cache->search = search;
	lock_init_urgent(&cache->lock);
	return cache;
}

struct file_cache *file_cache_create(struct tracer *tracer, struct debug_search *search)
{
	struct file_cache *cache = file_cache_create_detached(search);
	AUTO_CLOSE int root = file_locate_in_root(-1, "/");
	struct ft_file_id id;

	cache->tracer = tracer;
	if (!tracer_identify(tracer, root, true, &id))
		insert(cache, &id, -1, file_locate_in_root(-1, "/tmp"), FT_PINNED);
	return cache;
}

struct file_cache *file_cache_create_unparsed(struct tracer *tracer)
{
	struct file_cache *cache = file_cache_create(tracer, NULL);

	cache->unparsed = true;
	return cache;
}

void file_cache_destroy(struct file_cache *cache)
{
	if (!cache)
		return;
	map_for_each(entry, &cache->by_id)
		free_pin(entry->value);
	map_deinit(&cache->by_id);
	free(cache);
}

struct cached_file *file_cache_retain(struct file_cache *cache, struct cached_file *pin)
{
	return pin ? find(cache, &pin->id) : NULL;
}

void file_cache_release(struct file_cache *cache, struct cached_file *pin)
{
	HOLD(&cache->lock);

	if (pin && !--pin->references)
		pin->idle_since = 0;
}

/* Pins a located file if it is the wanted one. That may have changed since, and we want to know. */
static struct cached_file *pin_if(struct file_cache *cache, int descriptor,
				  const struct ft_file_id *wanted)
{
	AUTO_CLOSE int path_fd = descriptor;
	struct ft_file_id id;
	struct cached_file *pin;
	int fd;

	if (path_fd < 0 || tracer_identify(cache->tracer, path_fd, false, &id) ||
	    (wanted && !same_file(&id, wanted)))
		return NULL;
	pin = find(cache, wanted ?: &id);
	if (pin)
		return pin;
	fd = file_reopen_regular(path_fd);
	return fd < 0 ? NULL : insert(cache, wanted ?: &id, fd, -1, FT_PINNED);
}

struct cached_file *file_cache_acquire_located(struct file_cache *cache, int path_fd)
{
	return pin_if(cache, path_fd, NULL);
}

struct cached_file *file_cache_adopt(struct file_cache *cache, const struct ft_file_id *id, int fd,
				     const struct strbuf *head)
{
	struct cached_file *pin = insert(cache, id, fd, -1, FT_PINNED);
	AUTO_ELF_FILE file = NULL;

	if (pin->examined || pin->build_id[0] || !head->size)
		return pin;
	pin->not_elf = head->size < SELFMAG || memcmp(head->data, ELFMAG, SELFMAG) != 0;
	file = elf_file_from_bytes(head->data, head->size);
	if (file)
		memcpy(pin->build_id, file->build_id, sizeof(pin->build_id));
	pin->examined = pin->not_elf || pin->build_id[0] || pin->fd < 0;
	if (file && pin->fd < 0) {
		pin->module = module_create(file, (struct file_origin){ "", -1 }, NULL);
		file = NULL;
	}
	return pin;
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
	struct cached_file *pin = wanted ? find(cache, wanted) : NULL;
	AUTO_CLOSE int fd =
		pin && (pin->fd < 0 || cache->unparsed) ? -1 : locate_in_proc(tid, "root", -1);
	AUTO_CLOSE int tmp_fd = -1;
	struct ft_file_id id;

	if (fd < 0 || tracer_identify(cache->tracer, fd, true, &id) ||
	    (wanted && !same_file(&id, wanted)))
		return pin;
	tmp_fd = file_locate_in_root(fd, "/tmp");
	if (!pin)
		return insert(cache, &id, take_fd(&fd), take_fd(&tmp_fd), FT_PINNED_OTHER_ROOT);
	/* In place, since another thread may be using the number. */
	if (tmp_fd >= 0 && pin->tmp_fd >= 0)
		dup3(tmp_fd, pin->tmp_fd, O_CLOEXEC);
	return pin;
}

static struct cached_file *pin_by_path(struct file_cache *cache, const struct ft_mapped *record,
				       const char *path)
{
	struct cached_file *root = find(cache, &record->root);
	struct cached_file *pin =
		pin_if(cache, file_locate_in_root(root ? root->fd : -1, path), &record->id);

	file_cache_release(cache, root);
	return pin;
}

static struct cached_file *pin_by_search(struct file_cache *cache, const struct ft_mapped *record)
{
	pid_t tid = process_live_thread((pid_t)record->header.pid);
	AUTO_VEC file_mapping_vec mappings = {};
	AUTO_ARENA arena = {};
	struct cached_file *pin = NULL;

	process_read_mappings(tid, &arena, &mappings);
	vec_for_each(mapping, &mappings)
		if (!pin && mapping->executable)
			pin = pin_if(cache, process_locate_mapping(tid, mapping), &record->id);
	return pin;
}

struct cached_file *file_cache_acquire_mapped(struct file_cache *cache,
					      const struct ft_mapped *record, const char *path)
{
	struct file_mapping range = { .start = record->start, .end = record->end };
	struct cached_file *pin = find(cache, &record->id);
	pid_t tid = (pid_t)record->header.tid;

	if (!cache->tracer)
		return pin;
	if (!pin && record->fd != FT_FD_NONE)
		pin = pin_if(
			cache,
			locate_in_proc(tid, record->fd == FT_FD_EXE ? "exe" : "fd", record->fd),
			&record->id);
	if (!pin && record->start)
		pin = pin_if(cache, process_locate_mapping(tid, &range), &record->id);
	if (!pin && path)
		pin = pin_by_path(cache, record, path) ?: pin_by_search(cache, record);
	return pin;
}

void file_cache_acquire_process(struct file_cache *cache, pid_t pid, struct arena *arena,
				cached_mapping_vec *pinned)
{
	AUTO_VEC file_mapping_vec mappings = {};
	pid_t tid = process_live_thread(pid);

	process_read_mappings(tid, arena, &mappings);
	vec_for_each(mapping, &mappings) {
		struct cached_file *pin;

		if (!mapping->executable)
			continue;
		pin = pin_if(cache, process_locate_mapping_or_path(tid, mapping), NULL);
		if (pin)
			vec_push(pinned, { pin, mapping->path, mapping->start, mapping->end,
					   mapping->offset });
	}
}

/* Takes out of the table the cache that have been idle for long. */
static void collect_idle(struct file_cache *cache, uint64_t now, struct map *idle)
{
	HOLD(&cache->lock);

	map_for_each(entry, &cache->by_id) {
		struct cached_file *pin = entry->value;

		pin->idle_since = pin->references ? 0 : pin->idle_since ?: now;
		if (!pin->idle_since || now - pin->idle_since < IDLE_NS)
			continue;
		if (cache->tracer)
			tracer_set_pinned(cache->tracer, &pin->id, FT_UNPINNED);
		map_put(idle, KEY(pin->id), pin);
		map_remove(&cache->by_id, KEY(pin->id));
	}
}

void file_cache_sweep(struct file_cache *cache)
{
	AUTO_MAP idle = {};

	/* The last close of a deleted file can take long, so not under the lock. */
	collect_idle(cache, monotonic_ns(), &idle);
	map_for_each(entry, &idle)
		free_pin(entry->value);
}

/* Only its size and mtime are of use, which fstat() too can tell. */
static int present_version(struct file_cache *cache, const struct cached_file *pin,
			   struct ft_file_id *now)
{
	struct stat status;

	*now = pin->id;
	if (cache->tracer)
		return tracer_identify(cache->tracer, pin->fd, false, now);
	if (fstat(pin->fd, &status))
		return -errno;
	now->size = status.st_size;
	now->mtime = timespec_ns(status.st_mtim);
	return 0;
}

static bool is_unchanged(struct file_cache *cache, const struct cached_file *pin)
{
	struct ft_file_id now;

	return !present_version(cache, pin, &now) && same_version(&now, &pin->id);
}

static void keep_head(struct file_cache *cache, struct cached_file *pin)
{
	/* With the buffer's NUL, that makes a round size. */
	ssize_t size = pread(pin->fd, strbuf_reserve(&pin->head, FILE_HEAD_SIZE - 1),
			     FILE_HEAD_SIZE - 1, 0);

	if (size > 0 && is_unchanged(cache, pin))
		pin->head.size = size;
}

void file_cache_examine(struct file_cache *cache, struct cached_file *pin)
{
	AUTO_ELF_FILE file = NULL;
	struct error ignored;
	int result;

	if (pin->examined)
		return;
	pin->examined = true;
	if (cache->unparsed)
		return keep_head(cache, pin);
	result = elf_file_open(pin->fd, "", &file, &ignored);
	if (!is_unchanged(cache, pin))
		return;
	pin->not_elf = result == -ENOEXEC;
	if (file)
		memcpy(pin->build_id, file->build_id, sizeof(pin->build_id));
}

int file_cache_module(struct file_cache *cache, struct cached_file *pin, const char *path,
		      const struct cached_file *root, struct module **module, struct error *error)
{
	AUTO_ELF_FILE file = NULL;
	struct ft_file_id now;
	int result = present_version(cache, pin, &now);

	*module = pin->fd < 0 ? pin->module : NULL;
	if (*module)
		return 0;
	if (result)
		return error_set_errno(error, -result, "cannot read %s", path);
	file_cache_examine(cache, pin);
	if (!pin->module || !same_version(&now, &pin->module_id)) {
		module_destroy(pin->module);
		pin->module = NULL;
		result = elf_file_open(pin->fd, path, &file, error);
		if (!same_version(&now, &pin->id) &&
		    (result || now.size < pin->id.size || !pin->build_id[0] ||
		     !streq(file->build_id, pin->build_id)))
			return error_set(error, ESTALE, "%s has changed since it was loaded", path);
		if (result)
			return result;
		pin->module = module_create(
			file, (struct file_origin){ path, root ? root->fd : -1 }, cache->search);
		pin->module_id = now;
		file = NULL;
	}
	*module = pin->module;
	return 0;
}
