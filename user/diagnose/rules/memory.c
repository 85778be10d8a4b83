#include <signal.h>

#include "diagnose/bad_value.h"
#include "diagnose/rules/rules.h"

#define NEAR_NULL 65536 /* the usual vm.mmap_min_addr */
#define NEAR_BELOW_NULL 4096ULL
#define NEAR_MAPPING (64ULL << 20)
#define NEAR_START 128
#define SAME_REGION (1ULL << 36)
#define LOWEST_FLIPPED_BIT 28
#define SAFE_LINKING_SHIFT 12
#define MALLOC_ALIGNMENT 16
#define FARTHEST_STACK_PROBE (256 << 10)
#define LARGEST_SIGNAL_FRAME (12 << 10)

static bool is_data_access(const struct scene *s)
{
	return s->bad_access == BAD_ACCESS_READ || s->bad_access == BAD_ACCESS_WRITE;
}

static bool has_access(const struct mapping *mapping, uint32_t flags)
{
	return mapping && (mapping->flags & flags);
}

static bool is_usable(const struct scene *s, uint64_t address)
{
	return has_access(snapshot_mapping_at(s->snapshot, address), FT_MAP_READ | FT_MAP_WRITE);
}

/* Whether the value is wrong in itself, rather than a good address that was misused. */
static bool points_nowhere(const struct scene *s)
{
	return s->bad_access && !s->mapping && !snapshot_mapping_at(s->snapshot, s->pointer);
}

static uint64_t distance_to_mapping(const struct scene *s, uint64_t address)
{
	const struct mapping *below = snapshot_mapping_below(s->snapshot, address);
	const struct mapping *above = snapshot_mapping_above(s->snapshot, address);

	return MIN(below ? address - below->end : UINT64_MAX,
		   above ? above->start - address : UINT64_MAX);
}

/* The usual first evidence for a bad pointer: the access, and the variables behind it. */
static void cite_access(struct scene *s)
{
	const struct pointer_trace *trace = &s->trace;

	if (s->address_recovered) {
		cite(s, "%s, which the kernel reports as 0", phrase_bad_access(s));
		cite(s, "In %s", phrase_place(s));
	} else {
		cite(s, "%s in %s", phrase_bad_access(s), phrase_place(s));
	}
	s->report->cause.variable = trace->name;
	if (trace->name && trace->source)
		cite(s, "%s was loaded from %s", trace->name, trace->source);
}

/* The stack is the mapping that the callers' frames are in: this frame's own may be outside it. */
static const struct mapping *find_stack(const struct scene *s)
{
	for (size_t i = 1; i < s->stack->frames.count; i++) {
		uint64_t sp = frame_sp(&s->stack->frames.items[i]);
		const struct mapping *mapping = snapshot_mapping_at(s->snapshot, sp);

		if (has_access(mapping, FT_MAP_WRITE))
			return mapping;
	}
	return NULL;
}

/* At the stack pointer, or at a fixed distance below it, as a probe for room is. */
static bool is_push_or_probe(const struct scene *s, uint64_t sp)
{
	return s->address + s->arch->red_zone >= sp ||
	       (s->access && s->access->base == REGISTER_SP && s->access->index == REGISTER_NONE &&
		sp - s->address < FARTHEST_STACK_PROBE);
}

/* When a signal's frame does not fit, the kernel raises a SIGSEGV with no bad access. */
static bool had_no_room_for_signal(const struct scene *s, uint64_t room)
{
	return s->fault->signal == SIGSEGV && s->fault->code == SI_KERNEL && !s->bad_access &&
	       s->instruction && (int64_t)room < LARGEST_SIGNAL_FRAME;
}

