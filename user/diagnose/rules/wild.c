/* A bad address that no other rule explains: what it is near, and what its value looks like. */
#include <math.h>

#include "base/text.h"
#include "diagnose/addresses.h"
#include "diagnose/rules/rules.h"

#define NEAR_START 128
/* A flipped bit is named only if fewer than one stray value in this many would match as well. */
#define FLIP_ODDS 256
#define ROUND_MANTISSA_BITS 24

static const char *describe_overrun(struct scene *s, const struct mapping *below)
{
	const struct unmapping *gone = s->mapping ? NULL : last_unmapping(s, s->address);

	if (gone) {
		cite(s, "The address was also in %s", phrase_unmapping(s, gone));
		advise(s,
		       "Either a buffer overrun or a use after it was unmapped: check the length, "
		       "and who frees it");
	} else {
		advise(s, "Likely a buffer overrun, or a pointer to freed memory: check the index "
			  "or length");
	}
	return arena_printf(s->arena, "is %s%s past the end of %s",
			    !s->mapping				  ? ""
			    : has_access(s->mapping, FT_MAP_READ) ? "read-only, "
								  : "in a guard page, ",
			    s->address == below->end ? "just"
						     : phrase_size(s, s->address - below->end),
			    phrase_mapping(s, below));
}

/* What is near a wild address, as the end of a sentence about it; or NULL. */
static const char *describe_neighbourhood(struct scene *s)
{
	const struct mapping *below = snapshot_mapping_below(s->snapshot, s->address);
	const struct mapping *above = snapshot_mapping_above(s->snapshot, s->address);

	if (s->hidden_mapping) {
		advise(s, "Likely an overrun into a guard, or memory that was given back");
		return s->report->handled
			       ? "was not mapped, or in a guard region, at the time"
			       : "is in a guard page, or was mapped only after the fault";
	}
	if (is_data_access(s) && has_access(below, MAP_DATA) &&
	    (s->address - below->end < s->snapshot->page_size ||
	     snapshot_mapping_at(s->snapshot, s->pointer) == below))
		return describe_overrun(s, below);
	if (s->mapping) {
		advise(s,
		       "Likely an overrun into a guard, or memory that was reserved or given back");
		return "is in a guard page or other mapping with no access";
	}
	if (is_data_access(s) && has_access(above, MAP_DATA) &&
	    above->start - s->address <= NEAR_START) {
		advise(s,
		       "Likely a negative index, or a copy that ran backwards with a bad length");
		return arena_printf(s->arena, "is %s before the start of %s",
				    phrase_size(s, above->start - s->address),
				    phrase_mapping(s, above));
	}
	return NULL;
}

/* A good address plus a wild index is often one bit from some mapping, in the lower bits. */
static const char *describe_flipped_bit(struct scene *s)
{
	uint64_t usable = 0;

	vec_for_each(mapping, &s->snapshot->mappings)
		usable += has_access(mapping, MAP_DATA) ? mapping->end - mapping->start : 0;
	for (int bit = SAME_REGION_BITS; bit < 64; bit++) {
		uint64_t flipped = s->pointer ^ 1ULL << bit;

		if (usable >= (1ULL << bit) / FLIP_ODDS || !is_usable(s, flipped) ||
		    distance_to_mapping(s, s->pointer) <= NEAR_MAPPING)
			continue;
		advise(s,
		       "Look for a flag or tag kept in the pointer, or a stray write to one of its "
		       "bytes");
		return arena_printf(s->arena, "is one bit (bit %d) away from an address in %s", bit,
				    phrase_mapping(s, snapshot_mapping_at(s->snapshot, flipped)));
	}
	return NULL;
}

static const char *describe_truncation(struct scene *s)
{
	const struct mapping *whole = before_truncation(s);
	bool extended = s->pointer == (uint64_t)(int32_t)s->pointer && s->pointer >> 32;

	if (!whole && !extended)
		return NULL;
	if (scene_frame_named(s, "ffi_call*"))
		advise(s,
		       "Likely a pointer passed as an int: declare the foreign function's result "
		       "and argument types");
	else
		advise(s,
		       "Likely a pointer kept in an int, or a function called with no prototype");
	if (whole)
		return arena_printf(s->arena, "matches the low 32 bits of an address in %s",
				    phrase_mapping(s, whole));
	advise(s, "Either a pointer was kept in an int, or a negative number was used as one");
	return "is a negative 32-bit number";
}

/* What a wild value looks like, as the end of a sentence about it; or NULL. */
static const char *describe_value(struct scene *s)
{
	double number;

	memcpy(&number, &s->pointer, sizeof(number));
	if (s->pointer == UINT64_MAX) {
		advise(s, "Check the result of mmap() or the like against -1, not NULL");
		return "comes from a pointer of -1, such as MAP_FAILED";
	}
	if (is_usable(s, s->pointer)) {
		advise(s, "The base is a good address, so check the index");
		return arena_printf(
			s->arena, "is far outside %s, which its base points into",
			phrase_mapping(s, snapshot_mapping_at(s->snapshot, s->pointer)));
	}
	if (is_freed_link(s)) {
		advise(s, "Likely a use after free of the object that held the pointer");
		return "looks like the link that glibc stores in a freed block";
	}
	if (fabs(number) >= 1e-3 && fabs(number) <= 1e9 &&
	    __builtin_ctzll(s->pointer) >= ROUND_MANTISSA_BITS) {
		advise(s,
		       "Likely an argument of the wrong type, or numbers written over the pointer");
		return arena_printf(s->arena, "looks like the floating-point number %g", number);
	}
	return describe_truncation(s) ?: describe_flipped_bit(s);
}

static bool explain_wild(struct scene *s, const char *what)
{
	const char *description;

	/* A mapping that allows the access did not refuse it for its address. */
	if (has_access(s->mapping, MAP_DATA | FT_MAP_EXEC) && !overran_into_read_only(s))
		return false;
	/* With neither the instruction nor the stack, a stack overflow looks the same. */
	if (s->arch->is_32_bit(&s->fault->regs))
		return false;
	cite_access(s);
	description = describe_neighbourhood(s) ?: describe_value(s);
	if (!description) {
		if (matches_any(s->report->backtrace.frames.count
					? s->report->backtrace.frames.items->function
					: NULL,
				"*longjmp* setcontext swapcontext"))
			advise(s, "The saved context was likely never set, or overwritten since");
		else
			advise(s,
			       "Likely a pointer that is unset, dangling or overwritten, or a bad "
			       "index; -fsanitize=address finds most");
		description = address_is_canonical(s->arch, s->address) ? "is not mapped"
									: "is no valid address";
	}
	return say(s, "%s: 0x%" PRIx64 " %s", what, s->address, description);
}

bool explain_wild_jump(struct scene *s)
{
	return s->bad_access == BAD_ACCESS_JUMP && explain_wild(s, "Wild jump");
}

bool explain_wild_pointer(struct scene *s)
{
	return is_data_access(s) && explain_wild(s, "Wild pointer");
}
