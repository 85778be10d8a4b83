/* A stack that ran out, and one whose return address was overwritten. */
#include <ctype.h>
#include <signal.h>

#include "diagnose/addresses.h"
#include "diagnose/bad_value.h"
#include "diagnose/recursion.h"
#include "diagnose/rules/rules.h"

#define NEAR_STACK_POINTER 128ULL
#define FARTHEST_PROBE (256 << 10)
#define WIDEST_GUARD (1 << 20) /* the gap that the kernel keeps below the main stack */
#define LARGEST_SIGNAL_FRAME (12 << 10)
#define LARGEST_FRAME (256ULL << 20)
#define LARGE_ROUND (16 << 10)
#define SMALL_STACK (1 << 20)
#define BYTES_BELOW_SIGNATURE 5
#define BELOW_SIGNATURE ((1ULL << 8 * BYTES_BELOW_SIGNATURE) - 1)

enum stack_kind {
	STACK_OF_PROCESS,
	STACK_OF_THREAD,
	STACK_FOR_SIGNALS,
	STACK_OF_COROUTINE,
};

struct full_stack {
	const struct mapping *mapping;
	enum stack_kind kind;
	uint64_t low, high; /* what the thread could use */
	size_t frames;	    /* how many of those that were unwound are on it */
};

static const struct mapping *writable_at(const struct scene *s, uint64_t address)
{
	const struct mapping *mapping = snapshot_mapping_at(s->snapshot, address);

	return has_access(mapping, FT_MAP_WRITE) ? mapping : NULL;
}

static uint64_t fault_sp(const struct scene *s)
{
	return s->fault->regs.value[REGISTER_SP];
}

/* The stack that the thread began on. Another thread's ends at its control block. */
static const struct mapping *first_stack(const struct scene *s)
{
	return writable_at(s, s->report->tid == s->snapshot->pid
				      ? s->snapshot->stack_start
				      : s->fault->regs.value[REGISTER_TLS]);
}

/* At the stack pointer, or at a fixed distance from it, as a probe for room is. */
static bool is_at_stack_pointer(const struct scene *s)
{
	uint64_t sp = fault_sp(s);

	if (s->access && s->access->base == REGISTER_SP && s->access->index == REGISTER_NONE)
		return s->address >= sp || sp - s->address < FARTHEST_PROBE;
	return s->address + NEAR_STACK_POINTER - sp <= 2 * NEAR_STACK_POINTER;
}

/*
 * All that lies between a frame's stack pointer and its caller's should be usable. If the address
 * is there, the frame hangs over the end of the stack, whatever else is mapped where it landed.
 */
static const struct mapping *stack_by_callers(const struct scene *s)
{
	const struct stack_frame *frames = s->stack->frames.items;

	if (s->address < fault_sp(s) && !is_at_stack_pointer(s))
		return NULL;
	for (size_t i = 1; i < s->stack->frames.count && !frames[i - 1].signal_frame; i++) {
		uint64_t inner = frame_sp(&frames[i - 1]), outer = frame_sp(&frames[i]);

		if (outer <= s->address || !writable_at(s, outer))
			continue;
		/* A guessed frame, or a huge one with a good stack pointer, may be another stack's.
		 */
		if (!is_at_stack_pointer(s) && writable_at(s, inner) &&
		    (frames[i].guessed || outer - inner > LARGEST_FRAME))
			return NULL;
		return writable_at(s, outer);
	}
	return NULL;
}

