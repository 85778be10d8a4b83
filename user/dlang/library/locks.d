/* The lockstat provider, on the kernel's contention tracepoints; and pairs of probes in processes. */

/*
 * contention_end fires with the lock held. If that is the spin lock of a ring buffer or of one of our
 * maps, a clause could wait for it for ever. The first is at a fixed place in a buffer's first page,
 * after the mask of its size; the others are taken only by a firing, or by the tracer.
 */
#pragma D provides $may_deadlock
inline uint64_t $ring_mask[uint64_t lock] = $peek(&((struct bpf_ringbuf *)(lock & -4096))->mask);
inline int $may_deadlock[uint64_t lock] = $is_nested() || pid == $tracer ||
	((lock & 4095) == offsetof(struct bpf_ringbuf, spinlock) && $ring_mask[lock] >= 4095 &&
	 !($ring_mask[lock] & $ring_mask[lock] + 1));

/*
 * A mutex's waiter spins, and may then sleep. The flags are the tracepoint's: 1 spin, 2 read,
 * 4 write and 32 mutex.
 */
#pragma D provides $contended $wait
struct $wait {
	uint64_t since, spun, slept;
	int flags;
};

self struct $wait $waits_for[uint64_t];
this struct $wait $wait;

inline int $add_to_wait = this->$wait.flags & 1 ?
	(this->$wait.spun += timestamp - this->$wait.since, 1) :
	(this->$wait.slept += timestamp - this->$wait.since, 1);
inline int $contended[uint64_t lock] =
	(this->$wait = self->$waits_for[lock], this->$wait.since) && $add_to_wait;

rawtp:::contention_begin
/$in_scope && !((args[1] & 33) == 1 && $may_deadlock[arg0])/
{
	$contended[arg0];
	this->$wait.since = timestamp;
	this->$wait.flags = args[1];
	self->$waits_for[arg0] = this->$wait;
}

rawtp:::contention_end
/self->$waits_for[arg0].since/
{
	self->$waits_for[arg0] = 0;
}

/*
 * A site in a process can keep its arguments for a later one of the same thread, as a lock's entry
 * does for its return. See enum d_site_flag.
 */
#pragma D provides $kept $recalled $pair_sites
struct $kept {
	int64_t arguments[3];
	int is_set;
};

self struct $kept $kept[int];
this struct $kept $recalled;

inline int $pair = ($site_flags() & $OF_LOCK) != 0;
inline int $keep = (this->$recalled.arguments[0] = $site_argument(0),
	this->$recalled.arguments[1] = $site_argument(1),
	this->$recalled.arguments[2] = $site_argument(2),
	this->$recalled.is_set = 1, self->$kept[$pair] = this->$recalled, 1);
/* The result of the function is the later site's own first argument. */
inline int $recall = (!$pair || !(int)$site_argument(0) == !($site_flags() & $ON_FAILURE)) &&
	(this->$recalled = self->$kept[$pair], this->$recalled.is_set) &&
	(self->$kept[$pair] = 0, $site_flags() & $ON_FAILURE ?
		this->$recalled.arguments[$site_flags() & $OF_RWLOCK ? 2 : 1] = (int)$site_argument(0) : 0, 1);
inline int $pair_sites = $site_flags() & $KEEPS ? $keep : !($site_flags() & $RECALLS) || $recall;

/* A thread that calls futex() inside a lock's function is blocked on that lock. */
#pragma D provides $blocks_on
inline int $blocks_on[int64_t call, int operation, int rwlock] = call == $SYS_futex &&
	((operation & 127) == 0 || (operation & 127) == 9) &&
	(this->$recalled = self->$kept[1], this->$recalled.is_set) &&
	this->$recalled.arguments[2] == rwlock;
