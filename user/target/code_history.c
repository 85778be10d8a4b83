#include "target/code_history.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/snapshot.h"
#include "proc/process.h"
#include "target/decode.h"

#define FOREVER UINT64_MAX
#define READING_INTERVAL_NS NS_PER_SECOND
#define BUSY_SLEEP_US 20

static void release_mapping(struct code_history *history, struct code_mapping *mapping)
{
	file_cache_release(history->cache, mapping->pin);
	free(mapping->path);
}

/* Frees an image and all that came before it. */
static void free_images(struct code_history *history, struct image *image)
{
	for (struct image *earlier; image; image = earlier) {
		earlier = image->earlier;
		history->on_forget(history->context, image);
		vec_for_each(mapping, &image->mappings)
			release_mapping(history, mapping);
		vec_free(&image->mappings);
		file_cache_release(history->cache, image->root);
		free(image);
	}
}

void code_history_deinit(struct code_history *history)
{
	map_for_each(entry, &history->by_pid)
		free_images(history, entry->value);
	map_deinit(&history->by_pid);
}

static struct image *begin_image(struct code_history *history, pid_t pid, uint64_t time)
{
	struct image *image = must_calloc(1, sizeof(*image));

	*image = (struct image){ pid, time, FOREVER, map_get(&history->by_pid, KEY(pid)) };
	image->changes = 1;
	if (image->earlier)
		image->earlier->until = MIN(image->earlier->until, time);
	map_put(&history->by_pid, KEY(pid), image);
	return image;
}

/* Adds a copy of the part of a mapping between two addresses, if there is any. */
static void add_part(struct code_history *history, struct image *image, struct code_mapping part,
		     uint64_t start, uint64_t end, uint64_t time)
{
	if (start >= end)
		return;
	vec_push(&image->mappings, { time, FOREVER, start, end, part.offset + (start - part.start),
				     part.kind, file_cache_retain(history->cache, part.pin),
				     part.path ? must_strdup(part.path) : NULL });
	image->changes++;
}

static bool covers(const struct code_mapping *old, const struct code_mapping *new)
{
	return old->start <= new->start && old->end >= new->end && old->kind == new->kind &&
	       old->pin == new->pin &&
	       (!new->path || old->start - old->offset == new->start - new->offset);
}

/* We do not hear of munmap(). Code that is gone runs no more, and ends when it is replaced. */
static void add_mapping(struct code_history *history, struct image *image,
			const struct code_mapping *new, uint64_t time)
{
	for (size_t i = 0, count = image->mappings.count; i < count; i++) {
		struct code_mapping old = image->mappings.items[i];

		if (old.until != FOREVER || old.end <= new->start || old.start >= new->end)
			continue;
		if (covers(&old, new))
			return;
		image->mappings.items[i].until = time;
		add_part(history, image, old, old.start, new->start, MAX(time, old.from));
		add_part(history, image, old, new->end, old.end, MAX(time, old.from));
	}
	if (new->pin)
		file_cache_examine(history->cache, new->pin);
	add_part(history, image, *new, new->start, new->end, time);
}

static void add_listed(struct code_history *history, struct image *image, pid_t tid,
		       const file_mapping_vec *listed, uint64_t time)
{
	if (!image->root)
		image->root = file_cache_acquire_root(history->cache, tid, NULL);
	vec_for_each(found, listed) {
		struct code_mapping new = { .start = found->start, .end = found->end };

		new.kind = streq(found->path, VDSO_NAME) ? FT_CODE_VDSO : FT_CODE_ANONYMOUS;
		if (found->inode) {
			new.kind = FT_CODE_FILE;
			new.offset = found->offset;
			new.path = (char *)found->path;
			new.pin = file_cache_acquire_located(
				history->cache, process_locate_mapping_or_path(tid, found));
		}
		add_mapping(history, image, &new, time);
		file_cache_release(history->cache, new.pin);
	}
}

static struct image *begin_from_proc(struct code_history *history, pid_t pid, uint64_t time)
{
	struct image *image = begin_image(history, pid, time);
	AUTO_VEC file_mapping_vec listed = {};
	pid_t tid = process_live_thread(pid);
	AUTO_ARENA arena = {};

	if (tid && !process_read_code(tid, &arena, &listed))
		add_listed(history, image, tid, &listed, 0);
	else
		image->until = tracer_now(history->tracer);
	return image;
}

void code_history_add_process(struct code_history *history, pid_t pid)
{
	begin_from_proc(history, pid, 0);
}

static struct image *find_image(const struct code_history *history, pid_t pid, uint64_t time)
{
	struct image *image = map_get(&history->by_pid, KEY(pid));

	while (image && image->earlier && image->since > time)
		image = image->earlier;
	return image;
}

static void on_fork(struct code_history *history, const struct ft_fork *fork)
{
	uint64_t time = fork->header.time;
	const struct image *parent =
		fork->parent_watched ? find_image(history, (pid_t)fork->parent, time) : NULL;
	struct image *child;

	if (!parent) {
		begin_from_proc(history, (pid_t)fork->header.pid, time);
		return;
	}
	child = begin_image(history, (pid_t)fork->header.pid, time);
	child->root = file_cache_retain(history->cache, parent->root);
	child->doubted = parent->doubted;
	vec_for_each(mapping, &parent->mappings)
		if (mapping->until == FOREVER)
			add_part(history, child, *mapping, mapping->start, mapping->end, 0);
}

