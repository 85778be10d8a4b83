#include "live/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "proc/process.h"
#include "runtime/interpreter.h"

#define MAX_STACK_SIZE (1 << 20) /* of the pages that it has used */
#define MAX_STACK_EXTENT (16 << 20)
#define PAGEMAP_PRESENT_OR_SWAPPED (3ULL << 62)
/* For a stack whose end we do not know, such as a coroutine's or a signal handler's. */
#define UNBOUNDED_STACK_SIZE (64 << 10)
#define MAX_BLOCKS (1 << 20)

struct block {
	uint64_t address, round;
	bool readable, kept;
	uint8_t bytes[FT_BLOCK_SIZE];
};

struct live_file *live_memory_file(const struct live_memory *m,
				   const struct ft_live_mapping *mapping)
{
	return mapping->flags & FT_MAP_FILE ? map_get(&m->files, KEY(mapping->id)) : NULL;
}

static void open_code(struct live_memory *m, struct live_file *file,
		      const struct file_mapping *listed)
{
	AUTO_CLOSE int path_fd = process_locate_mapping_or_path((pid_t)m->process.tid, listed);
	struct plan plan;

	file->tried = true;
	file->fd = path_fd < 0 ? -1 : file_reopen_regular(path_fd);
	file->fd = MAX(file->fd, -1);
	if (file->fd >= 0 && interpreter_plan(file->fd, &plan))
		file->plan = arena_copy(&m->arena, &plan, sizeof(plan));
}

/* Only /proc has the paths. It is read if there is a new file. */
static void learn_files(struct live_memory *m)
{
	AUTO_VEC file_mapping_vec all = {};
	AUTO_ARENA arena = {};

	vec_for_each(mapping, &m->mappings) {
		struct live_file *file = live_memory_file(m, mapping);
		bool code = mapping->flags & FT_MAP_EXEC;
		const struct file_mapping *listed;
		size_t rank;

		if (!(mapping->flags & FT_MAP_FILE) || (file && (file->tried || !code)))
			continue;
		if (!all.count)
			process_read_mappings((pid_t)m->process.tid, &arena, &all);
		if (!file) {
			file = arena_alloc(&m->arena, sizeof(*file));
			*file = (struct live_file){ .path = "?", .fd = -1 };
			map_put(&m->files, KEY(mapping->id), file);
		}
		rank = vec_rank(&all, start, mapping->start);
		listed = rank ? &all.items[rank - 1] : NULL;
		if (!listed || listed->start != mapping->start || listed->end != mapping->end)
			continue;
		file->path = arena_strdup(&m->arena, listed->path);
		if (code)
			open_code(m, file, listed);
	}
}

static void find_interpreters(struct live_memory *m)
{
	const struct plan *last = NULL;

	m->interpreters.count = 0;
	vec_for_each(mapping, &m->mappings) {
		const struct live_file *file = live_memory_file(m, mapping);

		/* A file's code may be mapped in several pieces. */
		if (!(mapping->flags & FT_MAP_EXEC) || !file || !file->plan || file->plan == last)
			continue;
		last = file->plan;
		vec_push(&m->interpreters,
			 { last, mapping->start - mapping->offset - last->code.code_shift });
	}
}

/* The kernel lets go of the mappings while it lists them, so they can change under the list. */
static void drop_overlaps(live_mapping_vec *mappings)
{
	size_t kept = 0;

	vec_for_each(mapping, mappings) {
		if (kept && mapping->start < mappings->items[kept - 1].end)
			mappings->items[kept - 1].dont_dump |= mapping->dont_dump;
		else
			mappings->items[kept++] = *mapping;
	}
	mappings->count = kept;
}

