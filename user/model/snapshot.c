#include "model/snapshot.h"

#include <stdio.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include "base/text.h"

#define ID_BYTES 8

void snapshot_identify(struct snapshot *snapshot)
{
	uint8_t random[ID_BYTES] = {};
	AUTO_STRBUF id = {};
	struct utsname host;

	if (getrandom(random, sizeof(random), GRND_INSECURE) != sizeof(random))
		memcpy(random, &snapshot->time, sizeof(random));
	strbuf_put_hex(&id, random, sizeof(random));
	snapshot->id = arena_copy(&snapshot->arena, id.data, id.size);
	snapshot->host = uname(&host) ? NULL : arena_strdup(&snapshot->arena, host.nodename);
}

void snapshot_deinit(struct snapshot *snapshot)
{
	vec_for_each(thread, &snapshot->threads)
		vec_free(&thread->handled);
	vec_for_each(history, &snapshot->histories)
		vec_free(&history->events);
	vec_free(&snapshot->argv);
	vec_free(&snapshot->threads);
	vec_free(&snapshot->mappings);
	vec_free(&snapshot->files);
	vec_free(&snapshot->former_modules);
	vec_free(&snapshot->unmappings);
	vec_free(&snapshot->semaphores);
	vec_free(&snapshot->histories);
	vec_free(&snapshot->events);
	vec_free(&snapshot->calls.marks);
	memory_deinit(&snapshot->calls.memory);
	memory_deinit(&snapshot->calls.dontdump_stack);
	vec_free(&snapshot->oom.trigger_code);
	memory_deinit(&snapshot->oom.trigger_memory);
	memory_deinit(&snapshot->memory);
	memory_deinit(&snapshot->dontdump_stacks);
	arena_deinit(&snapshot->arena);
}

const struct mapping *snapshot_mapping_at(const struct snapshot *snapshot, uint64_t address)
{
	size_t rank = vec_rank(&snapshot->mappings, start, address);
	const struct mapping *mapping = rank ? &snapshot->mappings.items[rank - 1] : NULL;

	return mapping && address < mapping->end ? mapping : NULL;
}

const struct mapping *snapshot_mapping_below(const struct snapshot *snapshot, uint64_t address)
{
	size_t rank = vec_rank(&snapshot->mappings, end, address);

	return rank ? &snapshot->mappings.items[rank - 1] : NULL;
}

const struct mapping *snapshot_mapping_above(const struct snapshot *snapshot, uint64_t address)
{
	size_t rank = vec_rank(&snapshot->mappings, start, address);

	return rank < snapshot->mappings.count ? &snapshot->mappings.items[rank] : NULL;
}

uint32_t snapshot_file_flags(const struct snapshot *snapshot, const struct snapshot_file *file)
{
	uint32_t flags = 0;

	vec_for_each(mapping, &snapshot->mappings)
		if (snapshot_file_of(snapshot, mapping) == file)
			flags |= mapping->flags;
	return flags;
}

bool is_loader_name(const char *name)
{
	return matches_any(name, "ld-*.so* ld.so* libc.so");
}

/* The loader maps the program as it does a library, so only the name sets it apart. */
void snapshot_look_past_loader(struct snapshot *snapshot)
{
	const struct snapshot_file *program = NULL;

	if (!snapshot->exe || !is_loader_name(base_name(snapshot->exe)))
		return;
	vec_for_each(mapping, &snapshot->mappings) {
		const struct snapshot_file *file = snapshot_file_of(snapshot, mapping);

		if (!file || !(mapping->flags & FT_MAP_EXEC) || (mapping->flags & FT_MAP_SHARED) ||
		    matches_any(base_name(file->path), "*.so *.so.[0-9]* *.node memfd:* \\[*"))
			continue;
		if (program && program != file)
			return;
		program = file;
	}
	if (!program)
		return;
	snapshot->exe = program->path;
	snapshot->exe_file = program - snapshot->files.items + 1;
	if (starts_with(snapshot->comm, "ld-") || is_loader_name(snapshot->comm))
		snprintf(snapshot->comm, sizeof(snapshot->comm), "%s", base_name(program->path));
}