bool explain_stack_overflow(struct scene *s)
{
	uint64_t sp = s->fault->regs.value[REGISTER_SP], size = s->snapshot->stack_limit;
	const struct mapping *stack = find_stack(s);
	const struct frame *recursive;
	size_t repeats;

	if (!stack)
		return false;
	if (stack != snapshot_mapping_at(s->snapshot, s->snapshot->stack_start) || size >> 40)
		size = stack->end - stack->start;
	if (had_no_room_for_signal(s, sp - (stack->end - size)))
		cite(s, "Its stack of %s was all but full, likely too full for a signal's frame",
		     phrase_size(s, size));
	else if (is_data_access(s) && !s->address_recovered &&
		 !has_access(s->mapping, FT_MAP_WRITE) && s->address < stack->start &&
		 is_push_or_probe(s, sp))
		cite(s, "%s, %s below the thread's stack of %s%s", phrase_bad_access(s),
		     phrase_size(s, stack->start - s->address), phrase_size(s, size),
		     s->mapping ? ", in its guard page" : "");
	else
		return false;
	recursive = backtrace_most_repeated(&s->report->backtrace, &repeats);
	if (!recursive) {
		advise(s, "Move large or variable-length arrays off the stack, or give the thread "
			  "more");
		return say(s, "Stack overflow in %s, whose frame takes %s", phrase_place(s),
			   phrase_size(s, frame_sp(&s->stack->frames.items[1]) - sp));
	}
	advise(s, "Look for a missing end to the recursion, or for input that nests too deeply");
	return say(s, "Stack overflow: %s recursed %s%zu times",
		   recursive->function ? arena_printf(s->arena, "%s()", recursive->function)
				       : phrase_place(s),
		   s->report->backtrace.incomplete ? "at least " : "", repeats);
}

bool explain_bad_return(struct scene *s)
{
	struct value_text text;

	if (!s->by_return)
		return false;
	if (value_as_text(s->address, &text) && text.certain) {
		s->report->cause.text = arena_strdup(s->arena, text.text);
		cite(s, "%s, which is the text %s", phrase_bad_access(s),
		     phrase_quote(s, text.text));
	} else {
		cite(s, "%s, where there is no code", phrase_bad_access(s));
	}
	advise(s,
	       "Likely an overflow of a local array; -fstack-protector-strong names the function");
	if (!s->instruction)
		return say(s, "A return address on the stack was likely overwritten");
	return say(s, "The return address of %s was overwritten", phrase_place(s));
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
	advise(s, "Either a function pointer holds a data address, or generated code needs "
		  "mprotect()");
	return say(s, "Tried to run data as code: the address is in %s, which is not executable",
		   phrase_mapping(s, s->mapping));
}

bool explain_read_only(struct scene *s)
{
	if (s->bad_access != BAD_ACCESS_WRITE || s->address_recovered ||
	    !has_access(s->mapping, FT_MAP_READ) || has_access(s->mapping, FT_MAP_WRITE))
		return false;
	cite_access(s);
	if (s->address - s->mapping->start < sizeof(uint64_t) &&
	    has_access(snapshot_mapping_at(s->snapshot, s->mapping->start - 1), FT_MAP_WRITE))
		advise(s, "It is the first byte after writable memory: likely a buffer overflow");
	else if (layout_owner(s->space->layout, s->address))
		advise(s, "Likely a string literal or a const object; copy it before changing it");
	else
		advise(s, "Check the protection that mmap() or mprotect() gave it");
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
	offset = arena_printf(s->arena, "offset %s0x%" PRIx64, (int64_t)s->address < 0 ? "-" : "",
			      (int64_t)s->address < 0 ? -s->address : s->address);
	cite_access(s);
	advise(s, "Find where %s should have been set, or check it there",
	       s->trace.name && !s->pointer ? s->trace.name : "the pointer");
	if (s->pointer)
		return say(s, "Likely a NULL pointer with an offset added: %s = 0x%" PRIx64,
			   phrase_holder(s, "address"), s->pointer);
	return say(s, "NULL pointer dereference: %s is NULL, %s at %s",
		   phrase_holder(s, "the pointer"),
		   s->bad_access == BAD_ACCESS_WRITE ? "written" : "read", offset);
}

/* The writable mapping that a pointer would be in if it had not lost its upper half, or NULL. */
static const struct mapping *before_truncation(const struct scene *s)
{
	uint32_t low = s->pointer;

	if (s->pointer != low && s->pointer != (uint64_t)(int32_t)low)
		return NULL;
	vec_for_each(mapping, &s->snapshot->mappings)
		if (mapping->start >> 32 && has_access(mapping, FT_MAP_WRITE) &&
		    mapping->end - mapping->start <= NEAR_MAPPING &&
		    (uint32_t)(low - mapping->start) < mapping->end - mapping->start)
			return mapping;
	return NULL;
}

/* Addresses that begin 0x55, 0x56 or 0x7x are often printable throughout. */
static bool could_be_address(const struct scene *s)
{
	return distance_to_mapping(s, s->pointer) <
		       (s->pointer >> 40 ? SAME_REGION : NEAR_MAPPING) ||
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
	advise(s, "Likely a use after free or an overflow: find the code that writes that text");
	return say(s, "Pointer %soverwritten by %stext: %s = 0x%" PRIx64 " is %s",
		   text.certain ? "" : "likely ", text.utf16 ? "UTF-16 " : "",
		   phrase_holder(s, "its value"), s->pointer, phrase_quote(s, text.text));
}

