#include "runtime/interpreter.h"

#include "runtime/fatal.h"

bool script_thread_add(struct script_thread *thread, struct script_frame frame)
{
	if (thread->frames.count >= thread->max_frames)
		return false;
	vec_push(&thread->frames, frame);
	return true;
}

void script_thread_end_run(struct script_thread *thread, uint64_t stack_address)
{
	if (!thread->frames.count || vec_last(&thread->frames)->ends_run)
		return;
	vec_last(&thread->frames)->ends_run = true;
	vec_last(&thread->frames)->stack_address = stack_address;
}

bool script_thread_has_in_stack(const struct script_thread *thread, uint64_t address)
{
	uint64_t sp = thread->regs->value[REGISTER_SP], block = thread->regs->value[REGISTER_TLS];

	return address >= sp && (block < sp || address <= block);
}

bool script_thread_found(const struct script_thread *thread, uint64_t list, uint64_t *found)
{
	struct reader reader = thread->reader;

	*found = read_word(&reader, ft_found_address(thread->regs->value[REGISTER_TLS], list));
	return !reader.failed;
}

static struct interpreter *recognise(struct exports *exports, int fd)
{
	if (!exports_init(exports, fd) || !runtime_arch_of(exports->machine))
		return NULL;
	for_each_runtime(runtime) {
		struct interpreter *found = runtime->recognise ? runtime->recognise(exports) : NULL;

		if (found) {
			found->runtime = runtime;
			found->arch = runtime_arch_of(exports->machine);
			return found;
		}
	}
	return NULL;
}

const struct interpreter *interpreter_of(struct module *module)
{
	struct interpreter **known = module_interpreter(module);
	struct exports exports;

	if (!*known)
		*known = recognise(&exports, module_file(module)->fd)
				 ?: must_calloc(1, sizeof(**known));
	return (*known)->runtime ? *known : NULL;
}

bool interpreter_step(const struct layout *layout, const struct memory *memory,
		      const struct stack_frame *frame, struct stack_frame *caller)
{
	const struct code_range *code = layout_find(layout, frame_lookup_pc(frame));

	if (!code || !code->generated)
		return false;
	vec_for_each(range, &layout->ranges) {
		const struct interpreter *found =
			range->module ? interpreter_of(range->module) : NULL;
		struct script_thread thread = { .bias = range->bias };

		if (!found || found->problem[0] || !found->runtime->step)
			continue;
		thread.reader = reader_of_copy(memory, layout);
		*caller = (struct stack_frame){};
		if (found->runtime->step(found, &thread, frame, caller))
			return true;
	}
	return false;
}

const struct interpreter *interpreter_with_tables(const struct code_range *range)
{
	const struct interpreter *found =
		range && range->module ? interpreter_of(range->module) : NULL;

	return found && found->runtime->unwind ? found : NULL;
}

bool interpreter_plan(int fd, struct plan *plan)
{
	struct exports exports;
	AUTO_FREE struct interpreter *found = recognise(&exports, fd);

	if (!found || found->problem[0] || !found->runtime->write_plan)
		return false;
	*plan = (struct plan){ .code.code_shift = exports_code_shift(&exports) };
	found->runtime->write_plan(found, plan);
	if (found->runtime->fatal && found->runtime->fatal->write_plan)
		found->runtime->fatal->write_plan(found, plan);
	plan_finish(plan);
	return true;
}
