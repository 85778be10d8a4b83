/* Tells which thread holds the GIL, and when native code has called Python's API without it. */
#include "base/text.h"
#include "diagnose/wording.h"
#include "runtime/python/python.h"

#define API "Py[A-Z_]* _Py[A-Z_]*"

/* What may be called without the GIL, or gives it up while it runs. */
#define NEEDS_NO_GIL                                                                              \
	"PyMem_Raw* _PyMem_Raw* PyGILState_* _PyGILState_* PyThread* _PyThread* "                 \
	"PyInterpreterState_* "                                                                   \
	"PyEval_*Thread* PyEval_*Lock PyMutex_* PyOS_* _PyOS_* Py_Initialize* Py_PreInitialize* " \
	"Py_Finalize* Py_*Main Py_*Interpreter* Py_*Locale* Py_AddPendingCall PyConfig_* "        \
	"Py_FatalError _Py_FatalError* PyErr_SetInterrupt* _Py_read _Py_write* _Py_open* "        \
	"_Py_fstat*"

static bool lacks_gil(const struct python *python, struct script_thread *thread, uint64_t state)
{
	const struct python_offsets *at = &python->at;

	if (at->running_thread)
		return read_word(&thread->reader,
				 thread->bias + python->runtime + at->running_thread) != state;
	return !(read_number(&thread->reader, state + at->thread_status, sizeof(uint32_t)) &
		 at->status_active);
}

static bool gil_can_be_read(const struct python *python, struct script_thread *thread)
{
	const struct python_offsets *at = &python->at;
	uint64_t runtime = thread->bias + python->runtime;
	uint64_t first = read_word(&thread->reader, runtime + at->first_interpreter);

	/* The place of running_thread depends on the C library's types: its neighbour confirms it.
	 */
	return first && (!at->running_thread ||
			 read_word(&thread->reader, runtime + at->gil_interpreter) == first);
}

static bool surely_lacks_gil(const struct python *python, struct script_thread *thread)
{
	return gil_can_be_read(python, thread) && python_each_state(python, thread, lacks_gil);
}

static bool any_state(const struct python *python, struct script_thread *thread, uint64_t state)
{
	return true;
}

bool python_holds_gil(const struct interpreter *interpreter, struct script_thread *thread)
{
	const struct python *python = (const struct python *)interpreter;

	/* A walk also stops at a state that is damaged, so first see that none is. */
	return gil_can_be_read(python, thread) && python_each_state(python, thread, any_state) &&
	       !python_each_state(python, thread, lacks_gil) && !thread->reader.failed;
}

static const struct code_range *python_at(const struct scene *s, const struct frame *frame)
{
	const struct code_range *range = layout_find(s->space->layout, frame->address);
	const struct interpreter *found =
		range && range->module ? interpreter_of(range->module) : NULL;

	return found && found->runtime == &python_runtime && !found->problem[0] ? range : NULL;
}

void python_remark(struct scene *s)
{
	const struct backtrace *backtrace = &s->report->backtrace;
	const struct frame *api = backtrace_own_frame(backtrace);
	const struct code_range *range = api ? python_at(s, api) : NULL;
	struct script_thread thread = { .reader =
						reader_of_copy(s->space->memory, s->space->layout),
					.regs = &s->fault->regs };
	struct cause *cause = &s->report->cause;
	const char *caller;

	if (!range || (!s->bad_access && cause->kind != CAUSE_ABORT) ||
	    cause->kind == CAUSE_STACK_OVERFLOW)
		return;
	/* The loop runs only with the GIL. A thread that lacks it below one has given it up itself.
	 */
	for (; api < vec_last(&backtrace->frames) && python_at(s, api + 1) == range; api++)
		if (matches_any(api->function, python_runtime.loops))
			return;
	thread.bias = range->bias;
	if (api == vec_last(&backtrace->frames) || !matches_any(api->function, API) ||
	    matches_any(api->function, NEEDS_NO_GIL) ||
	    !surely_lacks_gil((const struct python *)interpreter_of(range->module), &thread))
		return;
	caller = api[1].function ? arena_printf(s->arena, "%s()", api[1].function)
				 : base_name(api[1].module ?: "generated code");
	cite(s, "%s", cause->summary);
	cite(s, "%s called %s(), and this thread did not hold the GIL", caller, api->function);
	advise(s,
	       "Take it first, with PyGILState_Ensure(); from ctypes, load the library with PyDLL");
	say(s, "Python's API was called without the GIL: %s()", api->function);
}
