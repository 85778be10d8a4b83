/* A loaded library that was written over. */
#include "base/text.h"
#include "diagnose/rules/rules.h"

static const struct snapshot_file *file_at(const struct scene *s, uint64_t address)
{
	return snapshot_file_of(s->snapshot, snapshot_mapping_at(s->snapshot, address));
}

/* By ctime too: cp -p keeps the mtime, and the change may be from before we began to watch. */
static bool is_changed_library(const struct scene *s, const struct snapshot_file *file)
{
	return (file->modified || file->ctime > s->snapshot->start_time) && !file->not_elf &&
	       (snapshot_file_flags(s->snapshot, file) & FT_MAP_EXEC);
}

static bool is_in_stack(const struct scene *s, const struct snapshot_file *file)
{
	vec_for_each(frame, &s->stack->frames)
		if (file_at(s, frame_lookup_pc(frame)) == file)
			return true;
	return false;
}

/*
 * Truncating a file also throws away the private pages that the loader relocated. Its pointers
 * then hold what the file holds: small offsets, or zero in a stub's slot.
 */
static bool used_unrelocated_address(const struct scene *s, const struct snapshot_file *file)
{
	const struct stack_frame *caller = s->stack->frames.items + 1;
	struct instruction call;

	if (!s->bad_access || s->mapping || s->pointer >= MAX(file->loaded_size, file->id.size))
		return false;
	if (s->pointer >= s->snapshot->page_size)
		return true;
	return s->bad_access == BAD_ACCESS_JUMP && s->stack->frames.count > 1 &&
	       space_call_before(s->space, frame_pc(caller), &call) &&
	       file_at(s, call.target) == file && space_is_stub(s->space, call.target);
}

static bool loader_jumped(const struct scene *s)
{
	const struct snapshot_file *caller =
		s->bad_access == BAD_ACCESS_JUMP && s->stack->frames.count > 1
			? file_at(s, frame_lookup_pc(&s->stack->frames.items[1]))
			: NULL;

	return caller && is_loader_name(base_name(caller->path));
}

/* The loader finds a library's symbols and destructors through addresses in the same pages. */
static bool faulted_in_loader(const struct scene *s, const struct snapshot_file *file)
{
	return (scene_is_in_loader(s) || loader_jumped(s)) && s->bad_access && !s->mapping &&
	       s->pointer && s->pointer < file->loaded_size;
}

/* Time stamps alone prove nothing: touch, chmod and rename change them too. */
static bool overwriting_explains(const struct scene *s, const struct snapshot_file *file)
{
	bool involved = is_in_stack(s, file) || snapshot_file_of(s->snapshot, s->mapping) == file;
	bool unrelocated = used_unrelocated_address(s, file) || faulted_in_loader(s, file);
	uint32_t flags = snapshot_file_flags(s->snapshot, file);

	if (involved && (file->contents_differ || is_past_end(s, file)))
		return true;
	if (flags & FT_MAP_RELOCATED)
		return false;
	/* A page that is swapped out looks lost too, so it takes one more sign. */
	if (flags & FT_MAP_RELOCATION_LOST)
		return unrelocated || (involved && file->modified);
	return involved && unrelocated && file->modified;
}

bool explain_overwritten_library(struct scene *s)
{
	vec_for_each(file, &s->snapshot->files) {
		if (!fault_is_synchronous(s->fault) || !is_changed_library(s, file) ||
		    !overwriting_explains(s, file))
			continue;
		if (is_past_end(s, file))
			cite(s, "%s, which is now past the end of the file", phrase_bad_access(s));
		else if (used_unrelocated_address(s, file) || faulted_in_loader(s, file))
			cite(s,
			     "%s, an unrelocated address: overwriting discards what the loader set "
			     "up",
			     phrase_bad_access(s));
		else if (!file->contents_differ)
			cite(s,
			     "It is in the stack, and has lost the pages that the loader set up");
		else
			cite(s, "The process was running the new file's bytes at the old file's "
				"addresses");
		if (file->modified)
			cite(s, "%s kept its inode, and now has %s", file->path,
			     file->contents_differ
				     ? "other contents"
				     : "a new mtime; even the same bytes do this harm");
		else
			cite(s,
			     "%s changed after the process started, so its names here may be wrong",
			     file->path);
		advise(s, "Install libraries by rename (mv, install), never by copying over them "
			  "(cp)");
		s->report->cause.subject = base_name(file->path);
		return say(s, "%s was %soverwritten in place while loaded, %s the crash",
			   base_name(file->path), file->modified ? "" : "likely ",
			   phrase_changed(s, file));
	}
	return false;
}

void remark_modified_library(struct scene *s)
{
	vec_for_each(file, &s->snapshot->files)
		if (file->modified && s->report->cause.kind != CAUSE_LIBRARY_OVERWRITTEN &&
		    is_changed_library(s, file))
			cite(s,
			     "The loaded file %s %s %s the crash, which may have had a part in it",
			     base_name(file->path),
			     file->contents_differ ? "was overwritten" : "got a new mtime",
			     phrase_changed(s, file));
}
