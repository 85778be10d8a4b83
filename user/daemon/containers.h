/*
 * The names of this node's Kubernetes containers. containerd deletes its record of a container as
 * soon as that exits, so a thread reads each record when it is written, and remembers it for a
 * while after it has gone. No socket is used. Any thread may call these functions.
 */
#pragma once

#include "base/error.h"
#include "model/labels.h"

struct containers;

/* Stop it even if this fails. */
int containers_start(struct containers **containers, struct error *error);
/* The directory that has the node's /run and /var/log. Until it is set, nothing is read. */
void containers_set_root(struct containers *containers, const char *path);
/* What is known of the container that has a cgroup, which may be NULL, in it. */
struct container_names containers_find(struct containers *containers, const char *cgroup,
				       struct arena *arena);
void containers_stop(struct containers *containers);
