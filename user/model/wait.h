/* What a thread is waiting for. What is not known is NULL or 0. */
#pragma once

#include "base/base.h"

/* Saved crashes hold these numbers: add only at the end. */
enum wait_kind {
	WAIT_NONE,
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_JOIN,
	WAIT_GIL,
	WAIT_CONDITION,
	WAIT_SEMAPHORE,
	WAIT_BARRIER,
	WAIT_FUTEX, /* of no kind that we know */
	WAIT_FILE,
	WAIT_FILE_LOCK,
	WAIT_PIPE,
	WAIT_SOCKET,
	WAIT_POLL,
	WAIT_CHILD,
	WAIT_SLEEP,
	WAIT_SIGNAL,
	WAIT_SYSCALL, /* any other */
	WAIT_KERNEL,  /* in no system call, as for a page fault */
	WAIT_KINDS,
};

struct wait {
	enum wait_kind kind;
	uint32_t owner;	   /* the thread or process that can end the wait, as we number it */
	bool owner_exited; /* the lock names a thread that the process does not have */
	bool timed;	   /* a wait for a lock or a thread that will give up by itself */
	uint64_t address;  /* of a lock */
	const char *name;  /* the lock's variable, the file's path or the socket's peer */
	const char *text;  /* all of that in words, such as "waits for the mutex a, held by b[7]" */
};

const char *wait_kind_name(enum wait_kind kind);
/* Takes an enum ft_thread_state. */
const char *thread_state_name(unsigned int state);