/* What is near a wild address, as the end of a sentence about it; or NULL. */
static const char *describe_neighbourhood(struct scene *s)
{
	const struct mapping *below = snapshot_mapping_below(s->snapshot, s->address);
	const struct mapping *above = snapshot_mapping_above(s->snapshot, s->address);
	bool from_below = has_access(below, FT_MAP_READ | FT_MAP_WRITE) &&
			  (s->address - below->end < s->snapshot->page_size ||
			   snapshot_mapping_at(s->snapshot, s->pointer) == below);

	if (from_below) {
		advise(s, "Likely a buffer overrun, or a pointer to freed memory: check the index "
			  "or length");
		return arena_printf(
			s->arena, "is %s%s past the end of %s",
			s->mapping ? "in a guard page, " : "",
			s->address == below->end ? "just" : phrase_size(s, s->address - below->end),
			phrase_mapping(s, below));
	}
	if (s->mapping) {
		advise(s,
		       "Likely an overrun into a guard, or memory that was reserved or given back");
		return "is in a guard page or other mapping with no access";
	}
	if (has_access(above, FT_MAP_READ | FT_MAP_WRITE) &&
	    above->start - s->address <= NEAR_START) {
		advise(s, "Likely a negative index");
		return arena_printf(s->arena, "is %s before the start of %s",
				    phrase_size(s, above->start - s->address),
				    phrase_mapping(s, above));
	}
	return NULL;
}

/* What a wild value looks like, likewise. */
static const char *describe_value(struct scene *s)
{
	const struct mapping *whole = before_truncation(s);
	uint64_t unmangled = s->pointer << SAFE_LINKING_SHIFT;

	if (s->pointer == UINT64_MAX) {
		advise(s, "Check the result of mmap() or the like against -1, not NULL");
		return "comes from a pointer of -1, which is MAP_FAILED";
	}
	if (is_usable(s, s->pointer)) {
		advise(s, "The base is a good address, so check the index");
		return arena_printf(
			s->arena, "is far outside %s, which its base points into",
			phrase_mapping(s, snapshot_mapping_at(s->snapshot, s->pointer)));
	}
	if (s->pointer < s->arch->user_end >> SAFE_LINKING_SHIFT &&
	    unmangled + (1 << SAFE_LINKING_SHIFT) > s->snapshot->heap_start &&
	    unmangled < s->snapshot->heap_end) {
		advise(s, "Likely a use after free of the object that held the pointer");
		return "looks like the link that glibc stores in a freed block";
	}
	if (whole) {
		advise(s,
		       "Likely a pointer kept in an int, or a function called with no prototype");
		return arena_printf(s->arena, "matches the low 32 bits of an address in %s",
				    phrase_mapping(s, whole));
	}
	for (int bit = LOWEST_FLIPPED_BIT;
	     bit < 64 && distance_to_mapping(s, s->pointer) > NEAR_MAPPING; bit++) {
		uint64_t flipped = s->pointer ^ 1ULL << bit;

		if (!is_usable(s, flipped))
			continue;
		advise(s, "Possibly a stray flag or tag bit; if it varies between crashes, test "
			  "the RAM");
		return arena_printf(s->arena, "is one bit (bit %d) away from an address in %s", bit,
				    phrase_mapping(s, snapshot_mapping_at(s->snapshot, flipped)));
	}
	return NULL;
}

static bool explain_wild(struct scene *s, const char *what)
{
	const char *description;

	/* A mapping that allows the access did not refuse it for its address. */
	if (has_access(s->mapping, FT_MAP_READ | FT_MAP_WRITE | FT_MAP_EXEC))
		return false;
	/* With neither the instruction nor the stack, a stack overflow looks the same. */
	if (s->arch->is_32_bit(&s->fault->regs))
		return false;
	cite_access(s);
	description = describe_neighbourhood(s) ?: describe_value(s);
	if (!description) {
		advise(s, "Likely an unset or dangling pointer; -fsanitize=address finds most");
		description = address_is_canonical(s->arch, s->address) ? "is not mapped"
									: "is no valid address";
	}
	if (scene_frame_named(s, "_int_malloc _int_free* malloc_consolidate unlink_chunk*"))
		cite(s, "The fault is inside the allocator, whose records were likely damaged "
			"earlier");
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
