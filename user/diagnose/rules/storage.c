/* A good address in a mapped file, for which the kernel could find no page: SIGBUS. */
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/rules/rules.h"

#define JUST_CHANGED_NS (2 * NS_PER_SECOND)
#define COPY_ON_WRITE "btrfs zfs bcachefs f2fs"

/* The file that had no page to give, or NULL. */
static const struct snapshot_file *refusing_file(const struct scene *s)
{
	return s->fault->signal == SIGBUS && s->fault->code == BUS_ADRERR
		       ? snapshot_file_of(s->snapshot, s->mapping)
		       : NULL;
}

static uint64_t file_offset(const struct scene *s)
{
	return s->address - s->mapping->start + s->mapping->offset;
}

bool is_past_end(const struct scene *s, const struct snapshot_file *file)
{
	return file && file == refusing_file(s) && file_offset(s) >= file->id.size;
}

static void cite_offset(struct scene *s, const struct snapshot_file *file)
{
	cite(s, "%s is at offset %" PRIu64 " of %s, which has %s%" PRIu64 " bytes",
	     phrase_bad_access(s), file_offset(s), file->path, is_past_end(s, file) ? "only " : "",
	     (uint64_t)file->id.size);
}

/* Until the loader has relocated a library, none of its code has run. */
static bool was_being_loaded(const struct scene *s, const struct snapshot_file *file)
{
	return scene_is_in_loader(s) &&
	       !(snapshot_file_flags(s->snapshot, file) &
		 (FT_MAP_RELOCATED | FT_MAP_RELOCATION_LOST)) &&
	       (!file->modified || file->id.size > file->loaded_size);
}

bool explain_short_library(struct scene *s)
{
	const struct snapshot_file *file = refusing_file(s);

	if (!file || !was_being_loaded(s, file) || (!is_past_end(s, file) && !file->modified))
		return false;
	cite_offset(s, file);
	cite(s, "The loader was still setting it up; the file last changed %s the crash",
	     phrase_changed(s, file));
	advise(s, "Reinstall it. Look for a copy or download that was cut short or is still going, "
		  "and a full disk");
	s->report->cause.subject = base_name(file->path);
	return say(s, "%s is incomplete: it was already too short when it was loaded",
		   base_name(file->path));
}

/* Reading changes no time stamp, so somebody else has just changed the file. */
static bool explain_rewritten_file(struct scene *s, const struct snapshot_file *file)
{
	if (s->bad_access != BAD_ACCESS_READ || file->ctime + JUST_CHANGED_NS < s->fault->time ||
	    streq(file->storage.type, "hugetlbfs") || file->storage.free_space == FREE_SPACE_NONE)
		return false;
	cite_offset(s, file);
	cite(s, "It changed %s the crash. An I/O error would look the same",
	     phrase_changed(s, file));
	advise(s,
	       "Replace a mapped file by rename, never by writing over it; else see journalctl -k");
	return say(s, "The mapped file %s was likely truncated and then written again",
		   base_name(file->path));
}

bool explain_truncated_file(struct scene *s)
{
	const struct snapshot_file *file = refusing_file(s);
	const char *mapped = file ? phrase_size(s, s->mapping->end - s->mapping->start) : NULL;

	if (!file)
		return false;
	if (!is_past_end(s, file))
		return explain_rewritten_file(s, file);
	cite_offset(s, file);
	if (file->unlinked && streq(file->path, SHARED_MEMORY_NAME)) {
		advise(s,
		       "mremap() cannot add pages to shared anonymous memory: map a larger one, or "
		       "a memfd");
		return say(s, "Access past the end of shared memory, whose mapping was grown to %s",
			   mapped);
	}
	cite(s, "The file last changed %s the crash; %s of it are mapped", phrase_changed(s, file),
	     mapped);
	if (file->ctime < s->snapshot->start_time) {
		advise(s,
		       "Check its size before mapping it, or extend it first; it may be damaged");
		return say(s,
			   "Access past the end of the mapped file %s, which was too short from "
			   "the start",
			   base_name(file->path));
	}
	advise(s,
	       "Find what truncates the file while it is mapped, or check its size before mapping");
	return say(s,
		   "Access past the end of the mapped file %s: it was truncated, or is too short",
		   base_name(file->path));
}

/* A file gets its blocks when its pages are first written; on tmpfs, when they are first used. */
bool explain_storage_full(struct scene *s)
{
	const struct snapshot_file *file = refusing_file(s);
	const struct storage *storage = file ? &file->storage : NULL;
	bool sparse = file && storage->allocated < file->id.size;

	if (!file || !storage->type || is_past_end(s, file) ||
	    storage->free_space == FREE_SPACE_SOME)
		return false;
	if (streq(storage->type, "hugetlbfs")) {
		cite_offset(s, file);
		advise(s, "Raise vm.nr_hugepages or the cgroup's hugetlb limit, or do without huge "
			  "pages");
		return say(s, "No huge page was free for %s", file->path);
	}
	if (storage->free_space == FREE_SPACE_NONE) {
		cite_offset(s, file);
		cite(s, "Only %s of the file had been given space, on a tmpfs of %s",
		     phrase_size(s, storage->allocated), phrase_size(s, storage->size));
		advise(s,
		       "Free or enlarge that tmpfs%s; posix_fallocate() makes this an error "
		       "instead",
		       starts_with(file->path, "/dev/shm/") ? " (in a container, --shm-size)" : "");
		return say(s, "The file system is full: no room for a page of %s", file->path);
	}
	if (s->bad_access != BAD_ACCESS_WRITE || !(s->mapping->flags & FT_MAP_SHARED) ||
	    (!sparse && !matches_any(storage->type, COPY_ON_WRITE)))
		return false;
	cite_offset(s, file);
	cite(s,
	     "The write needed a new block of %s: the file has %s so far. An I/O error would look "
	     "the same",
	     storage->type, phrase_size(s, storage->allocated));
	advise(s, "Check df and quotas there, then journalctl -k; posix_fallocate() makes this an "
		  "error instead");
	return say(s, "The file system is likely full: no room for a page of %s", file->path);
}

/* Several causes fit, so this names none as the kind. */
bool explain_bus_error(struct scene *s)
{
	const struct snapshot_file *file = refusing_file(s);

	if (s->fault->signal == SIGBUS &&
	    (s->fault->code == BUS_MCEERR_AR || s->fault->code == BUS_MCEERR_AO)) {
		cite(s, "The kernel has marked the page at 0x%" PRIx64 " as damaged",
		     s->fault->address);
		advise(s, "See the machine check in journalctl -k, and have the memory tested");
		return say(s, "Hardware memory error in %s", phrase_place(s));
	}
	if (!file)
		return false;
	cite_offset(s, file);
	cite(s, "An I/O error, a lost network file, a quota, or a truncation that was since undone "
		"would each do this");
	advise(s, "See journalctl -k, check df there, and find what else writes to the file");
	return say(s, "The kernel could not supply a page of %s", file->path);
}
