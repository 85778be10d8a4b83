/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Runs capture plans (capture_plan.h) on the current thread. An interpreter keeps its frames on the
 * heap, which is gone or changed by the time user space wakes. So each block that a plan reads is
 * kept, and user space walks the same pointers again in those copies.
 *
 * A plan is trusted, but what it reads is not: the steps and the blocks of a walk are bounded.
 */
#pragma once

#include "capture_plan.h"
#include "files.bpf.h"
#include "machine.bpf.h"
#include "stack.bpf.h"
#include "user_memory.bpf.h"

#define MAX_WALK_STEPS 65536
#define MAX_SEARCHED_FOR_PLANS 16384 /* mappings */
#define PLANS_OF_A_PROCESS 2
#define RECENT_BLOCKS 1024
#define RECENT_MAPPINGS 16
#define CACHED_BLOCKS 32
#define STEPS_AT_ONCE 6
#define LONG_TEXTS 64
/* In case a record was lost, what is kept once is kept again after about 4 s. */
#define REMEMBERED_NS_BITS 32
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL
/* A JIT changes its code's mappings all the time, and it is rare to load a second interpreter. */
#define SEARCH_AGAIN_NS 100000000

TABLE(plans, struct ft_file_id, struct ft_plan, FT_MAX_PLANS);

/* How many plans user space has added so far. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} plans_added SEC(".maps");

/* One program in one process. */
struct image {
	__u64 pid, start_time, execs;
};

/* The interpreters that an image had mapped, and how things stood when it was searched. */
struct interpreters {
	__u64 time, code_pages, count;
	struct {
		struct ft_file_id id;
		__u64 bias;
	} files[PLANS_OF_A_PROCESS];
	__u64 plans_added;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__uint(key_size, sizeof(struct image));
	__uint(value_size, sizeof(struct interpreters));
} searched_images SEC(".maps");

struct walk {
#ifdef WALK_ROOM
	/* For an emit_block() that has no other place. */
	__u8 room[WALK_ROOM];
	__u64 room_used;
#endif
	/* Together, these two are a struct ft_memory. The header is the caller's. */
	struct ft_header header;
	struct ft_block block;
	__u32 blocks_left, blocks_lost;
	__u64 max_steps, steps; /* for each run of a plan; and those taken in all */
	__u64 mark;
	__u64 argument;	 /* only the walks at hooks set it */
	__u64 is_sample; /* and so is read by one who remembers earlier walks */

	struct interpreters found;
	struct vma_finder vmas;
	__u64 secret_start, secret_end;
	__u64 salt; /* differs for each walk, so that `recent` needs no clearing */
	__u64 recent[RECENT_BLOCKS];
	struct {
		__u64 first, last;
	} dumpable[RECENT_MAPPINGS];
	/* Loads are served from these, since a helper's call costs as much as ten steps. */
	struct cached_block {
		__u8 bytes[FT_BLOCK_SIZE];
		__u64 key, is_kept;
	} cache[CACHED_BLOCKS];
	/* How far earlier walks have got with each FT_PLAN_KEEP_ONCE, while this salt lasts. */
	__u64 lasting_salt;
	struct progress {
		__u64 key, size;
	} kept_once[LONG_TEXTS];
	__u64 main_stack_end;

	__u64 registers[FT_PLAN_REGISTERS];
	__u64 next_step, steps_end;
	__u64 cursor, cursor_end; /* what is still to keep, or to search */
};

/* The file that includes this one defines it. Returns false if w->block could not be passed on. */
static __always_inline bool emit_block(struct walk *w);

static long search_mapping(__u32 index, struct walk **context)
{
	struct walk *w = *context;
	struct vm_area_struct *vma = vma_from(&w->vmas, w->cursor);
	__u64 file, count = w->found.count;
	struct ft_file_id id = {};
	struct ft_plan *plan;

	if (!vma || count >= PLANS_OF_A_PROCESS)
		return 1;
	w->cursor = w->vmas.range_last + 1;
	file = KERNEL_READ(vma, vm_flags) & FT_MAP_EXEC ? (__u64)KERNEL_READ(vma, vm_file) : 0;
	if (!file)
		return 0;
	identify_file(file, &id);
	plan = bpf_map_lookup_elem(&plans, &id);
	if (!plan || (count && w->found.files[0].id.inode == id.inode))
		return 0;
	w->found.files[count].id = id;
	w->found.files[count].bias = KERNEL_READ(vma, vm_start) - plan->code_shift -
				     KERNEL_READ(vma, vm_pgoff) * FT_PAGE_SIZE;
	w->found.count++;
	return 0;
}

