/*
 * A panic that nothing recovered, or a fatal error. The thread that ends the process is then in
 * fatalpanic() or fatalthrow(), above the frames that failed. Go's signal handler turns a fault
 * into a call of sigpanic() and returns, so the kernel takes that fault for a recovered one.
 */
#include <signal.h>

#include "base/text.h"
#include "diagnose/last_words.h"
#include "diagnose/origin.h"
#include "runtime/go/go.h"

#define MAX_SEARCHED_FRAMES 512
#define FATAL "runtime.fatalpanic runtime.fatalthrow"
#define THROW "runtime.throw runtime.fatal"
#define RUNTIME "runtime.* internal/*"
#define NIL_POINTER "invalid memory address or nil pointer dereference"
#define RUNTIME_ERROR "runtime error: "
#define MEMORY_ADVICE "Find what grew or what asked for that much, or raise the limit on its memory"

static const struct {
	const char *words;
	enum cause_kind kind;
	const char *advice;
} known_errors[] = {
	{ NIL_POINTER, CAUSE_NULL_DEREFERENCE,
	  "Find where the pointer should have been set, or check it there" },
	{ "stack overflow", CAUSE_STACK_OVERFLOW,
	  "Find why the recursion in the frames below does not end" },
	{ "out of memory", CAUSE_OUT_OF_MEMORY, MEMORY_ADVICE },
	{ "cannot allocate memory", CAUSE_OUT_OF_MEMORY, MEMORY_ADVICE },
	{ "failed to reserve", CAUSE_OUT_OF_MEMORY,
	  "Raise its limit on address space (ulimit -v): Go reserves far more than it uses" },
	{ "deadlock!", CAUSE_DEADLOCK,
	  "See what each goroutine waits for, in the traceback that Go printed" },
	{ "concurrent map", CAUSE_PANIC,
	  "Guard the map with a mutex; go build -race finds the other goroutine" },
};

/* The Go function that a frame is in. The name is empty if it is in none. */
struct go_place {
	const struct go *go;
	uint64_t bias;
	char name[GO_NAME_SIZE];
};

static struct go_place place_of(const struct address_space *space, const struct stack_frame *frame)
{
	const struct code_range *range = layout_find(space->layout, frame_lookup_pc(frame));
	const struct interpreter *owner = interpreter_with_tables(range);
	struct go_function function;
	struct go_place place = {};

	if (!owner || owner->runtime != &go_runtime)
		return place;
	place.go = (const struct go *)owner;
	place.bias = range->bias;
	if (!go_function_at(place.go->table, frame_lookup_pc(frame) - place.bias, &function) ||
	    !go_name(place.go->table, function.name, place.name))
		place.name[0] = '\0';
	return place;
}

/* The index of the first frame from `start` on whose function matches; else the count. */
static size_t find_frame(const struct address_space *space, const struct stack *stack, size_t start,
			 const char *globs)
{
	for (size_t i = start; i < MIN(stack->frames.count, MAX_SEARCHED_FRAMES); i++) {
		struct go_place place = place_of(space, &stack->frames.items[i]);

		if (matches_any(place.name, globs))
			return i;
	}
	return stack->frames.count;
}

/* What the thread that ended the process had to say. */
struct go_death {
	struct stack stack;
	size_t fatal; /* the index of the frame that is in FATAL */
	bool is_panic;
	const char *message; /* or NULL */
};

static void go_death_deinit(struct go_death *death)
{
	stack_deinit(&death->stack);
}

static bool read_death(const struct address_space *space, const struct snapshot_thread *thread,
		       struct arena *arena, struct go_death *death)
{
	struct reader reader = reader_of_copy(space->memory, space->layout);
	const struct stack_frame *frames;
	struct go_place place;

	unwind(space, &thread->regs, MAX_SEARCHED_FRAMES, &death->stack);
	frames = death->stack.frames.items;
	death->fatal = find_frame(space, &death->stack, 0, FATAL);
	/* If the goroutine's stack was not copied, only the part on the system stack shows. */
	if (death->fatal == death->stack.frames.count)
		death->fatal = find_frame(space, &death->stack, 0, "runtime.fatal*.func*");
	if (death->fatal == death->stack.frames.count)
		return false;
	place = place_of(space, &frames[death->fatal]);
	death->is_panic = starts_with(place.name, "runtime.fatalpanic");
	if (death->is_panic)
		death->message = go_panic_message(
			place.go, &reader, place.bias,
			go_current_g(place.go, &reader, place.bias, &thread->regs), arena);
	else if (find_frame(space, &death->stack, death->fatal, THROW) == death->fatal + 1 &&
		 death->fatal + 1 < death->stack.frames.count)
		death->message = go_throw_message(place.go, &reader, place.bias,
						  &frames[death->fatal + 1], arena);
	return true;
}

static bool has_go(const struct address_space *space, const struct snapshot_thread *thread)
{
	return place_of(space, &(struct stack_frame){ thread->regs, .interrupted = true }).go;
}

static const struct snapshot_thread *find_ender(const struct snapshot *snapshot,
						const struct address_space *space)
{
	vec_for_each(thread, &snapshot->threads)
		if ((thread->fatal.signal == SIGABRT ||
		     streq(snapshot->arch->syscall_name(thread->syscall), "exit_group")) &&
		    has_go(space, thread))
			return thread;
	return NULL;
}

/* A deferred function may have recovered from the fault, and then panicked for another reason. */
static bool is_about_fault(const struct address_space *space, const struct go_death *death,
			   size_t sigpanic)
{
	for (size_t i = death->fatal; i < sigpanic; i++) {
		struct go_place place = place_of(space, &death->stack.frames.items[i]);

		if (!matches_any(place.name, RUNTIME))
			return death->message && strstr(death->message, NIL_POINTER);
	}
	return true;
}

