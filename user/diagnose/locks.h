/*
 * What a thread in futex() is waiting for, and who owns that. The kernel knows only an address: the
 * kind comes from the thread's frames and the call's arguments, and the owner from the C library's
 * structure there. An owner is given only where that structure is recognised.
 */
#pragma once

#include "base/map.h"
#include "diagnose/scene.h"

/* Set the scene and zero the rest. Of the scene, only the snapshot, space and arena are used. */
struct locks {
	const struct scene *scene;
	struct map by_ns_tid, names;
};

void locks_deinit(struct locks *locks);

/* Fills in all of a wait but its text. False unless the thread is waiting in futex(). */
bool locks_read_wait(struct locks *locks, const struct snapshot_thread *thread,
		     const struct backtrace *backtrace, struct wait *wait);
