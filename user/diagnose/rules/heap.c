/* The allocator found its records damaged, or faulted on them. Also musl's other traps. */
#include <signal.h>

#include "base/text.h"
#include "diagnose/addresses.h"
#include "diagnose/last_words.h"
#include "diagnose/rules/rules.h"

#define HEAP_MESSAGES                                                                       \
	"malloc(* free(* realloc(* munmap_chunk(* mremap_chunk(* malloc_consolidate(* "     \
	"double?free* corrupted?* invalid?fastbin* tcache* break?adjusted* int_mallinfo(* " \
	"_int_* *malloc.c:[0-9]*:?sysmalloc* *malloc.c:[0-9]*:?_int_* Fatal?glibc?error:?malloc*"

/* These take no pointer from the program, so a bad one is the allocator's own. */
#define ALLOCATING_FUNCTIONS                                                             \
	"malloc calloc __libc_malloc __libc_calloc *memalign aligned_alloc malloc_trim " \
	"_int_malloc malloc_consolidate unlink_chunk* tcache_get* tcache_thread_shutdown"

#define MUSL_MODULES "ld-musl-* libc.musl-* libc.so"
#define MUSL_ALLOCATOR                                                                   \
	"get_meta get_nominal_size nontrivial_free free_group enframe alloc_slot queue " \
	"dequeue try_avail activate_group alloc_group __libc_malloc_impl __malloc_* "    \
	"malloc_usable_size " ALLOCATING_FUNCTIONS " " FREEING_FUNCTIONS

/* What else of musl's can stop a program. In a static one, only the name tells that it is musl's.
 */
#define MUSL_CHECKERS "_* a_crash *pthread_* asctime* " MUSL_ALLOCATOR
#define MUSL_HEADER_SIZE 16 /* the most that comes before a block */

#define ADVICE_ON_DAMAGE \
	"Look for an earlier overflow, use after free or bad free(); -fsanitize=address finds it"
#define ADVICE_FOR_MUSL                                                                       \
	"Look for a double free, a write past the end of a block, or a bad pointer given to " \
	"free()"

bool explain_heap_corruption(struct scene *s)
{
	const char *message = libc_message(s);

	if (!message || !matches_any(message, HEAP_MESSAGES))
		return false;
	cite(s, "glibc noticed it in a call from %s", phrase_place(s));
	/* Most of the checks that speak of a double free see only that a size is wrong. */
	if (matches_any(message, "*double?free?detected* *(fasttop)"))
		advise(s, "Look for an earlier free() of the same pointer; -fsanitize=address "
			  "shows both");
	else if (matches_any(message, "*(!prev) *(top)"))
		advise(s,
		       "Look for an earlier free() of the same pointer, or a write past the end of "
		       "its block");
	else if (matches_any(message, "*invalid?pointer *(out)"))
		advise(s, "Either the pointer is not one that malloc() gave, or an overflow "
			  "reached the "
			  "bytes before it");
	else
		advise(s, ADVICE_ON_DAMAGE);
	return say(s, "Heap corruption: %s", quote_message(s, message));
}

bool explain_fault_in_allocator(struct scene *s)
{
	const struct frame *inside =
		scene_inside(s, ALLOCATING_FUNCTIONS " _int_free* _int_realloc");

	if (!is_data_access(s) || !inside)
		return false;
	cite(s, "%s in %s, called from %s", phrase_bad_access(s), phrase_function(s, inside),
	     phrase_place(s));
	cite(s,
	     "The allocator followed a pointer of its own, so the damage is older than this call");
	advise(s, ADVICE_ON_DAMAGE);
	return say(s, "Likely heap corruption: the allocator faulted on its own records");
}

/* What free() reads first is the size before the block, so the pointer is as suspect as the heap.
 */
void remark_bad_free(struct scene *s)
{
	enum cause_kind kind = s->report->cause.kind;

	if ((kind == CAUSE_WILD_POINTER || kind == CAUSE_NULL_DEREFERENCE) &&
	    (is_freeing(s) || scene_inside(s, "*malloc_usable_size musable")))
		advise(s, "Either the pointer is not a live one from malloc(), or an overflow "
			  "damaged the heap");
}

/*
 * musl stops at a failed check in silence, with an instruction that halts the CPU. Where it uses no
 * such instruction, it writes a byte to address 0, and the compiler puts a trap after that.
 */
