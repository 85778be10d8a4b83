/*
 * The kubelet names its log files after pods, under every runtime, and keeps them after a container
 * has exited. They do not tell the image.
 */
#pragma once

#include "model/labels.h"

/* Given the pod's UID and any container's id, adds the names that the node's /var/log shows. */
void pod_logs_add_names(int root_fd, struct arena *arena, struct container_names *names);