/* For code that cannot be unwound, such as a JIT's in the middle of building a frame. */
static const struct mapping *stack_by_position(const struct scene *s)
{
	const struct mapping *first = first_stack(s), *above;

	if (!is_at_stack_pointer(s))
		return NULL;
	/* An array's size can be so large that the stack pointer wraps round. */
	if (first && first == writable_at(s, s->fault->regs.value[REGISTER_FP]) &&
	    !writable_at(s, fault_sp(s)) && s->stack->frames.count < 2 &&
	    (int64_t)fault_sp(s) < (int64_t)first->start && s->access && s->access->writes)
		return first;
	if (first && first->start - s->address <= WIDEST_GUARD)
		return first;
	if (last_unmapping(s, s->address))
		return NULL;
	if (s->hidden_mapping)
		return writable_at(s, s->address);
	above = snapshot_mapping_above(s->snapshot, s->address);
	return has_access(above, FT_MAP_WRITE) &&
			       above->start - s->address <= s->snapshot->page_size
		       ? above
		       : NULL;
}

static void measure(const struct scene *s, const struct mapping *mapping, struct full_stack *stack)
{
	const struct stack_frame *frames = s->stack->frames.items;
	uint64_t page = s->snapshot->page_size;

	*stack = (struct full_stack){ mapping, STACK_OF_COROUTINE, mapping->start, mapping->end,
				      s->stack->frames.count };
	if (mapping == snapshot_mapping_at(s->snapshot, s->snapshot->stack_start)) {
		stack->kind = STACK_OF_PROCESS;
	} else if (mapping == first_stack(s)) {
		stack->kind = STACK_OF_THREAD;
		stack->high =
			MIN(mapping->end, (s->fault->regs.value[REGISTER_TLS] | (page - 1)) + 1);
	}
	/* MADV_GUARD_INSTALL puts a guard inside a mapping, which may hold many stacks. */
	if (s->hidden_mapping == mapping)
		stack->low = MIN(stack->high, (s->address | (page - 1)) + 1);
	for (size_t i = 0; i + 1 < s->stack->frames.count; i++) {
		uint64_t next = frame_sp(&frames[i + 1]);

		if (frame_sp(&frames[i]) < stack->low ||
		    (next >= frame_sp(&frames[i]) && next < stack->high))
			continue;
		stack->frames = i + 1;
		if (frames[i].signal_frame)
			stack->kind = STACK_FOR_SIGNALS;
		break;
	}
}

/* The kernel grows the main stack on demand. */
static uint64_t allowed_size(const struct scene *s, const struct full_stack *stack)
{
	bool limited = stack->kind == STACK_OF_PROCESS && !(s->snapshot->stack_limit >> 40);

	return limited ? s->snapshot->stack_limit : stack->high - stack->low;
}

static const char *phrase_stack(const struct scene *s, const struct full_stack *stack)
{
	const char *size = phrase_size(s, allowed_size(s, stack));

	/* Such stacks are cut from larger mappings, so their sizes are not known. */
	if (stack->kind == STACK_FOR_SIGNALS)
		return "the alternate signal stack";
	if (stack->kind == STACK_OF_COROUTINE)
		return "a stack that the program made, such as a coroutine's or a signal stack";
	return arena_printf(s->arena, "the thread's stack of %s", size);
}

static const char *phrase_enlarging(const struct full_stack *stack)
{
	static const char *const ways[] = {
		[STACK_OF_PROCESS] = "raise the stack's limit (ulimit -s, or LimitSTACK=)",
		[STACK_OF_THREAD] = "give the thread a larger stack",
		[STACK_FOR_SIGNALS] = "give sigaltstack() more room",
		[STACK_OF_COROUTINE] = "make that stack larger",
	};

	return ways[stack->kind];
}

/* When a signal's frame does not fit, the kernel raises a SIGSEGV with no bad access. */
static bool find_no_room_for_signal(struct scene *s, struct full_stack *stack)
{
	const struct mapping *mapping = writable_at(s, fault_sp(s));

	if (s->fault->signal != SIGSEGV || s->fault->code != SI_KERNEL || s->bad_access ||
	    !s->instruction || s->instruction->kind == INSTRUCTION_PRIVILEGED)
		return false;
	if (!mapping && s->stack->frames.count > 1)
		mapping = writable_at(s, frame_sp(&s->stack->frames.items[1]));
	if (!mapping)
		return false;
	measure(s, mapping, stack);
	if ((int64_t)(fault_sp(s) - (stack->high - allowed_size(s, stack))) >= LARGEST_SIGNAL_FRAME)
		return false;
	cite(s, "There was likely no room for a signal's frame in what was left of %s",
	     phrase_stack(s, stack));
	return true;
}

