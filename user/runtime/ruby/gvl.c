/* Tells when native code has called Ruby's API on a thread that does not hold the GVL. */
#include "base/text.h"
#include "diagnose/wording.h"
#include "runtime/ruby/ruby.h"

/* Much else of the API is plain C, which any thread may call. */
#define NEEDS_GVL                                                                                 \
	"rb_funcall* rb_yield* *_eval_string* rb_proc_call* rb_block_call* rb_protect rb_ensure " \
	"rb_rescue* rb_raise rb_exc_raise rb_sys_fail* rb_gc_start rb_intern* rb_data_* "         \
	"rb_str_* rb_utf8_str_new* rb_enc_str_new* rb_ary_* rb_hash_* rb_class_new_instance*"
#define GIVES_UP_GVL "rb_nogvl rb_thread_call_without_gvl*"
#define TAKES_GVL "rb_thread_call_with_gvl"

static const struct code_range *ruby_at(const struct scene *s, const struct frame *frame)
{
	const struct code_range *range = layout_find(s->space->layout, frame->address);
	const struct interpreter *found =
		range && range->module ? interpreter_of(range->module) : NULL;

	return found && found->runtime == &ruby_runtime && !found->problem[0] ? range : NULL;
}

/* Whether Ruby is running, and has no thread for the one that crashed. */
static bool is_foreign_thread(const struct scene *s, const struct code_range *range)
{
	const struct ruby *ruby = (const struct ruby *)interpreter_of(range->module);
	struct script_thread thread = { .reader =
						reader_of_copy(s->space->memory, s->space->layout),
					.bias = range->bias,
					.regs = &s->fault->regs };

	return read_word(&thread.reader, range->bias + ruby->vm) &&
	       !ruby_find_context(ruby, &thread) && !thread.reader.failed;
}

void ruby_remark(struct scene *s)
{
	const struct backtrace *backtrace = &s->report->backtrace;
	const struct frame *api = backtrace_own_frame(backtrace), *outer;
	const struct code_range *range = api ? ruby_at(s, api) : NULL;
	const struct frame *last = range ? vec_last(&backtrace->frames) : NULL;
	struct cause *cause = &s->report->cause;

	if (!range || (!s->bad_access && cause->kind != CAUSE_ABORT) ||
	    cause->kind == CAUSE_STACK_OVERFLOW)
		return;
	for (; api < last && ruby_at(s, api + 1) == range; api++)
		if (matches_any(api->function, TAKES_GVL))
			return;
	if (api == last || !matches_any(api->function, NEEDS_GVL))
		return;
	for (outer = api + 1; outer <= last && !ruby_at(s, outer);)
		outer++;
	if (outer <= last && matches_any(outer->function, GIVES_UP_GVL)) {
		cite(s, "%s", cause->summary);
		cite(s, "%s() had given up the GVL", outer->function);
		advise(s, "Make the call through rb_thread_call_with_gvl()");
		say(s, "Ruby's API was called without the GVL: %s()", api->function);
	} else if (outer > last && is_foreign_thread(s, range)) {
		cite(s, "%s", cause->summary);
		advise(s, "Pass the work to a thread of Ruby's: no other can take the GVL");
		say(s, "Ruby's API was called on a thread that is not Ruby's: %s()", api->function);
	}
}
