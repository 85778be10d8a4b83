#include "crash/crash_files.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "elf/layout.h"
#include "elf/vdso.h"
#include "proc/process.h"

void found_files_deinit(struct found_files *found)
{
	vec_for_each(module, &found->owned)
		module_destroy(*module);
	vec_for_each(cached, &found->held)
		file_cache_release(found->cache, *cached);
	vec_free(&found->owned);
	vec_free(&found->held);
	perf_map_deinit(&found->perf_map);
	free(found->files.modules);
}

static struct module *own_module(struct found_files *found, struct elf_file *file, const char *path,
				 struct debug_search *search)
{
	if (!file)
		return NULL;
	vec_push(&found->owned, module_create(file, (struct file_origin){ path, -1 }, search));
	return *vec_last(&found->owned);
}

static struct module *vdso_module(struct found_files *found, const struct snapshot *snapshot,
				  const struct mapping *mapping)
{
	const uint8_t *image;
	size_t size = memory_view(&snapshot->memory, mapping->start, &image);

	vec_push(&found->owned,
		 module_from_bytes(image, MIN(size, mapping->end - mapping->start), VDSO_NAME));
	return *vec_last(&found->owned);
}

/* Our vDSO goes into the snapshot's memory, so that a saved crash has it. */
static void add_vdso(struct capture *capture)
{
	struct snapshot *snapshot = &capture->snapshot;
	struct mapping *mapping = (struct mapping *)snapshot_mapping_at(snapshot, capture->vdso);
	size_t size = 0;
	const void *image = vdso_image(capture->vdso, &size);

	if (!mapping || !image || mapping->file || mapping->start != capture->vdso)
		return;
	mapping->file = capture_file(capture, &(struct ft_file_id){});
	snapshot->files.items[mapping->file - 1].path = VDSO_NAME;
	memory_patch(&snapshot->memory, mapping->start, image, size);
}

struct cached_file *crash_files_acquire(struct file_cache *cache, const struct capture *capture,
					const struct watched *process,
					const struct snapshot_file *file)
{
	struct ft_mapped wanted = { .id = file->id, .root = capture->root, .fd = FT_FD_NONE };

	/* Its latest loading, for choice. */
	for (size_t i = process->files.count; i--;)
		if (same_file(&process->files.items[i].cached->id, &file->id))
			return file_cache_retain(cache, process->files.items[i].cached);
	return file_cache_acquire_mapped(cache, &wanted, file->path);
}

static struct module *cached_module(struct found_files *found, struct capture *capture,
				    const struct watched *process, struct snapshot_file *file)
{
	struct cached_file *cached = crash_files_acquire(found->cache, capture, process, file);
	struct arena *arena = &capture->snapshot.arena;
	struct module *module;
	struct error error;
	int result =
		file_cache_module(found->cache, cached, file->path, process->root, &module, &error);

	file->not_elf = result == -ENOEXEC;
	if (result && !file->not_elf)
		file->problem =
			arena_printf(arena, "%s, so its frames have no names", error.message);
	if (!cached)
		return NULL;
	vec_push(&found->held, cached);
	file->build_id = cached->build_id[0] ? arena_strdup(arena, cached->build_id) : NULL;
	file->loaded_size = cached->id.size;
	file->modified = !file->not_elf && !same_version(&cached->id, &file->id);
	file->contents_differ = file->modified && result == -ESTALE &&
				(cached->build_id[0] || cached->id.size != file->id.size);
	if (module && cached->fd >= 0 && !elf_file_has_sections(module_file(module)))
		file->problem = arena_printf(arena, "%s has no section table, or a damaged one",
					     file->path);
	return module;
}

