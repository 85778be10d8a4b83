#include "diagnose/locks.h"

#include <linux/futex.h>

#include "base/text.h"
#include "diagnose/lock_names.h"
#include "runtime/plan.h"

#define MAX_LIBRARY_FRAMES 6
#define MAX_TID (1 << 22)
#define CONTENDED 2 /* the word of one of glibc's plain locks, once a thread waits */

/* The start of glibc's pthread_mutex_t, which static initialisers have made part of its ABI. */
struct glibc_mutex {
	uint32_t word, count, owner, users, kind;
};

#define GLIBC_MUTEX_TYPE 3
#define GLIBC_MUTEX_RECURSIVE 1
#define GLIBC_MUTEX_TID_IN_WORD (16 | 32) /* robust, or with priority inheritance */
#define GLIBC_MUTEX_KINDS 0x3ff
#define GLIBC_JOINABLE 2

/* The same for pthread_rwlock_t. It does not record who its readers are. */
struct glibc_rwlock {
	uint32_t readers, writers, phase_word, writers_word, unused[2], writer;
};

/* The lock of a FILE. */
struct glibc_stream_lock {
	uint32_t word, count;
	uint64_t owner; /* a pthread_t */
};

/* Only musl's recursive, error-checking and robust mutexes record their owners. */
struct musl_mutex {
	uint32_t type, word;
};

#define MUSL_MUTEX_HAS_OWNER 15

struct futex_wait {
	struct locks *locks;
	const struct snapshot *snapshot;
	const struct snapshot_thread *thread;
	uint64_t address;
	uint32_t operation, expected;
	struct wait *wait;
};

void locks_deinit(struct locks *locks)
{
	map_deinit(&locks->by_ns_tid);
	map_deinit(&locks->names);
}

static enum wait_kind kind_by_frames(const struct backtrace *backtrace, bool *guessed)
{
	static const struct {
		const char *functions;
		enum wait_kind kind;
	} kinds[] = {
		{ "*pthread_mutex_*lock* __lll_lock_wait*", WAIT_MUTEX },
		{ "*pthread_rwlock_*lock*", WAIT_RWLOCK },
		{ "*pthread_join *pthread_*join_*", WAIT_JOIN },
		{ "*pthread_cond_*wait*", WAIT_CONDITION },
		{ "sem_*wait *_sem_*wait*", WAIT_SEMAPHORE },
		{ "*pthread_barrier_wait", WAIT_BARRIER },
	};
	size_t depth = 0;

	vec_for_each(frame, &backtrace->frames) {
		if (frame->signal_frame || depth == MAX_LIBRARY_FRAMES ||
		    !streq(frame->module, backtrace->frames.items->module))
			break;
		*guessed |= frame->guessed;
		array_for_each(known, kinds)
			if (matches_any(frame->function, known->functions))
				return known->kind;
		depth += !frame->inlined;
	}
	return WAIT_FUTEX;
}

static const struct snapshot_thread *find_thread(const struct futex_wait *f, uint32_t ns_tid)
{
	struct map *threads = &f->locks->by_ns_tid;

	if (!threads->count)
		vec_for_each(thread, &f->snapshot->threads)
			map_put(threads, KEY(thread->ns_tid), thread);
	return map_get(threads, KEY(ns_tid));
}

/* A lock has its owner's tid as the process's own PID namespace numbers it. */
static void set_owner(const struct futex_wait *f, uint32_t ns_tid)
{
	const struct snapshot *snapshot = f->snapshot;
	const struct snapshot_thread *owner = find_thread(f, ns_tid);
	const struct mapping *mapping = snapshot_mapping_at(snapshot, f->address);
	bool gone = owner ? owner->state == FT_STATE_EXITED
			  : mapping && !(mapping->flags & FT_MAP_SHARED) &&
				    !snapshot->lost_records &&
				    snapshot->threads.count >= snapshot->thread_count;

	if (!ns_tid || ns_tid > MAX_TID)
		return;
	f->wait->owner = owner ? owner->tid : snapshot->ns_pid == snapshot->pid ? ns_tid : 0;
	f->wait->owner_exited = gone && thread_waited_throughout(snapshot, f->thread);
}