static bool halted(const struct scene *s)
{
	struct instruction next;

	if (s->fault->signal != SIGSEGV || !s->instruction || !s->report->backtrace.frames.count)
		return false;
	if (!s->bad_access)
		return s->fault->code == SI_KERNEL && s->instruction->halts;
	return s->bad_access == BAD_ACCESS_WRITE && !s->address && s->access &&
	       s->access->size == 1 && s->arch->link_register != REGISTER_NONE &&
	       space_decode(s->space, s->instruction->address + s->instruction->size, &next) &&
	       next.kind == INSTRUCTION_TRAP;
}

static bool is_static(const struct scene *s)
{
	vec_for_each(file, &s->snapshot->files)
		if (matches_any(base_name(file->path), "libc.so* libc-2.* " MUSL_MODULES))
			return false;
	return true;
}

static bool halted_in_musl(const struct scene *s)
{
	const struct frame *top = s->report->backtrace.frames.items;

	if (!halted(s) || !top->module)
		return false;
	return matches_any(base_name(top->module), MUSL_MODULES) ||
	       (is_static(s) && (!top->function || matches_any(top->function, MUSL_CHECKERS)));
}

/* A stripped musl names only the allocator's entry points, but its code lies between them. */
static bool is_amid_allocator(const struct scene *s)
{
	static const char *const entries[] = { "free",	  "malloc",	   "calloc",
					       "realloc", "aligned_alloc", "malloc_usable_size" };
	const struct code_range *range = layout_find(s->space->layout, s->instruction->address);
	bool before = false, after = false;

	for (size_t i = 0; range && range->module && i < ARRAY_SIZE(entries); i++) {
		const struct symbol *entry = symtab_find(module_symbols(range->module), entries[i]);

		before |= entry && entry->address + range->bias < s->instruction->address;
		after |= entry && entry->address + range->bias > s->instruction->address;
	}
	return before && after;
}

static bool faulted_in_musl_allocator(const struct scene *s)
{
	const struct frame *top = s->report->backtrace.frames.items;

	if (!is_data_access(s) || !s->instruction || !top || !top->module)
		return false;
	if (matches_any(base_name(top->module), MUSL_MODULES))
		return top->function ? matches_any(top->function, MUSL_ALLOCATOR)
				     : is_amid_allocator(s);
	return is_static(s) && streq(top->function, "get_meta") &&
	       scene_frame_named(s, "__libc_free __libc_realloc");
}

/* The first thing that musl reads of a block is just before the pointer that it was given. */
static bool faulted_on_musl_header(const struct scene *s)
{
	return faulted_in_musl_allocator(s) &&
	       s->fault->regs.value[s->arch->arguments[0]] - s->address <= MUSL_HEADER_SIZE;
}

bool is_freeing(const struct scene *s)
{
	return scene_inside(s, FREEING_FUNCTIONS) || faulted_on_musl_header(s);
}

bool explain_fault_in_musl_allocator(struct scene *s)
{
	if (!faulted_in_musl_allocator(s) || faulted_on_musl_header(s))
		return false;
	cite(s, "%s in musl's allocator, in a call from %s", phrase_bad_access(s), phrase_place(s));
	advise(s, ADVICE_FOR_MUSL);
	return say(s, "Likely heap corruption: the allocator faulted on its own records");
}

bool explain_musl_heap_check(struct scene *s)
{
	const char *function;

	if (!halted_in_musl(s))
		return false;
	function = s->report->backtrace.frames.items->function;
	if (function ? !scene_inside(s, MUSL_ALLOCATOR) : !is_amid_allocator(s))
		return false;
	cite(s,
	     "musl stops with '%s', and no message, when a check fails; this was in a call from %s",
	     report_instruction(s->report), phrase_place(s));
	advise(s, ADVICE_FOR_MUSL);
	return say(s, "Heap corruption: a check in musl's allocator failed");
}

bool musl_found_canary_changed(const struct scene *s)
{
	return halted(s) && streq(s->report->backtrace.frames.items->function, "__stack_chk_fail");
}

bool explain_musl_trap(struct scene *s)
{
	if (!halted_in_musl(s))
		return false;
	cite(s, "'%s' is how musl stops a program when one of its checks fails",
	     report_instruction(s->report));
	if (scene_frame_named(s, "*pthread_*join*"))
		advise(s, "Look for a join of a thread that is detached");
	else if (s->report->backtrace.frames.items->function)
		advise(s, "Check the arguments of the call that leads there");
	else
		advise(s, "If that is musl's code, look for heap corruption, such as a double "
			  "free, or "
			  "a smashed stack");
	return say(s, "Trap in %s", phrase_place(s));
}
