#include "watch/pin_place.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/map.h"
#include "kernel/pinned.h"
#include "proc/process.h"
#include "store/schema.h"

#define LOG_NAME "settled"
#define LOG_MAGIC 0x31676f6c746c6166ULL
#define LIST_FILE "%s/" STORE_FILE "-pins"
#define MAX_LIST_SIZE (64 << 10)

int pin_place_explain(const struct pin_place *place, int result, struct error *error)
{
	error_set_errno(error, -result, "[watch] pin: cannot keep the hooks in %s",
			place->folder.path);
	if (result == -EEXIST)
		error_hint(error, "something else there is named faulttrace-*; name a new folder");
	return result;
}

/* Without the old log, the store still knows the ids of all but a long loop's crashes. */
static int open_log(struct pin_place *place)
{
	const uint64_t magic = LOG_MAGIC;
	int result = pinned_memory_open(&place->memory, &place->folder, LOG_NAME);

	if (!result && place->memory.size == sizeof(*place->log) &&
	    !memcmp(place->memory.bytes, KEY(magic)))
		return 0;
	if (result == -EMFILE || result == -ENOMEM)
		return result;
	pinned_memory_close(&place->memory);
	pin_folder_remove(&place->folder, LOG_NAME);
	return pinned_memory_create(&place->memory, &place->folder, LOG_NAME, sizeof(*place->log),
				    KEY(magic));
}

int pin_place_open(const char *path, struct pin_place **opened, struct error *error)
{
	struct pin_place *place = must_calloc(1, sizeof(*place));
	int result = pin_folder_open(&place->folder, path, error);

	if (!result && (result = open_log(place)))
		pin_place_explain(place, result, error);
	if (result) {
		pin_place_close(place);
		return result;
	}
	place->log = place->memory.bytes;
	pinned_list(&place->folder, &place->found);
	place->last_number = place->found.count ? *vec_last(&place->found) : 0;
	*opened = place;
	return 0;
}

void pin_place_close(struct pin_place *place)
{
	AUTO_VEC int_vec numbers = {};

	pinned_list(&place->folder, &numbers);
	if (!numbers.count)
		pin_folder_remove(&place->folder, LOG_NAME);
	pinned_memory_close(&place->memory);
	pin_folder_close(&place->folder);
	vec_free(&place->found);
	free(place);
}

void pin_place_log(struct pin_place *place, uint64_t key)
{
	place->log->keys[place->log->count % SETTLED_KEYS] = key;
	__atomic_add_fetch(&place->log->count, 1, __ATOMIC_RELEASE);
}

bool pin_place_has_logged(const struct pin_place *place, uint64_t key)
{
	for (size_t i = 0, count = MIN(place->log->count, SETTLED_KEYS); i < count; i++)
		if (place->log->keys[i] == key)
			return true;
	return false;
}

/* Each path ends in a NUL. */
void pin_places_remember(const pin_place_vec *places, const char *store_path)
{
	AUTO_FREE char *path = must_printf(LIST_FILE, store_path);
	AUTO_STRBUF before = {};
	AUTO_STRBUF list = {};
	AUTO_CLOSE int fd = -1;

	vec_for_each(place, places)
		strbuf_put(&list, (*place)->folder.path, strlen((*place)->folder.path) + 1);
	if (!list.size) {
		unlink(path);
		return;
	}
	/* A full disk might not give the room back. */
	if (!file_read(&before, MAX_LIST_SIZE, "%s", path) && before.size == list.size &&
	    !memcmp(before.data, list.data, list.size))
		return;
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
	file_write_all(fd, list.data, list.size);
}

void pin_places_recall(const char *store_path, struct arena *arena, string_vec *paths)
{
	AUTO_STRBUF list = {};

	if (!file_read(&list, MAX_LIST_SIZE, LIST_FILE, store_path))
		argv_split(list.data, list.size, arena, paths);
}
