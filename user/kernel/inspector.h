/* Looks at live processes through bpf/inspect.bpf.c. A process that has gone has an empty list. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"
#include "inspect.h"

struct inspector;

/* One look at all of a process's threads. Empty when zeroed. */
struct look {
	VEC(struct ft_live_thread) threads; /* in order of tid */
	struct ft_live_process process;	    /* its tid is 0 if no thread has memory */
};

typedef VEC(struct ft_live_mapping) live_mapping_vec;
typedef VEC(struct ft_live_socket) live_socket_vec;

int inspector_create(struct inspector **inspector, struct error *error);
void inspector_destroy(struct inspector *inspector);

/* Each of these replaces what its last argument had, and returns 0 or -errno. */
int inspector_look(struct inspector *inspector, pid_t pid, bool with_kernel_frames,
		   struct look *look);
/* It waits for the process's mmap lock. */
int inspector_list_mappings(struct inspector *inspector, pid_t tid, live_mapping_vec *mappings);
int inspector_list_sockets(struct inspector *inspector, pid_t tid, live_socket_vec *sockets);

void look_deinit(struct look *look);
const struct ft_live_thread *look_find(const struct look *look, uint32_t tid);

/* Whether a thread stayed off every CPU from one look to a later one. `later` may be NULL. */
static inline bool thread_stood_still(const struct ft_live_thread *earlier,
				      const struct ft_live_thread *later)
{
	return later && earlier->off_cpu && later->off_cpu && earlier->switches == later->switches;
}
