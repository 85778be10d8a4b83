#include "diagnose/rules.h"

#include "model/signals.h"

static bool explain_nothing(struct scene *s)
{
	const char *code = signal_code_name(s->fault->signal, s->fault->code);

	if (s->misstep)
		cite(s, "%s%s%s", phrase_misstep(s), s->mapping ? ", in " : "",
		     s->mapping ? phrase_mapping(s, s->mapping) : "");
	cite(s, "The kernel gave the reason as %s, and nothing that was captured says more",
	     code ?: arena_printf(s->arena, "code %d", s->fault->code));
	advise(s, "Read the backtrace, the instruction and the registers (--verbose)");
	return say(s, "Cause unknown: %s in %s", signal_name(s->fault->signal).text,
		   phrase_place(s));
}

static const struct rule {
	enum cause_kind kind;
	bool (*explain)(struct scene *scene);
} rules[] = {
	{ CAUSE_SECCOMP, explain_seccomp },
	{ CAUSE_OOM_KILL, explain_oom_kill },
	{ CAUSE_PANIC, explain_panic },
	{ CAUSE_STACK_SMASHING, explain_stack_protector },
	{ CAUSE_HEAP_CORRUPTION, explain_heap_corruption },
	{ CAUSE_ASSERTION, explain_assertion },
	{ CAUSE_UNCAUGHT_EXCEPTION, explain_uncaught_exception },
	{ CAUSE_ABORT, explain_abort },
	{ CAUSE_KILLED, explain_killed },
	{ CAUSE_LIBRARY_OVERWRITTEN, explain_overwritten_library },
	{ CAUSE_MAPPED_FILE_TRUNCATED, explain_truncated_file },
	{ CAUSE_LIBRARY_UNLOADED, explain_unloaded_library },
	{ CAUSE_DIVIDE_ERROR, explain_divide_error },
	{ CAUSE_TRAP, explain_trap },
	{ CAUSE_ILLEGAL_INSTRUCTION, explain_illegal_instruction },
	{ CAUSE_MISALIGNED_ACCESS, explain_misaligned_access },
	{ CAUSE_STACK_OVERFLOW, explain_stack_overflow },
	{ CAUSE_STACK_SMASHING, explain_bad_return },
	{ CAUSE_NULL_CALL, explain_null_call },
	{ CAUSE_EXECUTE_NON_EXECUTABLE, explain_non_executable },
	{ CAUSE_WRITE_TO_READ_ONLY, explain_read_only },
	{ CAUSE_POISONED_POINTER, explain_poisoned_pointer },
	{ CAUSE_NULL_DEREFERENCE, explain_null_dereference },
	{ CAUSE_TEXT_AS_POINTER, explain_text_pointer },
	{ CAUSE_WILD_JUMP, explain_wild_jump },
	{ CAUSE_WILD_POINTER, explain_wild_pointer },
	{ CAUSE_UNKNOWN, explain_nothing },
};

static void (*const remarks[])(struct scene *scene) = {
	remark_armed_code,
	remark_related_events,
	remark_modified_library,
};

void rules_apply(struct report *report, const struct address_space *space,
		 const struct stack *stack, struct module *const *modules)
{
	CLEANUP(scene_deinit) struct scene scene;
	const struct rule *rule = rules;

	scene_init(&scene, report, space, stack, modules);
	while (!rule->explain(&scene))
		rule++;
	report->cause.kind = rule->kind;
	for (size_t i = 0; i < ARRAY_SIZE(remarks); i++)
		remarks[i](&scene);
}