/* A library that was loaded at a known place, and is no longer there. */
static void add_former_module(struct found_files *found, struct capture *capture,
			      const struct watched *process, const struct cached_mapping *loaded)
{
	struct snapshot *snapshot = &capture->snapshot;
	struct former_module former = { .start = UINT64_MAX };
	struct module *module;
	struct error ignored;

	if (!loaded->start || loaded->anchor.start || !snapshot->mappings.count ||
	    snapshot_mapping_at(snapshot, loaded->start) ||
	    file_cache_module(found->cache, loaded->cached, loaded->path, process->root, &module,
			      &ignored))
		return;
	former.bias = layout_bias(module, loaded->start, loaded->offset, NULL);
	vec_for_each(segment, &module_file(module)->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		former.start = MIN(former.start, former.bias + segment->p_vaddr);
		former.end = MAX(former.end, former.bias + segment->p_vaddr + segment->p_memsz);
	}
	former.file = capture_file(capture, &loaded->cached->id);
	snapshot->files.items[former.file - 1].path = arena_strdup(&snapshot->arena, loaded->path);
	vec_push(&snapshot->former_modules, former);
}

int crash_files_open_perf_map(const struct snapshot *snapshot, const struct cached_file *root)
{
	return perf_map_open(root ? root->tmp_fd : -1, snapshot->ns_pid, snapshot->uid,
			     snapshot->start_time);
}

void found_files_add_perf_map(struct found_files *found, int fd)
{
	perf_map_read(&found->perf_map, fd);
	found->files.perf_map = &found->perf_map;
}

/* One crash's look for its modules. */
struct search {
	struct found_files *found;
	struct capture *capture;
	const struct watched *process;
	bool *tried; /* for each file */
};

/* The module of a file's number, or NULL. */
static struct module *module_of(struct search *search, uint32_t number)
{
	struct snapshot_file *file = &search->capture->snapshot.files.items[number - 1];
	struct module **module = &search->found->files.modules[number - 1];
	const GElf_Phdr *dynamic;

	if (search->tried[number - 1])
		return *module;
	search->tried[number - 1] = true;
	*module = streq(file->path, VDSO_NAME)
			  ? vdso_module(search->found, &search->capture->snapshot,
					snapshot_mapping_at(&search->capture->snapshot,
							    search->capture->vdso))
			  : cached_module(search->found, search->capture, search->process, file);
	if (!*module)
		return NULL;
	dynamic = elf_file_segment(module_file(*module), PT_DYNAMIC);
	file->dynamic = dynamic ? dynamic->p_vaddr : 0;
	file->debug_slot = elf_file_debug_slot(module_file(*module));
	return *module;
}

static bool has_loaded(const struct watched *process, const struct snapshot_file *file)
{
	vec_for_each(loaded, &process->files)
		if (same_file(&loaded->cached->id, &file->id))
			return true;
	return false;
}

/* Gives code that was moved to other memory back to its file. */
static void find_moved_code(struct search *search)
{
	struct snapshot *snapshot = &search->capture->snapshot;
	AUTO_VEC file_mapping_vec all = {};

	vec_for_each(mapping, &snapshot->mappings)
		vec_push(&all, { mapping->start, mapping->end, mapping->offset,
				 .inode = mapping->file, .executable = mapping->flags & FT_MAP_EXEC,
				 .deleted = mapping->flags & FT_MAP_UNLINKED });
	for (size_t i = 0; i < all.count; i++) {
		const struct file_mapping *anchor = mapping_anchor(&all, &all.items[i]);
		struct mapping *code = &snapshot->mappings.items[i];
		struct module *module;
		uint64_t bias;

		if (!anchor ||
		    !has_loaded(search->process, &snapshot->files.items[anchor->inode - 1]))
			continue;
		module = module_of(search, anchor->inode);
		if (!module ||
		    !layout_bias_of_moved(module, code->start, code->end,
					  &(struct layout_anchor){ anchor->start, anchor->offset,
								   anchor->executable },
					  &bias))
			continue;
		code->file = anchor->inode;
		code->bias = bias;
		code->flags |= FT_MAP_MOVED;
		if (!elf_file_offset_of(module_file(module), code->start - bias, &code->offset))
			code->offset = code->start - anchor->start + anchor->offset;
	}
}

