/* A cgroup v2 directory, which stands for itself and everything beneath it. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct cgroup {
	const char *path; /* the caller's */
	int fd;
	uint64_t id;
};

int cgroup_open(struct cgroup *cgroup, const char *path, struct error *error);
void cgroup_close(struct cgroup *cgroup);
bool cgroup_exists(const struct cgroup *cgroup);

/* Moves a process in, unless it is there or beneath it. */
int cgroup_admit(const struct cgroup *cgroup, pid_t pid, struct error *error);

/* Appends the members' ids. One that is outside our PID namespace appears as 0. */
void cgroup_list_processes(const struct cgroup *cgroup, int_vec *pids);

/* Where the v2 hierarchy is mounted, for the caller to free; or NULL. */
char *cgroup_find_mount(void);
