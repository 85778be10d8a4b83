/*
 * The VM has a ring of ractors, and each ractor a ring of threads. A ring's head is a node like the
 * others, and is told from a thread by not pointing to the VM. That test also guards against the
 * offsets in a ractor, which are the likeliest to differ in another build: the main ractor's
 * threads are found without them.
 */
#include "runtime/ruby/ruby.h"

/* Goes to `ours` if RUBY_THREAD is the thread that the plan runs on. */
static void plan_match(const struct ruby_offsets *at, struct plan *plan, int ours)
{
	int other = plan_new_label(plan), same = plan_new_label(plan);

	plan_peek(plan, RUBY_OBJECT, RUBY_THREAD, at->thread_vm);
	plan_if(plan, RUBY_OBJECT, FT_PLAN_IF_UNEQUAL, RUBY_VM, 0, other);
	if (at->thread_native)
		plan_peek(plan, RUBY_OBJECT, RUBY_THREAD, at->thread_native);
	plan_peek(plan, RUBY_OBJECT, at->thread_native ? RUBY_OBJECT : RUBY_THREAD, at->thread_id);
	plan_if_this_thread(plan, RUBY_OBJECT, same);
	plan_go_to(plan, other);
	plan_label(plan, same);
	plan_peek(plan, RUBY_CONTEXT, RUBY_THREAD, at->thread_context);
	plan_peek(plan, RUBY_OBJECT, RUBY_CONTEXT, at->context_frame);
	plan_if_not_zero(plan, RUBY_OBJECT, ours);
	plan_label(plan, other);
}

void ruby_plan_context(const struct ruby *ruby, struct plan *plan, int unknown)
{
	const struct ruby_offsets *at = &ruby->at;
	int each_ring = plan_new_label(plan), each_thread = plan_new_label(plan);
	int next_ractor = plan_new_label(plan), ours = plan_new_label(plan);
	int none = plan_new_label(plan);

	plan_load(plan, RUBY_VM, FT_PLAN_BIAS, (int64_t)ruby->vm);
	/* Of a server's many threads, the one that is sampled is usually the one that has the lock.
	 */
	if (at->ractor_running) {
		plan_peek(plan, RUBY_OBJECT, RUBY_VM, at->vm_main_ractor);
		plan_peek(plan, RUBY_OBJECT, RUBY_OBJECT, at->ractor_running);
		plan_peek(plan, RUBY_THREAD, RUBY_OBJECT, at->context_thread);
		plan_match(at, plan, ours);
	}
	plan_add(plan, RUBY_RACTOR, RUBY_VM, at->vm_ractors);
	plan_peek(plan, RUBY_FIRST_THREAD, RUBY_VM, at->vm_main_thread);

	plan_label(plan, each_ring);
	plan_add(plan, RUBY_THREAD, RUBY_FIRST_THREAD, 0);
	plan_label(plan, each_thread);
	plan_match(at, plan, ours);
	plan_peek(plan, RUBY_THREAD, RUBY_THREAD, 0);
	plan_if_zero(plan, RUBY_THREAD, next_ractor);
	plan_if(plan, RUBY_THREAD, FT_PLAN_IF_UNEQUAL, RUBY_FIRST_THREAD, 0, each_thread);

	plan_label(plan, next_ractor);
	if (!at->ractor_node)
		plan_go_to(plan, none);
	plan_peek(plan, RUBY_RACTOR, RUBY_RACTOR, 0);
	plan_if_zero(plan, RUBY_RACTOR, none);
	plan_if(plan, RUBY_RACTOR, FT_PLAN_IF_EQUAL, RUBY_VM, at->vm_ractors, none);
	plan_peek(plan, RUBY_OBJECT, RUBY_VM, at->vm_main_ractor);
	plan_if(plan, RUBY_RACTOR, FT_PLAN_IF_EQUAL, RUBY_OBJECT, at->ractor_node, next_ractor);
	plan_add(plan, RUBY_FIRST_THREAD, RUBY_RACTOR, at->ractor_threads - at->ractor_node);
	plan_go_to(plan, each_ring);

	plan_label(plan, none);
	plan_add(plan, RUBY_CONTEXT, FT_PLAN_ZERO, 0);
	plan_label(plan, ours);
	plan_found(plan, RUBY_CONTEXT, RUBY_VM);
	plan_if_zero(plan, RUBY_CONTEXT, unknown);
}

/* A thread that has ended has no frame, and its native thread may have gone on to run another. */
static uint64_t context_if_ours(const struct ruby_offsets *at, struct script_thread *thread,
				uint64_t vm, uint64_t candidate)
{
	struct reader *reader = &thread->reader;
	uint64_t native, context;

	if (read_word(reader, candidate + at->thread_vm) != vm)
		return 0;
	native = at->thread_native ? read_word(reader, candidate + at->thread_native) : candidate;
	if (!native || !is_same_thread(read_word(reader, native + at->thread_id),
				       thread->regs->value[REGISTER_TLS]))
		return 0;
	context = read_word(reader, candidate + at->thread_context);
	if (read_word(reader, context + at->context_thread) != candidate)
		return 0;
	return read_word(reader, context + at->context_frame) ? context : 0;
}

static uint64_t search_ring(const struct ruby_offsets *at, struct script_thread *thread,
			    uint64_t vm, uint64_t first)
{
	uint64_t node = first, context;

	do {
		context = context_if_ours(at, thread, vm, node);
	} while (!context && (node = read_word(&thread->reader, node)) && node != first);
	return context;
}

uint64_t ruby_find_context(const struct ruby *ruby, struct script_thread *thread)
{
	const struct ruby_offsets *at = &ruby->at;
	struct reader *reader = &thread->reader;
	uint64_t vm = read_word(reader, thread->bias + ruby->vm), ractor = vm + at->vm_ractors;
	uint64_t main_ractor, context = 0;

	if (!vm || script_thread_found(thread, vm, &context))
		return context;
	main_ractor = read_word(reader, vm + at->vm_main_ractor);
	context = search_ring(at, thread, vm, read_word(reader, vm + at->vm_main_thread));
	while (!context && at->ractor_node && (ractor = read_word(reader, ractor)) &&
	       ractor != vm + at->vm_ractors)
		if (ractor != main_ractor + at->ractor_node)
			context = search_ring(at, thread, vm,
					      ractor - at->ractor_node + at->ractor_threads);
	return context;
}
