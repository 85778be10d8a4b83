#include "diagnose/rules/rules.h"

#include <signal.h>

#include "model/signals.h"
#include "runtime/runtime.h"

bool explain_nothing(struct scene *s)
{
	const char *code = signal_code_name(s->fault->signal, s->fault->code);

	if (s->bad_access)
		cite(s, "%s%s%s", phrase_bad_access(s), s->mapping ? ", in " : "",
		     s->mapping ? phrase_mapping(s, s->mapping) : "");
	if (s->fault->code == SIGNAL_CODE_UNKNOWN)
		cite(s, "The record of the thread that took the signal did not fit in the buffer");
	else
		cite(s, "The kernel gave the reason as %s, and nothing that was captured says more",
		     code ?: arena_printf(s->arena, "code %d", s->fault->code));
	if (s->fault->signal == SIGSEGV && s->fault->code == SI_KERNEL && !s->bad_access)
		cite(s,
		     "It does that for some bad operands, and when it cannot deliver a signal or "
		     "return from one, as with a bad alternate stack");
	advise(s, "Read the backtrace, the instruction and the registers (--verbose)");
	return say(s, "Cause unknown: %s in %s", signal_name(s->fault->signal).text,
		   phrase_place(s));
}

bool explain_by_runtime(struct scene *s)
{
	for_each_runtime(runtime)
		if (runtime->explain && runtime->explain(s, s->report->cause.kind))
			return true;
	return false;
}

#define RULE(kind, function) { kind, function },

static const struct rule {
	enum cause_kind kind;
	bool (*explain)(struct scene *scene);
} rules[] = { RULES(RULE) };

static void (*const remarks[])(struct scene *scene) = {
	remark_last_words,     remark_generated_code,	remark_bad_free,
	remark_other_threads,  remark_failed_handler,	remark_armed_code,
	remark_related_events, remark_modified_library,
};

/* The rules that the release with version 1 of signatures had. */
static bool (*const former_rules[])(struct scene *scene) = {
	explain_seccomp,
	explain_oom_kill,
	explain_by_runtime,
	explain_stack_protector,
	explain_heap_corruption,
	explain_assertion,
	explain_abort,
	explain_killed,
	explain_overwritten_library,
	explain_truncated_file,
	explain_divide_error,
	explain_trap,
	explain_illegal_instruction,
	explain_misaligned_access,
	explain_stack_overflow,
	explain_unloaded_library,
	explain_bad_return,
	explain_null_call,
	explain_non_executable,
	explain_read_only,
	explain_poisoned_pointer,
	explain_null_dereference,
	explain_text_pointer,
	explain_wild_jump,
	explain_wild_pointer,
	explain_nothing,
};

static bool is_former(const struct rule *rule)
{
	array_for_each(former, former_rules)
		if (*former == rule->explain)
			return true;
	return false;
}

/* If a newer rule gave the cause, goes on to the one that would have, and keeps only its kind. */
static void find_former_cause(struct scene *s, const struct rule *rule)
{
	struct cause *cause = &s->report->cause, found = *cause;

	if (!is_former(rule)) {
		do
			*cause = (struct cause){ .kind = (++rule)->kind };
		while (!is_former(rule) || !rule->explain(s));
		vec_free(&cause->evidence);
		vec_free(&cause->related);
	}
	found.former_kind = cause->kind;
	found.former_subject = cause->subject;
	*cause = found;
}

void rules_apply(struct report *report, const struct address_space *space,
		 const struct stack *stack, struct module *const *modules)
{
	CLEANUP(scene_deinit) struct scene scene;
	const struct rule *rule = rules;

	scene_init(&scene, report, space, stack, modules);
	do
		report->cause.kind = rule->kind;
	while (!rule++->explain(&scene));
	find_former_cause(&scene, rule - 1);
	for_each_runtime(runtime)
		if (runtime->remark)
			runtime->remark(&scene);
	for (size_t i = 0; i < ARRAY_SIZE(remarks); i++)
		remarks[i](&scene);
}