/* Linux 6.1 takes no new value from a function's argument, so the entry is filled in place. */
static __always_inline void remember_search(struct image *image, struct interpreters *found)
{
	struct interpreters *entry;

	bpf_map_update_elem(&searched_images, image, (void *)zeroes, BPF_NOEXIST);
	entry = bpf_map_lookup_elem(&searched_images, image);
	if (!entry)
		return;
	__builtin_memcpy(entry, found, offsetof(struct interpreters, plans_added));
	ORDER_ACCESSES();
	/* Last, since it is what makes another thread believe the rest. */
	entry->plans_added = found->plans_added;
}

/* Prepares to keep at most `blocks` blocks. Returns 0 if the process has no interpreter. */
VERIFIED_ONCE int walk_begin(struct walk *w, __u32 blocks)
{
	__u64 *added = bpf_map_lookup_elem(&plans_added, &(__u32){ 0 }), pages, now;
	struct task_struct *task = current_task();
	struct interpreters *known;
	struct walk *context = w;
	struct mm_struct *mm;
	struct image image;

	if (!w || !added || !*added)
		return 0;
	mm = KERNEL_READ(task, mm);
	image = (struct image){ typed_task()->tgid, KERNEL_READ(task, group_leader, start_time),
				typed_task()->self_exec_id };
	pages = KERNEL_READ(mm, exec_vm);
	now = bpf_ktime_get_ns();
	forget_leaf(&w->vmas);
	known = bpf_map_lookup_elem(&searched_images, &image);
	if (known && known->plans_added == *added &&
	    (known->code_pages == pages || (known->count && now - known->time < SEARCH_AGAIN_NS))) {
		w->found = *known;
	} else {
		w->found.time = now;
		w->found.plans_added = *added;
		w->found.code_pages = pages;
		w->found.count = w->cursor = 0;
		bpf_loop(MAX_SEARCHED_FOR_PLANS, search_mapping, &context, 0);
		remember_search(&image, &w->found);
	}
	w->secret_start = KERNEL_READ(mm, arg_start);
	w->secret_end = KERNEL_READ(mm, env_end);
	w->salt = (w->salt + now) * HASH_FACTOR;
	__builtin_memset(w->dumpable, 0, sizeof(w->dumpable));
	w->lasting_salt = w->salt;
	if (w->is_sample)
		w->lasting_salt = (image.start_time + image.execs) * HASH_FACTOR +
				  (image.pid << 32) + (now >> REMEMBERED_NS_BITS);
	w->main_stack_end = KERNEL_READ(mm, start_stack);
	w->max_steps = MAX_WALK_STEPS;
	w->blocks_left = blocks;
	w->blocks_lost = w->steps = w->mark = 0;
	return w->found.count != 0;
}

/* Whether a number of 48 bits has come up in this walk before. */
static __always_inline bool is_recent(struct walk *w, __u64 number)
{
	__u64 *recent = &w->recent[(number * HASH_FACTOR >> 40) & (RECENT_BLOCKS - 1)];
	bool found = *recent == (number ^ w->salt);

	*recent = number ^ w->salt;
	return found;
}

/* A walk goes to and fro between a few mappings, and to look one up costs more than a block. */
static __always_inline bool may_keep(struct walk *w, __u64 address)
{
	__u64 slot = ((address >> 24) * HASH_FACTOR >> 40) & (RECENT_MAPPINGS - 1);

	if (address >= w->dumpable[slot].first && address < w->dumpable[slot].last)
		return true;
	if (!may_dump(&w->vmas, address))
		return false;
	w->dumpable[slot].first = w->vmas.range_first;
	w->dumpable[slot].last = w->vmas.range_last;
	return true;
}

static __always_inline void pass_on_block(struct walk *w, __u64 address)
{
	w->block.piece = (struct ft_piece){ address, FT_BLOCK_SIZE };
	w->blocks_left--;
	w->blocks_lost += !emit_block(w);
}

/* Like the rest of a capture, it leaves out the arguments, the environment and MADV_DONTDUMP. */
VERIFIED_ONCE int keep_block(struct walk *w, __u64 address)
{
	if (!w)
		return 0;
	if ((address < w->secret_end && address + FT_BLOCK_SIZE > w->secret_start) ||
	    !may_keep(w, address) || !read_user(w->block.bytes, FT_BLOCK_SIZE, address))
		return 0;
	pass_on_block(w, address);
	return 0;
}