static void consider_fault(const struct address_space *space, const struct stack_frame *frame,
			   const struct fault *fault, const struct fault **newest)
{
	uint64_t pc = fault->regs.value[REGISTER_PC];

	if (fault_is_synchronous(fault) &&
	    (pc == frame_pc(frame) || !layout_find(space->layout, pc)) &&
	    (!*newest || fault->time > (*newest)->time))
		*newest = fault;
}

/*
 * The goroutine may have gone on to another thread since, and its stack may have been moved. So the
 * fault is known by its pc, and gets the stack's present addresses.
 */
static bool find_fault(const struct snapshot *snapshot, const struct address_space *space,
		       const struct go_death *death, struct fault *fault)
{
	size_t sigpanic = find_frame(space, &death->stack, death->fatal, "runtime.sigpanic");
	const struct fault *newest = NULL;
	const struct stack_frame *frame;
	bool pushed;

	if (sigpanic + 1 >= death->stack.frames.count || !is_about_fault(space, death, sigpanic))
		return false;
	frame = &death->stack.frames.items[sigpanic + 1];
	vec_for_each(thread, &snapshot->threads) {
		consider_fault(space, frame, &thread->recovered, &newest);
		/* Go's stacks are so close that the kernel may think a handler is still running. */
		vec_for_each(handled, &thread->handled)
			consider_fault(space, frame, handled, &newest);
	}
	if (!newest)
		return false;
	*fault = *newest;
	/* After a call to nowhere, sigpanic() takes the place of the function that was called. */
	pushed = fault->regs.value[REGISTER_PC] != frame_pc(frame) &&
		 space->arch->link_register == REGISTER_NONE;
	register_set(&fault->regs, REGISTER_SP, frame_sp(frame) - (pushed ? sizeof(uint64_t) : 0));
	register_set(&fault->regs, REGISTER_FP, frame->regs.value[REGISTER_FP]);
	return true;
}

/* For SIGQUIT, Go prints its goroutines and exits from the handler. */
static bool find_quit(const struct snapshot *snapshot, const struct address_space *space,
		      const struct stack *stack, struct fault *fault)
{
	size_t at = find_frame(space, stack, 0, "runtime.sighandler");

	while (at < stack->frames.count && !stack->frames.items[at].signal_frame)
		at++;
	if (at + 1 >= stack->frames.count)
		return false;
	vec_for_each(event, &snapshot->events)
		if (event->type == EVENT_SIGNAL && event->signal == SIGQUIT)
			*fault = (struct fault){ .time = event->time,
						 .signal = SIGQUIT,
						 .regs = stack->frames.items[at + 1].regs };
	return fault->signal;
}

bool go_find_origin(const struct snapshot *snapshot, const struct address_space *space,
		    struct origin *origin)
{
	const struct snapshot_thread *ender = find_ender(snapshot, space);
	CLEANUP(go_death_deinit) struct go_death death = {};
	AUTO_ARENA arena = {};

	*origin = (struct origin){ .thread = ender };
	if (!ender)
		return false;
	if (!read_death(space, ender, &arena, &death))
		return find_quit(snapshot, space, &death.stack, &origin->fault);
	if (find_fault(snapshot, space, &death, &origin->fault)) {
		register_set(&origin->fault.regs, REGISTER_TLS, ender->regs.value[REGISTER_TLS]);
		origin->unrecovered_faults = 1;
		return true;
	}
	origin->fault = ender->fatal.signal
				? ender->fatal
				: (struct fault){ .time = snapshot->time, .regs = ender->regs };
	origin->reporting_frames = death.fatal + 1;
	return true;
}

static bool read_scene(struct scene *s, struct go_death *death)
{
	const struct snapshot_thread *ender = find_ender(s->snapshot, s->space);

	return ender && ender->tid == s->report->tid &&
	       read_death(s->space, ender, s->arena, death);
}

/* Of a runtime error's text, the part that has no values in it. */
static const char *error_class(const char *message, struct arena *arena)
{
	if (!starts_with(message, RUNTIME_ERROR))
		return NULL;
	return arena_copy(arena, message, strcspn(message, "[0123456789"));
}

bool go_explain(struct scene *s, enum cause_kind kind)
{
	CLEANUP(go_death_deinit) struct go_death death = {};
	struct cause *cause = &s->report->cause;
	const char *what;

	if (kind != CAUSE_PANIC || fault_is_synchronous(s->fault) || !read_scene(s, &death))
		return false;
	what = death.is_panic ? "Go panic" : "Go fatal error";
	if (backtrace_own_frame(&s->report->backtrace) &&
	    !frame_is_runtime(backtrace_own_frame(&s->report->backtrace)))
		cite(s, "In %s", phrase_place(s));
	cite(s, death.is_panic ? "No deferred function recovered from it"
			       : "The runtime gave up; recover() cannot stop that");
	advise(s, "Start from its message, and handle the error where it arose");
	if (!death.message)
		return say(s, "%s, whose message was not copied", what);
	cause->subject = death.is_panic ? error_class(death.message, s->arena) : NULL;
	/* A program's own message may say anything. */
	array_for_each(known, known_errors) {
		if ((death.is_panic && !cause->subject) || !strstr(death.message, known->words))
			continue;
		cause->kind = known->kind;
		cause->subject = NULL;
		advise(s, "%s", known->advice);
	}
	return say(s, "%s: %s", what, quote_message(s, death.message));
}

void go_remark(struct scene *s)
{
	CLEANUP(go_death_deinit) struct go_death death = {};

	if (fault_is_synchronous(s->fault) && read_scene(s, &death) && death.message)
		cite(s, "Go made it a %s: %s", death.is_panic ? "panic" : "fatal error",
		     quote_message(s, death.message));
}