int live_memory_open(struct live_memory *m, struct inspector *inspector,
		     const struct ft_live_process *process)
{
	/* Unlike process_vm_readv(), this does not wait for a page that userfaultfd must supply. */
	AUTO_FREE char *path = must_printf("/proc/%u/mem", process->tid);
	int result;

	close_fd(&m->fd);
	m->process = *process;
	m->round++;
	m->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (m->fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	result = inspector_list_mappings(inspector, (pid_t)process->tid, &m->mappings);
	drop_overlaps(&m->mappings);
	learn_files(m);
	find_interpreters(m);
	return result ?: m->mappings.count ? 0 : -ESRCH;
}

static void drop_blocks(struct live_memory *m)
{
	map_for_each(entry, &m->blocks)
		free(entry->value);
	map_deinit(&m->blocks);
}

void live_memory_close(struct live_memory *m)
{
	close_fd(&m->fd);
	map_for_each(entry, &m->files)
		close_fd(&((struct live_file *)entry->value)->fd);
	drop_blocks(m);
}

void live_memory_deinit(struct live_memory *m)
{
	live_memory_close(m);
	vec_free(&m->mappings);
	vec_free(&m->interpreters);
	map_deinit(&m->files);
	arena_deinit(&m->arena);
}

static const struct ft_live_mapping *mapping_at(const struct live_memory *m, uint64_t address)
{
	size_t rank = vec_rank(&m->mappings, start, address);

	return rank && address < m->mappings.items[rank - 1].end ? &m->mappings.items[rank - 1]
								 : NULL;
}

/* Stops short of what lies from `secret_start` to the end of the environment. */
static size_t read_up_to_secrets(const struct live_memory *m, uint64_t secret_start,
				 uint64_t address, void *buffer, size_t size)
{
	ssize_t got;

	if (address < m->process.environment_end && address + size > secret_start)
		size = address < secret_start ? secret_start - address : 0;
	got = size ? pread(m->fd, buffer, size, (off_t)address) : 0;
	return MAX(got, 0);
}

static size_t read_unless_secret(const struct live_memory *m, uint64_t secret_start,
				 uint64_t address, void *buffer, size_t size)
{
	const struct ft_live_mapping *mapping = mapping_at(m, address);

	if (!mapping || mapping->dont_dump || !(mapping->flags & FT_MAP_READ))
		return 0;
	return read_up_to_secrets(m, secret_start, address, buffer,
				  MIN(size, mapping->end - address));
}

size_t live_memory_read(const struct live_memory *m, uint64_t address, void *buffer, size_t size)
{
	return read_unless_secret(m, m->process.arguments_start, address, buffer, size);
}

const char *live_memory_text(const struct live_memory *m, uint64_t address, struct arena *arena)
{
	char text[PATH_MAX];
	size_t size = read_unless_secret(m, m->process.arguments_end, address, text, sizeof(text));

	return memchr(text, 0, size) ? arena_strdup(arena, text) : NULL;
}

/* madvise() and mlock() can split a stack into several mappings. */
static uint64_t stack_end(const struct live_memory *m, const struct ft_live_mapping *first,
			  const struct ft_regs *regs)
{
	uint64_t sp = regs->slot[FT_SP];
	/* The main thread's stack ends at the arguments, and another's at its control block. */
	uint64_t size = MIN(m->process.arguments_start - sp, regs->slot[FT_TLS] - sp);
	const struct ft_live_mapping *last = first;

	while (size > last->end - sp && last != vec_last(&m->mappings) &&
	       last[1].start == last->end && last[1].flags == last->flags)
		last++;
	if (size > last->end - sp)
		return MIN(sp + UNBOUNDED_STACK_SIZE, first->end);
	return sp + MIN(size, MAX_STACK_EXTENT);
}

/* The kernel's entries for some pages, which say whether each has been used; or NULL. */
static uint64_t *read_pagemap(const struct live_memory *m, uint64_t first, size_t count)
{
	AUTO_FREE char *path = must_printf("/proc/%u/pagemap", m->process.tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t *entries = must_calloc(count, sizeof(*entries));
	ssize_t size = (ssize_t)(count * sizeof(*entries));

	if (pread(fd, entries, size, (off_t)(first * sizeof(*entries))) == size)
		return entries;
	free(entries);
	return NULL;
}

/* A large frame, such as the one with a Ruby thread's VM stack, has pages that were never used. */
void live_memory_copy_stack(const struct live_memory *m, const struct ft_regs *regs,
			    struct memory *copy, struct memory *dont_dump)
{
	const struct ft_live_mapping *mapping = mapping_at(m, regs->slot[FT_SP]);
	uint64_t page = (uint64_t)getpagesize(), start, end, budget = MAX_STACK_SIZE;
	AUTO_FREE uint64_t *entries = NULL;
	AUTO_FREE void *bytes = NULL;

	if (!mapping || !(mapping->flags & FT_MAP_WRITE))
		return;
	start = MAX(regs->slot[FT_SP] - FT_RED_ZONE, mapping->start);
	end = stack_end(m, mapping, regs);
	if (end - start > UNBOUNDED_STACK_SIZE + FT_RED_ZONE)
		entries = read_pagemap(m, start / page, (end - 1) / page - start / page + 1);
	bytes = must_realloc(NULL, page, 1);
	for (uint64_t at = start, size; at < end && budget >= page; at += size) {
		size = MIN(page - at % page, end - at);
		mapping += at == mapping->end;
		if (entries && !(entries[at / page - start / page] & PAGEMAP_PRESENT_OR_SWAPPED))
			continue;
		budget -= size;
		memory_add(mapping->dont_dump ? dont_dump : copy, at, bytes,
			   read_up_to_secrets(m, m->process.arguments_start, at, bytes, size));
	}
}

static struct block *block_at(struct live_memory *m, uint64_t address)
{
	struct block *block = map_get(&m->blocks, KEY(address));

	if (!block && m->blocks.count < MAX_BLOCKS) {
		block = must_calloc(1, sizeof(*block));
		block->address = address;
		map_put(&m->blocks, KEY(address), block);
	}
	if (block && block->round != m->round) {
		block->round = m->round;
		block->readable =
			live_memory_read(m, address, block->bytes, FT_BLOCK_SIZE) == FT_BLOCK_SIZE;
	}
	return block;
}

static bool read_blocks(struct live_memory *m, uint64_t address, void *buffer, size_t size,
			bool keep)
{
	bool whole = true;

	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % FT_BLOCK_SIZE;
		struct block *block = block_at(m, address + done - offset);

		part = MIN(size - done, FT_BLOCK_SIZE - offset);
		whole &= block && block->readable;
		if (block)
			block->kept |= keep;
		if (whole && buffer)
			memcpy((uint8_t *)buffer + done, block->bytes + offset, part);
	}
	return whole;
}

bool live_memory_keep(struct live_memory *m, uint64_t address, void *buffer, size_t size)
{
	return read_blocks(m, address, buffer, size, true);
}

bool live_memory_peek(struct live_memory *m, uint64_t address, void *buffer, size_t size)
{
	return read_blocks(m, address, buffer, size, false);
}

void live_memory_keep_word(struct live_memory *m, uint64_t address, uint64_t word)
{
	struct block *block = block_at(m, address);

	if (!block)
		return;
	memcpy(block->bytes, &word, sizeof(word));
	block->readable = block->kept = true;
}

void live_memory_take_blocks(struct live_memory *m, struct memory *copy)
{
	map_for_each(entry, &m->blocks) {
		const struct block *block = entry->value;

		if (block->readable && block->kept)
			memory_add(copy, block->address, block->bytes, FT_BLOCK_SIZE);
	}
	drop_blocks(m);
}