VERIFIED_ONCE int keep_found(struct walk *w, __u64 found, __u64 list)
{
	if (!w || !w->blocks_left)
		return 0;
	bpf_probe_read_kernel(w->block.bytes, FT_BLOCK_SIZE, (void *)zeroes);
	*(__u64 *)w->block.bytes = found;
	pass_on_block(w, ft_found_address(w->registers[FT_PLAN_TLS], list));
	return 0;
}

static __always_inline void want_bytes(struct walk *w, __u64 address, __u64 size)
{
	w->cursor = address & -FT_BLOCK_SIZE;
	w->cursor_end = size ? address + size : 0;
}

/* What there is no room for is left to the next walk. Returns how many bytes it takes now. */
static __always_inline __u64 want_bytes_once(struct walk *w, __u64 address, __u64 size)
{
	__u64 hash = (address * HASH_FACTOR + size) * HASH_FACTOR;
	struct progress *progress = &w->kept_once[(hash >> 40) & (LONG_TEXTS - 1)];
	/* The first block may be partial, and the plan may want one to say what it kept. */
	__u64 room = w->blocks_left > 2 ? (w->blocks_left - 2ULL) * FT_BLOCK_SIZE : 0;

	if (progress->key != (hash ^ w->lasting_salt))
		*progress = (struct progress){ .key = hash ^ w->lasting_salt };
	size -= progress->size;
	size = size < room ? size : room;
	want_bytes(w, address + progress->size, size);
	progress->size += size;
	return size;
}

static __always_inline __u64 load_number(struct walk *w, __u64 address, __u64 size, bool keep)
{
	__u64 block = address / FT_BLOCK_SIZE, offset = address % FT_BLOCK_SIZE, number = 0;
	struct cached_block *cached = &w->cache[(block * HASH_FACTOR >> 40) & (CACHED_BLOCKS - 1)];

	/* A read that fails takes a trap, and plans do not check for NULL. */
	if (!IS_WITHIN(size, 1, sizeof(number)) || address < FT_PAGE_SIZE)
		return 0;
	if (offset + size > FT_BLOCK_SIZE) {
		if (read_user(&number, size, address) && keep)
			want_bytes(w, address, size);
		return number;
	}
	if (cached->key != (block ^ w->salt)) {
		cached->key = cached->is_kept = 0;
		if (!read_user(cached->bytes, FT_BLOCK_SIZE, address - offset))
			return 0;
		cached->key = block ^ w->salt;
	}
	if (keep && !cached->is_kept) {
		cached->is_kept = true;
		want_bytes(w, address, size);
	}
	return *(__u64 *)(cached->bytes + offset) & ~0ULL >> (64 - 8 * size);
}

/* Returns 1 at the plan's end. */
static __always_inline int take_step(struct walk *w, struct ft_plan_step *step)
{
	__u64 a, b, *to;

	a = w->registers[step->a & (FT_PLAN_REGISTERS - 1)];
	b = w->registers[step->b & (FT_PLAN_REGISTERS - 1)] + step->number;
	to = &w->registers[step->to & (FT_PLAN_REGISTERS - 1)];
	switch (step->operation) {
	case FT_PLAN_LOAD:
	case FT_PLAN_PEEK:
		*to = load_number(w, a + b, step->size, step->operation == FT_PLAN_LOAD);
		return 0;
	case FT_PLAN_KEEP:
		want_bytes(w, a, b < step->size ? b : step->size);
		return 0;
	case FT_PLAN_MARK:
		w->mark = (w->mark + a + 1) * HASH_FACTOR;
		return 0;
	case FT_PLAN_FOUND:
		keep_found(w, a, b);
		return 0;
	case FT_PLAN_KEEP_ONCE:
		*to = want_bytes_once(w, a, b);
		return 0;
	case FT_PLAN_REGISTER:
		*to = w->registers[(a + b) & (FT_PLAN_REGISTERS - 1)];
		return 0;
	case FT_PLAN_ADD:
		*to = a + b;
		return 0;
	case FT_PLAN_SUBTRACT:
		*to = a - b;
		return 0;
	case FT_PLAN_MULTIPLY:
		*to = a * b;
		return 0;
	case FT_PLAN_AND:
		*to = a & b;
		return 0;
	case FT_PLAN_SHIFT_LEFT:
		*to = a << (b & 63);
		return 0;
	case FT_PLAN_SHIFT_RIGHT:
		*to = a >> (b & 63);
		return 0;
	case FT_PLAN_IF_EQUAL:
		w->next_step = a == b ? step->size : w->next_step;
		return 0;
	case FT_PLAN_IF_UNEQUAL:
		w->next_step = a != b ? step->size : w->next_step;
		return 0;
	case FT_PLAN_IF_BELOW:
		w->next_step = a < b ? step->size : w->next_step;
		return 0;
	case FT_PLAN_IF_SEEN:
		if (is_recent(w,
			      ((a + (w->next_step << 48)) * HASH_FACTOR + b) * HASH_FACTOR >> 16))
			w->next_step = step->size;
		return 0;
#ifdef WALK_KNOWN_PLACES
	case FT_PLAN_IF_KNOWN:
		a = ft_known_key(w->header.pid, a, b);
		w->next_step = WALK_KNOWN_PLACES[ft_known_slot(a)] == a ? step->size : w->next_step;
		return 0;
#endif
	default:
		return step->operation != FT_PLAN_IF_KNOWN;
	}
}