static bool find_access_past_end(struct scene *s, struct full_stack *stack)
{
	const struct mapping *mapping;

	if (!is_data_access(s) || has_access(s->mapping, FT_MAP_WRITE) ||
	    (s->address_recovered && address_is_canonical(s->arch, fault_sp(s))))
		return false;
	mapping = stack_by_callers(s) ?: stack_by_position(s);
	if (!mapping)
		return false;
	measure(s, mapping, stack);
	cite(s, "%s, %s below %s%s", phrase_bad_access(s), phrase_size(s, stack->low - s->address),
	     phrase_stack(s, stack),
	     has_access(s->mapping, FT_MAP_READ | FT_MAP_EXEC)
		     ? arena_printf(s->arena, ", past its guard page and in %s",
				    phrase_mapping(s, s->mapping))
	     : s->mapping || s->hidden_mapping ? ", in its guard page"
					       : "");
	return true;
}

static bool say_recursion(struct scene *s, const struct full_stack *stack,
			  const struct recursion *recursion)
{
	uint64_t round = recursion->bytes / recursion->rounds;
	AUTO_STRBUF others = {};

	for (size_t i = 1; i < recursion->member_count && recursion->members[i]->function; i++)
		strbuf_printf(&others, "%s%s", i == 1 ? ", through " : ", ",
			      phrase_function(s, recursion->members[i]));
	cite(s, "Each round of the recursion takes about %s", phrase_size(s, round));
	if (round >= LARGE_ROUND)
		advise(s, "Look for a missing end to the recursion; if it is meant, move its large "
			  "locals off the stack");
	else if (allowed_size(s, stack) < SMALL_STACK || stack->kind >= STACK_FOR_SIGNALS)
		advise(s,
		       "Look for a missing end to the recursion, or for input that nests too "
		       "deeply; or %s",
		       phrase_enlarging(stack));
	else
		advise(s,
		       "Look for a missing end to the recursion, or for input that is too long or "
		       "nests too deeply");
	return say(s, "Stack overflow: %s recursed %s%zu times%s",
		   phrase_function(s, recursion->members[0]),
		   s->report->backtrace.incomplete ? "at least " : "", recursion->rounds,
		   strbuf_string(&others));
}

/* The function that a stack frame belongs to, rather than one that was inlined in it. */
static const struct frame *named_frame(const struct scene *s, const struct stack_frame *frame)
{
	vec_for_each(named, &s->report->backtrace.frames)
		if (named->address == frame_pc(frame) && !named->inlined &&
		    named->language == LANGUAGE_NATIVE)
			return named;
	return NULL;
}

/* Whatever took at least half of the stack is to blame. The last frame is only the last straw. */
static bool say_what_filled(struct scene *s, const struct full_stack *stack)
{
	const struct stack_frame *frames = s->stack->frames.items, *largest = frames;
	uint64_t largest_size = 0, unwound = 0;
	bool whole = s->stack->end == STACK_COMPLETE || stack->frames < s->stack->frames.count;
	struct recursion recursion;

	for (size_t i = 0; i + 1 < stack->frames; i++) {
		uint64_t size = frame_sp(&frames[i + 1]) - frame_sp(&frames[i]);

		unwound += size;
		if (size > largest_size) {
			largest = &frames[i];
			largest_size = size;
		}
	}
	if (recursion_find(s, stack->frames, &recursion) && recursion.bytes &&
	    recursion.bytes >= unwound / 2)
		return say_recursion(s, stack, &recursion);
	if (largest_size >= (whole ? unwound : allowed_size(s, stack)) / 2 &&
	    largest_size >= s->snapshot->page_size && named_frame(s, largest)) {
		advise(s, "Move large or variable-length arrays off the stack, or %s",
		       phrase_enlarging(stack));
		return say(s, "Stack overflow in %s, whose frame takes %s",
			   phrase_frame(s, named_frame(s, largest)), phrase_size(s, largest_size));
	}
	if (whole) {
		advise(s, "No recursion or one large frame filled it, so %s",
		       phrase_enlarging(stack));
	} else if (stack->low - s->address > WIDEST_GUARD && s->bad_access) {
		advise(s, "Check the size given to alloca() or to a variable-length array there");
	} else {
		cite(s, "Too few of its frames could be followed to tell what filled it");
		advise(s, "Look for deep recursion or large local arrays, or %s",
		       phrase_enlarging(stack));
	}
	return say(s, "Stack overflow in %s", phrase_place(s));
}

