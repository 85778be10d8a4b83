/* Reads a pod's names from the config.json that a CRI runtime writes for each container. */
#pragma once

#include "base/error.h"
#include "model/labels.h"

/* Where a runtime keeps that file, and what it calls things in the file's annotations. */
struct cri_runtime {
	const char *name;
	const char *config; /* from the container's directory */
	const char *image, *container, *namespace, *pod, *pod_uid, *type;
};

extern const struct cri_runtime cri_containerd, cri_o;

struct oci_config {
	struct container_names names; /* without the id */
	const char *cgroup;	      /* as the file has it: a path, or SLICE:PREFIX:NAME */
};

/*
 * -EBADMSG, with no error set, if it is not JSON, as when it is half written. A container that is
 * not a pod's has no names.
 */
int oci_config_parse(const struct cri_runtime *runtime, const struct strbuf *text,
		     struct arena *arena, struct oci_config *config, struct error *error);

/* Whether a cgroup, given from the root of the hierarchy, is the container's or is inside it. */
bool oci_config_owns(const struct oci_config *config, const char *cgroup);
