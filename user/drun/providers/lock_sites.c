/* The plockstat provider: the entries and returns of the C library's functions on locks. */
#include "base/text.h"
#include "d_text.h"
#include "drun/providers/file_search.h"
#include "drun/providers/function_sites.h"

#define CONSTANT_OPERAND(value) CONSTANT_PREFIX #value
/* A lock, whether it is for writing, and whether it is an rwlock: see dlang/library/locks.d. */
#define OPERANDS(writer, rwlock) \
	"-8@" FUNCTION_FIRST_ARGUMENT " " writer " -8@" CONSTANT_OPERAND(rwlock)

static const struct lock_function {
	const char *names, *operands;
	bool rwlock, releases;
} functions[] = {
	{ "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock "
	  "pthread_mutex_clocklock",
	  OPERANDS("-8@" CONSTANT_OPERAND(0), 0) },
	{ "pthread_mutex_unlock", OPERANDS("-8@" CONSTANT_OPERAND(0), 0), .releases = true },
	{ "pthread_rwlock_*rdlock", OPERANDS("-8@" CONSTANT_OPERAND(0), 1), true },
	{ "pthread_rwlock_*wrlock", OPERANDS("-8@" CONSTANT_OPERAND(1), 1), true },
	/* The GNU C library has the writer's thread id there. */
	{ "pthread_rwlock_unlock", OPERANDS("-4@" AT_FIRST_ARGUMENT(24), 1), true, true },
};

/* A site that keeps or recalls is needed by the others, whether or not its own name is wanted. */
static void offer(struct d_search *s, const char *function, const char *name, uint64_t address,
		  const char *operands, uint64_t flags)
{
	struct d_probe probe = { .fields = { "plockstat", NULL, function, name }, .flags = flags };
	struct usdt_note note = { "plockstat", name, operands, address };

	if (!address || !elf_file_offset_of(s->scope.file, address, &note.offset))
		return;
	vec_for_each(wanted, &s->user->wanted)
		if (d_is_plockstat(wanted) && !(flags & D_SITE_KEEPS) &&
		    d_field_matches(wanted->description->fields[D_NAME], name))
			d_search_want(s, &probe, wanted);
	probe.unlisted = !probe.bits.count;
	vec_for_each(wanted, &s->user->wanted)
		if (d_is_plockstat(wanted) && probe.unlisted && flags & D_SITE_OF_LOCK)
			d_search_want(s, &probe, wanted);
	d_search_add_site(s, &probe, &note);
}

static void offer_function(struct d_search *s, const struct symbol *symbol, const char *name,
			   const struct lock_function *function)
{
	uint64_t flags = D_SITE_OF_LOCK | (function->rwlock ? D_SITE_OF_RWLOCK : 0);
	uint64_t entry = function_entry_site(s->module, symbol);
	AUTO_VEC function_site_vec sites = {};

	if (function->releases) {
		offer(s, name, function->rwlock ? "rw-release" : "mutex-release", entry,
		      function->operands, 0);
		return;
	}
	s->unsafe += !function_list_sites(s->module, symbol, &sites);
	offer(s, name, "entry", entry, function->operands, flags | D_SITE_KEEPS);
	vec_for_each(site, &sites) {
		if (!site->has_result)
			continue;
		offer(s, name, function->rwlock ? "rw-acquire" : "mutex-acquire", site->address,
		      FUNCTION_RESULT_OPERAND, flags | D_SITE_RECALLS);
		offer(s, name, function->rwlock ? "rw-error" : "mutex-error", site->address,
		      FUNCTION_RESULT_OPERAND, flags | D_SITE_RECALLS | D_SITE_ON_FAILURE);
	}
}

void d_offer_locks(struct d_search *s)
{
	bool is_wanted = false;
	uint64_t last = 0;

	vec_for_each(wanted, &s->user->wanted)
		is_wanted |= d_is_plockstat(wanted);
	if (!is_wanted || !matches_any(s->module_name, "libc.so* libc-* libpthread*"))
		return;
	vec_for_each(symbol, &module_symbols(s->module)->symbols) {
		if (!starts_with(symbol->name, "pthread_") || symbol->address == last)
			continue;
		array_for_each(function, functions) {
			const char *name = arena_copy(&s->notes.arena, symbol->name,
						      strcspn(symbol->name, "@"));

			if (!matches_any(name, function->names))
				continue;
			offer_function(s, symbol, name, function);
			last = symbol->address;
		}
	}
}
