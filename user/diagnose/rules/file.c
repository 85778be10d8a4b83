#include <signal.h>

#include "base/text.h"
#include "diagnose/rules/rules.h"
#include "symbols/names.h"

static const struct snapshot_file *file_at(const struct scene *s, uint64_t address)
{
	return snapshot_file_of(s->snapshot, snapshot_mapping_at(s->snapshot, address));
}

/* The flags of all of a file's mappings together. */
static uint32_t flags_of(const struct scene *s, const struct snapshot_file *file)
{
	uint32_t flags = 0;

	vec_for_each(mapping, &s->snapshot->mappings)
		if (snapshot_file_of(s->snapshot, mapping) == file)
			flags |= mapping->flags;
	return flags;
}

/* By ctime too: cp -p keeps the mtime, and the change may be from before we began to watch. */
static bool is_changed_library(const struct scene *s, const struct snapshot_file *file)
{
	return (file->modified || file->ctime > s->snapshot->start_time) && !file->not_elf &&
	       (flags_of(s, file) & FT_MAP_EXEC);
}

static bool is_in_stack(const struct scene *s, const struct snapshot_file *file)
{
	vec_for_each(frame, &s->stack->frames)
		if (file_at(s, frame_lookup_pc(frame)) == file)
			return true;
	return false;
}

static bool is_past_end(const struct scene *s, const struct snapshot_file *file)
{
	return s->fault->signal == SIGBUS && s->fault->code == BUS_ADRERR && s->mapping &&
	       snapshot_file_of(s->snapshot, s->mapping) == file &&
	       s->address - s->mapping->start + s->mapping->offset >= file->id.size;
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

/* The loader finds a library's symbols through addresses that it relocated, in the same pages. */
static bool faulted_in_loader(const struct scene *s, const struct snapshot_file *file)
{
	const struct snapshot_file *running = file_at(s, s->fault->regs.value[REGISTER_PC]);

	return running && starts_with(base_name(running->path), "ld-") && s->bad_access &&
	       !s->mapping && s->pointer && s->pointer < file->loaded_size;
}

/* Time stamps alone prove nothing: touch, chmod and rename change them too. */
static bool overwriting_explains(const struct scene *s, const struct snapshot_file *file)
{
	bool involved = is_in_stack(s, file) || snapshot_file_of(s->snapshot, s->mapping) == file;
	bool unrelocated = used_unrelocated_address(s, file) || faulted_in_loader(s, file);
	uint32_t flags = flags_of(s, file);

	if (involved && (file->contents_differ || is_past_end(s, file)))
		return true;
	if (flags & FT_MAP_RELOCATED)
		return false;
	/* A page that is swapped out looks lost too, so it takes one more sign. */
	if (flags & FT_MAP_RELOCATION_LOST)
		return unrelocated || (involved && file->modified);
	return involved && unrelocated && file->modified;
}

static const char *phrase_when(const struct scene *s, const struct snapshot_file *file)
{
	if (file->ctime > s->fault->time)
		return "at about the time of";
	return arena_printf(s->arena, "%s before",
			    phrase_duration(s, s->fault->time - file->ctime));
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
			   phrase_when(s, file));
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
			     phrase_when(s, file));
}

bool explain_truncated_file(struct scene *s)
{
	const struct snapshot_file *file = snapshot_file_of(s->snapshot, s->mapping);

	if (!file || !is_past_end(s, file))
		return false;
	cite(s, "%s is at offset %" PRIu64 " of %s, which has only %" PRIu64 " bytes",
	     phrase_bad_access(s), s->address - s->mapping->start + s->mapping->offset, file->path,
	     (uint64_t)file->id.size);
	cite(s, "The file last changed %s the crash; %s of it are mapped", phrase_when(s, file),
	     phrase_size(s, s->mapping->end - s->mapping->start));
	advise(s,
	       "Find what truncates the file while it is mapped, or check its size before mapping");
	return say(s,
		   "Access past the end of the mapped file %s: it was truncated, or is too short",
		   base_name(file->path));
}

static const char *former_symbol(const struct scene *s, const struct former_module *former)
{
	struct module *module = s->modules[former->file - 1];
	const struct symbol *symbol =
		module ? symtab_at(module_symbols(module), s->address - former->bias) : NULL;

	return symbol ? name_of_symbol(symbol->name, s->arena) : NULL;
}

bool explain_unloaded_library(struct scene *s)
{
	for (size_t i = s->snapshot->former_modules.count; s->bad_access && !s->mapping && i--;) {
		const struct former_module *former = &s->snapshot->former_modules.items[i];
		const char *name = base_name(s->snapshot->files.items[former->file - 1].path),
			   *symbol;

		if (s->address < former->start || s->address >= former->end)
			continue;
		symbol = former_symbol(s, former);
		cite(s, "%s, which was %s+0x%" PRIx64 "%s%s", phrase_bad_access(s), name,
		     s->address - former->bias, symbol ? " in " : "", symbol ?: "");
		cite(s, "In %s", phrase_place(s));
		advise(s, "Drop callbacks, threads and pointers into it before dlclose(), or use "
			  "RTLD_NODELETE");
		s->report->cause.variable = s->trace.name;
		return say(s, "%s %s after it was unloaded",
			   s->bad_access == BAD_ACCESS_JUMP ? "Ran code of" : "Used data of", name);
	}
	return false;
}