/* Gives each mapping of code its bias. Returns whether any of the code is in no module. */
static bool locate_code(struct search *search, mapping_vec *mappings)
{
	const struct mapping *below = NULL;
	bool generated = false;

	vec_for_each(mapping, mappings) {
		struct module *module;

		if (!(mapping->flags & FT_MAP_EXEC))
			continue;
		module = mapping->file ? module_of(search, mapping->file) : NULL;
		generated |= !module;
		if (module && !(mapping->flags & FT_MAP_MOVED))
			mapping->bias = layout_bias(
				module, mapping->start, mapping->offset,
				below && below->file == mapping->file ? &below->bias : NULL);
		below = mapping;
	}
	return generated;
}

void found_files_from_cache(struct found_files *found, struct file_cache *cache,
			    struct capture *capture, const struct watched *process)
{
	struct snapshot *snapshot = &capture->snapshot;
	struct search search = { found, capture, process };
	AUTO_CLOSE int perf_map_fd = -1;

	found->cache = cache;
	add_vdso(capture);
	vec_for_each(loaded, &process->files)
		add_former_module(found, capture, process, loaded);
	found->files.modules = must_calloc(snapshot->files.count, sizeof(struct module *));
	search.tried = must_calloc(snapshot->files.count, sizeof(bool));
	vec_for_each(former, &snapshot->former_modules)
		module_of(&search, former->file);
	find_moved_code(&search);
	if (locate_code(&search, &snapshot->mappings))
		perf_map_fd = crash_files_open_perf_map(snapshot, process->root);
	locate_code(&search, &snapshot->oom.trigger_code);
	found_files_add_perf_map(found, perf_map_fd);
	free(search.tried);
}

/* With no build id, only the same size and mtime under the same name will do. */
static struct elf_file *open_unchanged(const struct snapshot_file *file)
{
	AUTO_CLOSE int fd = file_open_regular(file->path);
	struct elf_file *elf = NULL;
	struct error ignored;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) && !file->modified &&
	    (uint64_t)status.st_size == file->id.size &&
	    timespec_ns(status.st_mtim) == file->id.mtime)
		elf_file_open(fd, file->path, &elf, &ignored);
	return elf;
}

static void recall_generated_names(struct perf_map *map, const struct backtrace *backtrace)
{
	/* The frame was named for its address or, if that is a return address, the byte before. */
	vec_for_each(frame, &backtrace->frames)
		if (frame->function && !frame->build_id)
			vec_push(&map->entries, { frame->address - 1, 2, frame->function });
}

static void add_modules_from_disk(struct found_files *found, struct debug_search *search,
				  const struct snapshot *snapshot, const mapping_vec *mappings,
				  bool *tried)
{
	struct module **modules = found->files.modules;

	vec_for_each(mapping, mappings) {
		const struct snapshot_file *file = snapshot_file_of(snapshot, mapping);

		if (!file || !(mapping->flags & FT_MAP_EXEC) || tried[mapping->file - 1] ||
		    file->contents_differ)
			continue;
		tried[mapping->file - 1] = true;
		if (streq(file->path, VDSO_NAME))
			modules[mapping->file - 1] = vdso_module(found, snapshot, mapping);
		else
			modules[mapping->file - 1] = own_module(
				found,
				file->build_id
					? debug_search_module(search, file->build_id, file->path)
					: open_unchanged(file),
				file->path, search);
	}
}

void found_files_from_disk(struct found_files *found, struct debug_search *search,
			   const struct report *saved)
{
	const struct snapshot *snapshot = saved->snapshot;
	AUTO_FREE bool *tried = must_calloc(snapshot->files.count, sizeof(bool));
	struct module **modules = must_calloc(snapshot->files.count, sizeof(struct module *));

	found->files = (struct crash_files){ modules, &found->perf_map };
	add_modules_from_disk(found, search, snapshot, &snapshot->mappings, tried);
	add_modules_from_disk(found, search, snapshot, &snapshot->oom.trigger_code, tried);
	recall_generated_names(&found->perf_map, &saved->backtrace);
	vec_for_each(thread, &saved->threads)
		recall_generated_names(&found->perf_map, &thread->backtrace);
}
