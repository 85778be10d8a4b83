/* Works out the labels of a crash. */
#pragma once

#include "model/report.h"

/* Keys of `crash_meta.labels`: OpenTelemetry's resource attributes. Any of them may be missing. */
#define LABEL_CONTAINER_ID "container.id"
#define LABEL_IMAGE "container.image.name" /* the whole reference, with its tag or digest */
#define LABEL_RUNTIME "container.runtime.name"
#define LABEL_CONTAINER_NAME "k8s.container.name"
#define LABEL_NAMESPACE "k8s.namespace.name"
#define LABEL_POD_NAME "k8s.pod.name"
#define LABEL_POD_UID "k8s.pod.uid"

/* The value of the label with that key, or NULL. `meta` may be NULL. */
const char *labels_find(const struct crash_meta *meta, const char *key);

/* The innermost systemd unit, and the container and pod, that a cgroup's path shows. */
void labels_from_cgroup(const char *cgroup, struct arena *arena, struct crash_meta *meta);

/* The container that a process runs in. What is not known is NULL. */
struct container_names {
	const char *id, *image, *runtime, *name, *namespace, *pod, *pod_uid;
	bool is_sandbox; /* it only holds its pod's namespaces open */
};

/*
 * Sets the id and the pod's UID, as far as the host itself wrote them in a cgroup's path. Inside
 * a container or a unit, a process may be free to name cgroups as it likes.
 */
void labels_trusted_ids(const char *cgroup, struct arena *arena, struct container_names *names);

/* Replaces the labels with the names that are known, and makes `container` and `pod` agree. */
void labels_from_container(const struct container_names *names, struct arena *arena,
			   struct crash_meta *meta);

/* The build of the program's innermost own frame, or else of its executable. Nothing is copied. */
void labels_from_code(const struct report *report, struct crash_meta *meta);

/* Where it crashed: the function of that frame, or module+offset; or NULL. */
const char *labels_place(const struct report *report, struct arena *arena);
