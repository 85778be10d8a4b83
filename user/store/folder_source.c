/* The files' labels go into a store in memory, so that a folder answers just as a store does. */
#include "store/folder_source.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/map.h"
#include "model/labels.h"
#include "store/crash_file.h"
#include "store/directory.h"
#include "store/rows.h"
#include "store/schema.h"
#include "store/store_source.h"

#define PAGE_SIZE 4096

struct folder_source {
	struct crash_source source;
	struct crash_source *index;
	struct map paths; /* by id */
	struct arena arena;
};

static struct folder_source *downcast(struct crash_source *source)
{
	return (struct folder_source *)source;
}

static int top(struct crash_source *source, const struct crash_filter *filter, size_t limit,
	       struct crash_groups *groups, struct error *error)
{
	struct crash_source *index = downcast(source)->index;

	return index->top(index, filter, limit, groups, error);
}

static int trends(struct crash_source *source, const struct crash_filter *filter,
		  struct crash_groups *groups, struct error *error)
{
	struct crash_source *index = downcast(source)->index;

	return index->trends(index, filter, groups, error);
}

struct listing {
	struct folder_source *folder;
	crash_visitor *visit;
	void *context;
};

static const struct crash_label *copy_labels(const struct crash_meta *meta, struct arena *arena)
{
	struct crash_label *copy = arena_alloc(arena, meta->label_count * sizeof(*copy));

	for (size_t i = 0; i < meta->label_count; i++) {
		copy[i].key = arena_strdup(arena, meta->labels[i].key);
		copy[i].value = arena_strdup(arena, meta->labels[i].value);
	}
	return copy;
}

static int visit_file(void *context, struct stored_crash *row, struct error *error)
{
	const struct listing *listing = context;
	const char *id = row->snapshot.id, *path = map_get(&listing->folder->paths, id, strlen(id));
	CLEANUP(stored_crash_deinit) struct stored_crash whole = {};
	struct crash_meta *meta = &whole.meta;
	struct arena *arena = &whole.snapshot.arena;
	int result = crash_file_load(path, &whole.snapshot, &whole.report, error);

	if (result)
		return result;
	*meta = (struct crash_meta){ .unit = arena_strdup(arena, row->meta.unit),
				     .container = arena_strdup(arena, row->meta.container),
				     .pod = arena_strdup(arena, row->meta.pod),
				     .labels = copy_labels(&row->meta, arena),
				     .label_count = row->meta.label_count,
				     .module = arena_strdup(arena, row->meta.module),
				     .build_id = arena_strdup(arena, row->meta.build_id),
				     .count = 1,
				     .first = whole.snapshot.time,
				     .sample = true };
	whole.report.saved_path = path;
	stored_crash_finish(&whole);
	return listing->visit(listing->context, &whole, error);
}

static int list(struct crash_source *source, const struct crash_filter *filter, int limit,
		crash_visitor *visit, void *context, struct error *error)
{
	struct listing listing = { .folder = downcast(source), .visit = visit, .context = context };
	struct crash_source *index = listing.folder->index;

	return index->list(index, filter, limit, visit_file, &listing, error);
}

static int find_doubts(struct crash_source *source, const struct crash_filter *filter,
		       struct crash_doubts *doubts, struct error *error)
{
	struct crash_source *index = downcast(source)->index;

	return index->doubts(index, filter, doubts, error);
}

static void close_source(struct crash_source *source)
{
	struct folder_source *folder = downcast(source);

	folder->index->close(folder->index);
	map_deinit(&folder->paths);
	arena_deinit(&folder->arena);
	free(folder);
}

/* A copy of a crash counts once. */
static int add_file(struct folder_source *folder, struct db *db, char *path, struct error *error)
{
	CLEANUP(stored_crash_deinit) struct stored_crash crash = {};
	int result = crash_file_load(path, &crash.snapshot, &crash.report, error);
	struct container_names names = {};
	struct store_entry *entry;

	if (result)
		return result;
	entry = store_entry_create(&crash.report, NULL);
	/* Only the daemon asks a container's runtime for its names, so a file has just the ids. */
	labels_trusted_ids(crash.snapshot.cgroup, &crash.snapshot.arena, &names);
	store_entry_set_container(entry, &names);
	if (!map_get(&folder->paths, entry->id, strlen(entry->id))) {
		map_put(&folder->paths, entry->id, strlen(entry->id), path);
		rows_insert(db, entry, NULL);
	}
	store_entry_destroy(entry);
	return 0;
}

static int is_saved_crash(const struct dirent *entry)
{
	return !fnmatch("*.crash", entry->d_name, FNM_PERIOD);
}

static int list_files(const char *directory, struct arena *arena, string_vec *paths)
{
	struct dirent **entries;
	int count = scandir(directory, &entries, is_saved_crash, alphasort);

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		vec_push(paths, arena_printf(arena, "%s/%s", directory, entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return 0;
}

bool folder_has_saved_crashes(const char *directory)
{
	AUTO_VEC string_vec paths = {};
	AUTO_ARENA arena = {};

	return !store_directory_inodes(directory).database &&
	       !list_files(directory, &arena, &paths) && paths.count;
}

static int add_files(struct folder_source *folder, struct db *db, size_t *unreadable,
		     struct error *error)
{
	AUTO_VEC string_vec paths = {};
	int result = list_files(folder->source.name, &folder->arena, &paths);

	if (result) {
		error_set_errno(error, -result, "cannot read the folder %s", folder->source.name);
		error_hint(error, result == -EACCES
					  ? "it holds memory, so only its owner may: chown a copy"
					  : "give the DIR of faulttrace --save DIR");
		return result;
	}
	schema_upgrade(db, 0, PAGE_SIZE);
	db_run(db, "BEGIN", "");
	vec_for_each(path, &paths) {
		if (!add_file(folder, db, (char *)*path, error))
			continue;
		warning_print(error);
		++*unreadable;
	}
	return db_end_transaction(db, error);
}

int folder_source_open(const char *directory, struct crash_source **source, size_t *unreadable,
		       struct error *error)
{
	struct folder_source *folder = must_calloc(1, sizeof(*folder));
	struct db *db;
	int result = db_open(NULL, true, &db, error);

	folder->source = (struct crash_source){
		.name = directory,
		.top = top,
		.trends = trends,
		.list = list,
		.doubts = find_doubts,
		.close = close_source,
	};
	folder->index = store_source_over(db, directory);
	result = result ?: add_files(folder, db, unreadable, error);
	if (result)
		close_source(&folder->source);
	else
		*source = &folder->source;
	return result;
}