/* A few at once, since a return is slow on a CPU that guards against speculation. */
VERIFIED_ONCE int take_steps(struct walk *w, struct ft_plan *plan)
{
	if (!w || !plan)
		return 1;
#pragma nounroll
	for (int i = 0; i < STEPS_AT_ONCE && !w->cursor_end; i++) {
		w->steps++;
		if (take_step(w, &plan->steps[w->next_step++ & (FT_PLAN_STEPS - 1)]))
			return 1;
	}
	return 0;
}

struct running_plan {
	struct walk *walk;
	struct ft_plan *plan;
};

/* One loop both keeps blocks and takes steps, since calls may nest only eight deep. */
static long advance(__u32 index, struct running_plan *running)
{
	struct walk *w = running->walk;

	if (!w->blocks_left || w->steps >= w->steps_end)
		return 1;
	if (w->cursor < w->cursor_end) {
		if (!is_recent(w, w->cursor / FT_BLOCK_SIZE))
			keep_block(w, w->cursor);
		w->cursor += FT_BLOCK_SIZE;
		if (w->cursor && w->cursor < w->cursor_end) {
			w->steps++;
			return 0;
		}
	}
	w->cursor_end = 0;
	w->registers[FT_PLAN_NEAR_END] = w->steps_end - w->steps < w->max_steps / 8;
	return take_steps(w, running->plan) ? 1 : 0;
}

VERIFIED_ONCE int run_plan(struct walk *w, struct ft_regs *regs, __u64 index)
{
	struct running_plan running = { .walk = w };
	struct ft_file_id id;
	__u64 slot;

	KEEP(index);
	if (!w || !regs || index >= PLANS_OF_A_PROCESS || index >= w->found.count)
		return 0;
	id = w->found.files[index].id;
	running.plan = bpf_map_lookup_elem(&plans, &id);
	if (!running.plan)
		return 0;
	__builtin_memset(w->registers, 0, sizeof(w->registers));
	w->registers[FT_PLAN_BIAS] = w->found.files[index].bias;
	w->registers[FT_PLAN_TLS] = regs->slot[FT_TLS];
	w->registers[FT_PLAN_STACK_END] =
		regs->slot[FT_SP] +
		stack_extent(regs->slot[FT_SP], regs->slot[FT_TLS], w->main_stack_end);
	w->registers[FT_PLAN_PC] = regs->slot[FT_PC];
	w->registers[FT_PLAN_SP] = regs->slot[FT_SP];
	w->registers[FT_PLAN_FP] = regs->slot[FT_FP];
	slot = running.plan->chosen_slot;
	KEEP(slot);
	if (slot < FT_SLOTS)
		w->registers[FT_PLAN_CHOSEN] = regs->slot[slot];
	w->registers[FT_PLAN_ARGUMENT] = w->argument;
	w->next_step = w->cursor_end = 0;
	w->steps_end = w->steps + w->max_steps;
	bpf_loop(w->max_steps, advance, &running, 0);
	return 0;
}

/* After walk_begin(), as often as there are places to start from. No block is kept twice. */
static __always_inline void walk_from(struct walk *w, struct ft_regs *regs)
{
	UNROLLED
	for (__u32 i = 0; i < PLANS_OF_A_PROCESS; i++)
		run_plan(w, regs, i);
}