/* Which side of the thread pointer the control block is on depends on the CPU. */
static uint64_t distance_to_control_block(const struct snapshot_thread *thread, uint64_t address)
{
	uint64_t pointer = thread->regs.value[REGISTER_TLS];

	return MIN(pointer - address, address - pointer);
}

/* The thread whose control block has an address. The main one's may be just past another's. */
static const struct snapshot_thread *find_by_control_block(const struct futex_wait *f,
							   uint64_t address)
{
	const struct snapshot_thread *nearest = NULL;
	uint64_t least = MAX_THREAD_BLOCK_SIZE;

	vec_for_each(thread, &f->snapshot->threads) {
		if (thread->state == FT_STATE_EXITED ||
		    distance_to_control_block(thread, address) >= least)
			continue;
		nearest = thread;
		least = distance_to_control_block(thread, address);
	}
	return nearest;
}

static bool read_glibc_mutex(const struct futex_wait *f)
{
	struct glibc_mutex mutex;
	bool tid_in_word;

	if (f->address % sizeof(uint64_t) ||
	    !memory_read(&f->snapshot->memory, f->address, &mutex, sizeof(mutex)))
		return false;
	tid_in_word = mutex.kind & GLIBC_MUTEX_TID_IN_WORD;
	if (!mutex.word || !mutex.users || mutex.users > MAX_TID ||
	    (!tid_in_word && mutex.owner > MAX_TID) || mutex.kind > GLIBC_MUTEX_KINDS ||
	    (tid_in_word ? !(f->expected & FUTEX_WAITERS) : (uint8_t)f->expected != CONTENDED) ||
	    (mutex.count > 1 && (mutex.kind & GLIBC_MUTEX_TYPE) != GLIBC_MUTEX_RECURSIVE))
		return false;
	set_owner(f, tid_in_word ? mutex.word & FUTEX_TID_MASK : mutex.owner);
	return true;
}

static bool read_stream_lock(const struct futex_wait *f)
{
	const struct snapshot_thread *owner;
	struct glibc_stream_lock lock;

	if (f->expected != CONTENDED ||
	    !memory_read(&f->snapshot->memory, f->address, &lock, sizeof(lock)) || !lock.word)
		return false;
	owner = find_by_control_block(f, lock.owner);
	if (!owner || !is_same_thread(lock.owner, owner->regs.value[REGISTER_TLS]))
		return false;
	f->wait->owner = owner->tid;
	return true;
}

static bool read_musl_mutex(const struct futex_wait *f)
{
	uint64_t start = f->address - offsetof(struct musl_mutex, word);
	struct musl_mutex mutex;

	if (start % sizeof(uint64_t) || !(f->expected & FUTEX_WAITERS) ||
	    !memory_read(&f->snapshot->memory, start, &mutex, sizeof(mutex)))
		return false;
	f->wait->address = start;
	if (mutex.type & MUSL_MUTEX_HAS_OWNER)
		set_owner(f, mutex.word & FUTEX_TID_MASK);
	return true;
}

/* A reader waits on the phase's word, and so does the first writer; other writers on their own. */
static void read_glibc_rwlock(const struct futex_wait *f)
{
	uint64_t start = f->address - (f->address % sizeof(uint64_t)
					       ? offsetof(struct glibc_rwlock, writers_word)
					       : offsetof(struct glibc_rwlock, phase_word));
	struct glibc_rwlock lock;

	/* Those words have a bit for the state, and a second that says a thread is waiting. */
	if (f->expected >> 1 != 1 || !memory_read(&f->snapshot->memory, start, &lock, sizeof(lock)))
		return;
	f->wait->address = start;
	set_owner(f, lock.writer);
}

/*
 * It waits on a word of the thread's control block. Without symbols pthread_join() has no frame,
 * but glibc's is a shared wait, for the thread's tid or since 2.43 for its state.
 */