static void on_code(struct code_history *history, struct image *image, const struct record *record)
{
	const struct ft_mapped *mapped = RECORD_AS(record, struct ft_mapped);
	struct code_mapping new;
	AUTO_ARENA arena = {};

	if (!mapped)
		return;
	new = (struct code_mapping){ .start = mapped->start, .end = mapped->end };
	new.kind = mapped->header.type;
	if (!image->root)
		image->root = file_cache_acquire_root(history->cache, (pid_t)mapped->header.tid,
						      &mapped->root);
	if (new.kind == FT_CODE_FILE) {
		new.offset = mapped->offset;
		new.path = (char *)record_path(record, mapped->path, mapped->path_size, &arena);
		new.pin = file_cache_acquire_mapped(history->cache, mapped, new.path);
	}
	add_mapping(history, image, &new, mapped->header.time);
	file_cache_release(history->cache, new.pin);
}

static void on_record(struct code_history *history, const struct record *record)
{
	const struct ft_header *header = record->header;
	pid_t pid = (pid_t)header->pid;
	struct image *image = map_get(&history->by_pid, KEY(pid));

	switch (header->type) {
	case FT_FORK:
		if (RECORD_AS(record, struct ft_fork))
			on_fork(history, (const void *)header);
		break;
	case FT_ENTER:
		begin_from_proc(history, pid, header->time);
		break;
	case FT_CODE_RESET:
		begin_image(history, pid, header->time);
		break;
	case FT_CODE_FILE:
	case FT_CODE_ANONYMOUS:
	case FT_CODE_VDSO:
		on_code(history, image ?: begin_from_proc(history, pid, 0), record);
		break;
	case FT_CODE_UNLISTED:
		if (image)
			image->doubted = true;
		break;
	case FT_EXIT:
	case FT_LEAVE:
		if (image)
			image->until = MIN(image->until, header->time);
		break;
	default:
		break;
	}
}

/* Any process may be the one whose record it was. */
static void notice_losses(struct code_history *history)
{
	uint64_t lost =
		tracer_lost(history->tracer, FT_STREAM_LIFECYCLE) + code_hooks_lost(history->hooks);

	if (lost == history->lost)
		return;
	history->lost = lost;
	map_for_each(entry, &history->by_pid) {
		struct image *image = entry->value;

		image->doubted = true;
		if (image->until == FOREVER && process_has_ended(image->pid, 0))
			image->until = tracer_now(history->tracer);
	}
}

void code_history_follow(struct code_history *history)
{
	struct ring *ring = tracer_ring(history->tracer, FT_STREAM_LIFECYCLE);
	uint64_t now = tracer_now(history->tracer);
	enum ring_state state;
	struct record record;

	while ((state = ring_peek(ring, &record)) != RING_EMPTY) {
		if (state == RING_BUSY) {
			usleep(BUSY_SLEEP_US);
			continue;
		}
		/* Else a target that forks without pause could keep us here. */
		if (record.header->time > now)
			break;
		on_record(history, &record);
		ring_pop(ring);
	}
	notice_losses(history);
}

struct image *code_history_image(struct code_history *history, pid_t pid, uint64_t time)
{
	struct image *image;

	code_history_follow(history);
	image = find_image(history, pid, time) ?: begin_from_proc(history, pid, 0);
	if (image->doubted)
		code_history_check(history, image, time);
	return image;
}

bool code_history_check(struct code_history *history, struct image *image, uint64_t time)
{
	uint64_t changes = image->changes, now = tracer_now(history->tracer);
	AUTO_VEC file_mapping_vec listed = {};
	AUTO_ARENA arena = {};
	pid_t tid;

	if (image->until != FOREVER || now < image->next_reading)
		return false;
	image->next_reading = now + READING_INTERVAL_NS;
	image->doubted = false;
	tid = process_live_thread(image->pid);
	if (!tid || process_read_code(tid, &arena, &listed))
		return false;
	/* What we read is this image's only if no exec came first. */
	code_history_follow(history);
	if (image->until == FOREVER)
		add_listed(history, image, tid, &listed, time);
	return image->changes != changes;
}

static void forget_mappings(struct code_history *history, struct image *image, uint64_t before)
{
	size_t kept = 0;

	vec_for_each(mapping, &image->mappings) {
		if (mapping->until < before)
			release_mapping(history, mapping);
		else
			image->mappings.items[kept++] = *mapping;
	}
	image->changes += kept != image->mappings.count;
	image->mappings.count = kept;
}

void code_history_forget(struct code_history *history, uint64_t before)
{
	map_for_each(entry, &history->by_pid) {
		struct image **link = (struct image **)&entry->value;

		for (; *link && (*link)->until >= before; link = &(*link)->earlier)
			forget_mappings(history, *link, before);
		free_images(history, *link);
		*link = NULL;
		if (!entry->value)
			map_remove(&history->by_pid, entry->key, entry->key_size);
	}
}