bool explain_stack_overflow(struct scene *s)
{
	struct full_stack stack;

	if (!s->stack->frames.count || s->arch->is_32_bit(&s->fault->regs) ||
	    (!find_no_room_for_signal(s, &stack) && !find_access_past_end(s, &stack)))
		return false;
	say_what_filled(s, &stack);
	if (stack.kind == STACK_OF_PROCESS && s->bad_access && s->address < stack.low &&
	    stack.high - s->address + WIDEST_GUARD < s->snapshot->stack_limit) {
		cite(s, "The kernel refused to grow the stack beyond %s, short of its limit",
		     phrase_size(s, stack.high - stack.low));
		advise(s,
		       "Look for what filled it, and for a limit on address space (ulimit -v) or a "
		       "mapping in its way");
	}
	return true;
}

/* A failed check of a signature stops some CPUs. Others spoil the address, and then go to it. */
static bool failed_signature_check(const struct scene *s)
{
	return s->fault->signal == SIGILL && fault_is_synchronous(s->fault) &&
	       s->fault_class == FAULT_SIGNATURE && s->instruction && s->instruction->checks_link;
}

/* A check that fails spoils the bytes that held the signature, so only the others may be text. */
static bool return_address_as_text(const struct scene *s, struct value_text *text)
{
	if (value_as_text(s->address, text) && text->certain)
		return true;
	return s->arch->return_address_mask != UINT64_MAX && isprint((int)(s->address >> 56)) &&
	       value_as_text(s->address & BELOW_SIGNATURE, text) &&
	       strlen(text->text) == BYTES_BELOW_SIGNATURE;
}

bool explain_bad_return(struct scene *s)
{
	struct value_text text;

	if (failed_signature_check(s)) {
		s->by_return = true;
		s->address = s->fault->regs.value[s->arch->link_register];
		cite(s, "The CPU found its signature to be wrong");
	}
	if (!s->by_return)
		return false;
	if (return_address_as_text(s, &text)) {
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

/* The first fault is the cause, but one in its handler explains why the handler said nothing. */
void remark_failed_handler(struct scene *s)
{
	const struct snapshot_thread *thread = scene_thread(s, s->report->tid);
	size_t nested = 0;

	vec_for_each(frame, &s->stack->frames)
		nested += frame->signal_frame;
	if (nested > 1 && s->report->unrecovered_faults == FT_HANDLED_FAULTS) {
		cite(s,
		     "This is in a handler that faulted again each time it ran, at least %zu "
		     "times; "
		     "the first fault is further out in the stack",
		     nested);
		advise(s,
		       "Fix the handler, or install it with SA_RESETHAND, to see the first fault");
	} else if (s->report->handled && thread && fault_is_synchronous(&thread->fatal) &&
		   thread->fatal.regs.value[REGISTER_PC] != s->fault->regs.value[REGISTER_PC]) {
		uint64_t sp = thread->fatal.regs.value[REGISTER_SP];

		cite(s, thread->fatal.address + s->snapshot->page_size - sp <
					2 * s->snapshot->page_size
				? "Its handler then overflowed the stack that it ran on"
				: "Its handler then had a fault of its own");
	}
}