static bool read_join(const struct futex_wait *f, bool named)
{
	const struct snapshot_thread *joined = find_by_control_block(f, f->address);

	if (!joined || joined == f->thread ||
	    snapshot_mapping_at(f->snapshot, f->address) !=
		    snapshot_mapping_at(f->snapshot, joined->regs.value[REGISTER_TLS]))
		return false;
	if (!named && (f->thread->arguments[1] & FUTEX_PRIVATE_FLAG ||
		       (f->expected != joined->ns_tid && f->expected != GLIBC_JOINABLE)))
		return false;
	f->wait->owner = joined->tid;
	return true;
}

/* The kernel itself defines the word of a lock with priority inheritance. */
static bool read_inheriting_lock(const struct futex_wait *f)
{
	uint32_t word;

	if (f->operation != FUTEX_LOCK_PI && f->operation != FUTEX_LOCK_PI2)
		return false;
	if (memory_read(&f->snapshot->memory, f->address, &word, sizeof(word)))
		set_owner(f, word & FUTEX_TID_MASK);
	return true;
}

/* Frames that were guessed, as musl's are, count only if what is at the address bears them out. */
static enum wait_kind read_lock(const struct futex_wait *f, const struct backtrace *backtrace)
{
	bool guessed = false;
	enum wait_kind kind = kind_by_frames(backtrace, &guessed);
	/* Without symbols, glibc's wait for a mutex may have no name, or be under a condition's. */
	bool may_be_mutex = backtrace->frames.count && !backtrace->frames.items->function &&
			    f->operation == FUTEX_WAIT && !f->wait->timed;

	if (read_inheriting_lock(f) ||
	    ((kind == WAIT_MUTEX || may_be_mutex) &&
	     (read_stream_lock(f) || read_glibc_mutex(f))) ||
	    (kind == WAIT_MUTEX && read_musl_mutex(f)))
		return WAIT_MUTEX;
	if (kind == WAIT_RWLOCK && !guessed)
		read_glibc_rwlock(f);
	if ((kind == WAIT_JOIN || kind == WAIT_FUTEX) && read_join(f, kind == WAIT_JOIN))
		return WAIT_JOIN;
	return guessed ? WAIT_FUTEX : kind;
}

bool locks_read_wait(struct locks *locks, const struct snapshot_thread *thread,
		     const struct backtrace *backtrace, struct wait *wait)
{
	const struct scene *s = locks->scene;
	struct futex_wait f = { .locks = locks,
				.snapshot = s->snapshot,
				.thread = thread,
				.address = thread->arguments[0],
				.operation = (uint32_t)thread->arguments[1] & FUTEX_CMD_MASK,
				.expected = (uint32_t)thread->arguments[2],
				.wait = wait };

	if (!streq(s->snapshot->arch->syscall_name(thread->syscall), "futex") || !f.address ||
	    s->snapshot->arch->is_32_bit(&thread->regs) ||
	    (f.operation != FUTEX_WAIT && f.operation != FUTEX_WAIT_BITSET &&
	     f.operation != FUTEX_LOCK_PI && f.operation != FUTEX_LOCK_PI2))
		return false;
	*wait = (struct wait){ .address = f.address, .timed = thread->arguments[3] };
	wait->kind = read_lock(&f, backtrace);
	/* The waiters of one condition take turns between two neighbouring words. */
	if (wait->kind == WAIT_CONDITION)
		wait->address -= wait->address % sizeof(uint64_t);
	/* One that has woken since may have been given the lock, and would seem to wait for itself.
	 */
	if (!thread_waited_throughout(s->snapshot, thread))
		wait->owner = 0;
	if (wait->kind == WAIT_JOIN)
		return true;
	wait->name = map_get(&locks->names, KEY(wait->address));
	if (!wait->name && (wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK))
		wait->name =
			lock_name_by_variable(s->space, &thread->regs, wait->address, s->arena);
	wait->name = wait->name ?: lock_name_by_symbol(s->space, wait->address, s->arena) ?: "";
	map_put(&locks->names, KEY(wait->address), (void *)wait->name);
	wait->name = *wait->name ? wait->name : NULL;
	return true;
}
