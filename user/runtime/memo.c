#include "runtime/memo.h"

struct remembered {
	size_t count;
	struct script_frame frames[];
};

void memo_deinit(struct memo *memo)
{
	map_deinit(&memo->places);
	map_deinit(&memo->strings);
	arena_deinit(&memo->arena);
}

static void tell_kernel(const struct memo *memo, uint64_t a, uint64_t b)
{
	uint64_t key = ft_known_key(memo->pid, a, b);

	__atomic_store_n(&memo->known[ft_known_slot(key)], key, __ATOMIC_RELAXED);
}

bool memo_recall(struct script_thread *thread, uint64_t a, uint64_t b)
{
	const uint64_t key[] = { a, b };
	const struct remembered *found =
		thread->memo ? map_get(&thread->memo->places, KEY(key)) : NULL;

	if (!found || found->count > thread->max_frames - thread->frames.count)
		return false;
	for (size_t i = 0; i < found->count; i++)
		script_thread_add(thread, found->frames[i]);
	/* Another place may have taken its slot. */
	tell_kernel(thread->memo, a, b);
	return true;
}

void memo_keep(struct script_thread *thread, uint64_t a, uint64_t b, size_t first, bool common)
{
	size_t count = thread->frames.count - first;
	const uint64_t key[] = { a, b };
	struct memo *memo = thread->memo;
	struct remembered *kept;

	if (!memo || memo->places.count >= (common ? FT_KNOWN_PLACES : FT_KNOWN_PLACES / 2))
		return;
	kept = arena_alloc(&memo->arena, sizeof(*kept) + count * sizeof(*kept->frames));
	kept->count = count;
	for (size_t i = 0; i < count; i++) {
		struct script_frame *frame = &kept->frames[i];

		*frame = thread->frames.items[first + i];
		frame->function = map_intern(&memo->strings, &memo->arena, frame->function);
		frame->file = map_intern(&memo->strings, &memo->arena, frame->file);
	}
	map_put(&memo->places, KEY(key), kept);
	tell_kernel(memo, a, b);
}
