/* An address that was good until the process unmapped it, or unloaded the library there. */
#include "base/text.h"
#include "diagnose/addresses.h"
#include "diagnose/rules/rules.h"
#include "symbols/names.h"

#define LIBRARY_NAMES "*.so *.so.[0-9]* *.node"

static const char *former_symbol(const struct scene *s, const struct former_module *former)
{
	struct module *module = s->modules[former->file - 1];
	const struct symbol *symbol =
		module ? symtab_at(module_symbols(module), s->address - former->bias) : NULL;

	return symbol ? name_of_symbol(symbol->name, s->arena) : NULL;
}

/* What the C library was doing when it called a function that is gone, or NULL. */
static const char *phrase_callback(const struct scene *s)
{
	static const struct {
		const char *callers, *role;
	} callbacks[] = {
		{ "*nptl_deallocate_tsd __pthread_tsd_run_dtors",
		  "a thread-key destructor (pthread_key_create), as its thread ended" },
		{ "*call_tls_dtors", "the destructor of a thread_local, as its thread ended" },
		{ "__run_exit_handlers __funcs_on_exit exit", "an exit handler" },
		{ "__run_*fork_handlers __fork_handler fork", "a fork handler" },
	};
	const struct backtrace *backtrace = &s->report->backtrace;
	const struct frame *caller = backtrace->frames.items + 1;

	if (s->bad_access != BAD_ACCESS_JUMP || backtrace->frames.count < 2)
		return NULL;
	if (caller->signal_frame)
		return "a signal handler";
	array_for_each(callback, callbacks)
		if (matches_any(caller->function, callback->callers))
			return callback->role;
	/* Without the C library's symbols, all that shows is that the thread has no other frames.
	 */
	if (!caller->function && !backtrace->incomplete && s->report->tid != s->snapshot->pid &&
	    backtrace_own_frame(backtrace) == backtrace->frames.items)
		return "a thread's start routine, or a thread-key destructor as the thread ended";
	return NULL;
}

static bool say_unloaded(struct scene *s, const char *name, const struct unmapping *gone)
{
	const char *role = phrase_callback(s);

	if (!role)
		cite(s, "In %s", phrase_place(s));
	if (gone)
		cite(s, "The library was unmapped %s", phrase_unmapper(s, gone));
	if (role)
		advise(s, "Have the library unregister that before dlclose(), or load it with "
			  "RTLD_NODELETE");
	else
		advise(s, "Drop callbacks, threads and pointers into it before dlclose(), or use "
			  "RTLD_NODELETE");
	s->report->cause.variable = s->trace.name;
	return say(s, "%s %s after it was unloaded%s%s",
		   s->bad_access == BAD_ACCESS_JUMP ? "Ran code of" : "Used data of", name,
		   role ? ", as " : "", role ?: "");
}

/* Where the base is a good address, it is the index that is bad, wherever that leads. */
static bool came_from_elsewhere(const struct scene *s)
{
	return is_data_access(s) && s->pointer != s->address && is_usable(s, s->pointer);
}

bool explain_unloaded_library(struct scene *s)
{
	const struct unmapping *gone = last_unmapping(s, s->address);
	bool jumped = s->bad_access == BAD_ACCESS_JUMP;

	if (!s->bad_access || came_from_elsewhere(s))
		return false;
	for (size_t i = s->snapshot->former_modules.count; !s->mapping && i--;) {
		const struct former_module *former = &s->snapshot->former_modules.items[i];
		const char *name = base_name(s->snapshot->files.items[former->file - 1].path),
			   *symbol;
		bool same = gone && gone->name && starts_with(name, gone->name);

		/* Something else may have come and gone there since. */
		if (s->address < former->start || s->address >= former->end ||
		    (gone && !same && !jumped))
			continue;
		symbol = former_symbol(s, former);
		cite(s, "%s, which was %s+0x%" PRIx64 "%s%s", phrase_bad_access(s), name,
		     s->address - former->bias, symbol ? " in " : "", symbol ?: "");
		return say_unloaded(s, name, same ? gone : NULL);
	}
	/* Other memory soon takes a library's place, and only a jump is then sure to fault. */
	if (!gone || !matches_any(gone->name, LIBRARY_NAMES) ||
	    (s->mapping && (!jumped || has_access(s->mapping, FT_MAP_EXEC))) ||
	    mapping_just_below(s))
		return false;
	cite(s, "%s, which was in %s%s%s", phrase_bad_access(s), gone->name,
	     s->mapping ? " and is now in " : "", s->mapping ? phrase_mapping(s, s->mapping) : "");
	return say_unloaded(s, gone->name, gone);
}

static void advise_on_unmapping(struct scene *s, const struct unmapping *gone)
{
	if (s->bad_access == BAD_ACCESS_JUMP)
		advise(s,
		       "Generated code was likely freed while a pointer to it, or a frame in it, "
		       "remained");
	else if (gone->call == FT_BY_MREMAP)
		advise(s, "Take pointers into it afresh after it is resized, as by realloc()");
	else if (is_freeing(s))
		advise(s, "Likely a double free: look for an earlier free() of the same pointer");
	else if (gone->tid != s->report->tid)
		advise(s, "Likely a race: make that thread wait until no other uses the memory");
	else if (gone->name)
		advise(s,
		       "Keep the mapping open for as long as anything points into it, or copy the "
		       "data out");
	else
		advise(s, "Look for a pointer that outlived munmap(), or the free() that gave the "
			  "memory back");
}

bool explain_use_after_unmap(struct scene *s)
{
	const struct unmapping *gone = last_unmapping(s, s->address);
	const struct mapping *below = mapping_just_below(s);

	if (!s->bad_access || s->mapping || !gone || came_from_elsewhere(s))
		return false;
	/* A guard region in a later mapping is no more than a guard. */
	if (s->hidden_mapping && !s->report->handled && gone->tid == s->report->tid)
		return false;
	/* Running off the end of what is left of a mapping looks the same, and is as common. */
	if (below && gone->was_tail)
		return false;
	cite_access(s);
	cite(s, "The address was %s into %s", phrase_size(s, s->address - gone->start),
	     phrase_unmapping(s, gone));
	if (below)
		cite(s,
		     "It is also just past the end of %s, so an overrun of that would look the "
		     "same",
		     phrase_mapping(s, below));
	advise_on_unmapping(s, gone);
	return say(s, "%s unmap: 0x%" PRIx64 " was in %s until %s before",
		   below ? "Likely a use after" : "Use after", s->address, phrase_unmapped(s, gone),
		   phrase_duration(s, s->fault->time - gone->time));
}
