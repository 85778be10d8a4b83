/* A bad address whose value, or whose mapping's protection, says what went wrong. */
#include "diagnose/addresses.h"
#include "diagnose/bad_value.h"
#include "diagnose/rules/rules.h"

#define NEAR_NULL 65536 /* the usual vm.mmap_min_addr */
#define NEAR_BELOW_NULL 4096ULL
#define MALLOC_ALIGNMENT 16

/* Whether the value is wrong in itself, rather than a good address that was misused. */
static bool points_nowhere(const struct scene *s)
{
	return s->bad_access && !s->mapping && !snapshot_mapping_at(s->snapshot, s->pointer);
}

bool explain_null_call(struct scene *s)
{
	if (s->bad_access != BAD_ACCESS_JUMP || s->address >= s->snapshot->page_size)
		return false;
	cite_access(s);
	advise(s, "Find why the callback or table entry was never set, or was cleared");
	if (s->trace.name && !s->address)
		return say(s, "Call through a NULL function pointer: %s", s->trace.name);
	return say(s, "Call through a %sNULL function pointer", s->address ? "near-" : "");
}

bool explain_non_executable(struct scene *s)
{
	if (s->bad_access != BAD_ACCESS_JUMP ||
	    !has_access(s->mapping, FT_MAP_READ | FT_MAP_WRITE) ||
	    has_access(s->mapping, FT_MAP_EXEC))
		return false;
	cite_access(s);
	if (s->mapping == snapshot_mapping_at(s->snapshot, s->fault->regs.value[REGISTER_SP]))
		advise(s,
		       "Either a function pointer was overwritten, or a nested function needs an "
		       "executable stack");
	else
		advise(s,
		       "Either a function pointer is stale or holds a data address, or generated "
		       "code needs mprotect()");
	return say(s, "Tried to run data as code: the address is in %s, which is not executable",
		   phrase_mapping(s, s->mapping));
}

/* Nobody means to write to a library's first bytes, but they often follow a large buffer. */
bool overran_into_read_only(const struct scene *s)
{
	const struct mapping *below = mapping_just_below(s);

	return s->bad_access == BAD_ACCESS_WRITE && s->mapping && below &&
	       !has_access(s->mapping, FT_MAP_WRITE) &&
	       (snapshot_mapping_at(s->snapshot, s->pointer) == below ||
		(!s->mapping->offset && layout_owner(s->space->layout, s->address)));
}

bool explain_read_only(struct scene *s)
{
	const struct unmapping *gone = last_unmapping(s, s->address);

	if (s->bad_access != BAD_ACCESS_WRITE || s->address_recovered ||
	    !has_access(s->mapping, FT_MAP_READ) || has_access(s->mapping, FT_MAP_WRITE) ||
	    overran_into_read_only(s))
		return false;
	cite_access(s);
	if (gone && has_access(&(struct mapping){ .flags = gone->flags }, FT_MAP_WRITE)) {
		cite(s, "Earlier the address was in %s", phrase_unmapping(s, gone));
		advise(s, "Either the pointer is left over from that, or what is there now is not "
			  "meant to change");
	} else if (mapping_just_below(s)) {
		advise(s,
		       "It is the first byte after writable memory: either a buffer overflowed, or "
		       "this needs PROT_WRITE");
	} else if (layout_has_instructions(s->space->layout, s->address)) {
		advise(s, "That is code: either the pointer is a stray one, or a patch needs "
			  "mprotect() first");
	} else if (layout_owner(s->space->layout, s->address)) {
		advise(s, "Likely a string literal or a const object; copy it before changing it");
	} else {
		advise(s, "Check the protection that mmap() or mprotect() gave it");
	}
	return say(s, "Write to read-only memory in %s", phrase_mapping(s, s->mapping));
}

bool explain_poisoned_pointer(struct scene *s)
{
	const char *meaning = points_nowhere(s) ? value_poison(s->pointer) : NULL;

	if (!meaning)
		return false;
	cite_access(s);
	cite(s, "About the pattern: %s", meaning);
	advise(s, "Likely a use after free or before initialisation of whatever holds the pointer");
	return say(s, "%s a poison pattern: %s = 0x%" PRIx64,
		   s->bad_access == BAD_ACCESS_JUMP ? "Call through" : "Pointer is",
		   phrase_holder(s, "pointer"), s->pointer);
}

static bool is_near_null(uint64_t address)
{
	return address < NEAR_NULL || address >= -NEAR_BELOW_NULL;
}

bool explain_null_dereference(struct scene *s)
{
	/* With no scale, the register that is zero may be the index and the other the pointer. */
	bool zero_base = s->pointer == 0 && s->address + NEAR_BELOW_NULL < 1ULL << 32 &&
			 (!s->access || s->access->scale != 1 ||
			  s->access->index == REGISTER_NONE || s->trace.name);
	const char *offset;

	/* Just below NULL is what back() of an empty vector gives, but -1 is mmap()'s error. */
	if (!is_data_access(s) || s->mapping || s->pointer == UINT64_MAX ||
	    (!zero_base && !(is_near_null(s->address) && is_near_null(s->pointer))))
		return false;
	/* A heap at a low address, as a program that is not PIE has, makes small links. */
	if (s->pointer && is_freed_link(s))
		return false;
	offset = arena_printf(s->arena, "offset %s0x%" PRIx64, (int64_t)s->address < 0 ? "-" : "",
			      (int64_t)s->address < 0 ? -s->address : s->address);
	cite_access(s);
	if (s->pointer) {
		advise(s,
		       "Find where the pointer should have been set, or what put a number in its "
		       "place");
		return say(s,
			   "A NULL pointer with an offset added, or a small number used as a "
			   "pointer: %s = 0x%" PRIx64,
			   phrase_holder(s, "address"), s->pointer);
	}
	advise(s, "Find where %s should have been set, or check it there",
	       s->trace.name ?: "the pointer");
	return say(s, "NULL pointer dereference: %s is NULL, %s at %s",
		   phrase_holder(s, "the pointer"),
		   s->bad_access == BAD_ACCESS_WRITE ? "written" : "read", offset);
}

/* Addresses that begin 0x55, 0x56 or 0x7x are often printable throughout. */
static bool could_be_address(const struct scene *s)
{
	return distance_to_mapping(s, s->pointer) <
		       (s->pointer >> 40 ? 1ULL << SAME_REGION_BITS : NEAR_MAPPING) ||
	       (s->pointer % MALLOC_ALIGNMENT == 0 && before_truncation(s));
}

bool explain_text_pointer(struct scene *s)
{
	struct value_text text;

	if (!points_nowhere(s) || !value_as_text(s->pointer, &text) ||
	    (!text.certain && could_be_address(s)))
		return false;
	s->report->cause.text = arena_strdup(s->arena, text.text);
	cite_access(s);
	advise(s, "Likely a use after free, an overflow or a wrong type: find the code that writes "
		  "that text");
	return say(s, "Pointer %soverwritten by %stext: %s = 0x%" PRIx64 " is %s",
		   text.certain ? "" : "likely ", text.utf16 ? "UTF-16 " : "",
		   phrase_holder(s, "its value"), s->pointer, phrase_quote(s, text.text));
}
