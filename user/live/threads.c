#include "live/threads.h"

#include "live/walker.h"

#define MAX_ROUNDS 4

static void copy_thread(const struct copying *c, struct thread_copy *copy)
{
	memory_deinit(&copy->memory);
	memory_deinit(&copy->dont_dump);
	if (!thread_has_user_side(&copy->thread))
		return;
	live_memory_copy_stack(c->memory, &copy->thread.regs, &copy->memory, &copy->dont_dump);
	walker_run_plans(c->memory, &copy->thread.regs);
	if (c->self_contained)
		live_memory_take_blocks(c->memory, &copy->memory);
}

/* A thread that is on a CPU has registers only as of its last entry to the kernel. */
static bool is_worth_copying_again(const struct copying *c, const struct thread_copy *copy,
				   const struct ft_live_thread *now)
{
	return !copy->exact && now && now->off_cpu &&
	       (!c->keep_state || now->state == copy->thread.state);
}

void threads_copy(const struct copying *c, thread_copy_vec *copies, struct look *look)
{
	AUTO_VEC VEC(struct thread_copy *) pending = {};

	vec_for_each(copy, copies)
		vec_push(&pending, copy);
	for (int round = 1; pending.count; round++) {
		pid_t pid = (pid_t)pending.items[0]->thread.header.pid;
		size_t left = 0;

		vec_for_each(copy, &pending)
			copy_thread(c, *copy);
		inspector_look(c->inspector, pid, true, look);
		c->memory->round++;
		vec_for_each(item, &pending) {
			struct thread_copy *copy = *item;
			const struct ft_live_thread *now = look_find(look, copy->thread.header.tid);

			copy->exact = thread_stood_still(&copy->thread, now);
			if (round == MAX_ROUNDS || !is_worth_copying_again(c, copy, now))
				continue;
			copy->thread = *now;
			pending.items[left++] = copy;
		}
		pending.count = left;
	}
}

void thread_copies_deinit(thread_copy_vec *copies)
{
	vec_for_each(copy, copies) {
		memory_deinit(&copy->memory);
		memory_deinit(&copy->dont_dump);
	}
	vec_free(copies);
}
