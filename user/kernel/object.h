/* Loads one of our BPF objects that are built on bpf/scope.bpf.h, and tells it who the tracer is.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/file.h"
#include "kernel/btf_subset.h"
#include "kernel/tracer.h"

/* The file from which libbpf reads the few kernel types that the object uses: see btf_subset.h. */
struct object_loader {
	int types_fd;
	struct fd_path types_path;
	struct bpf_object_open_opts open_options;
	struct kernel_function *functions; /* to find while it is loaded, or NULL */
};

#define AUTO_OBJECT_LOADER CLEANUP(object_loader_deinit) struct object_loader

/* Returns the options to open the object's skeleton with. */
const struct bpf_object_open_opts *object_loader_init(struct object_loader *loader);
void object_loader_deinit(struct object_loader *loader);

int object_load(struct object_loader *loader, struct bpf_object_skeleton *skeleton,
		struct error *error);
/*
 * The same for an object that shares a tracer's table of processes and its lifecycle stream.
 * own_maps names, as for matches_any(), the maps to create; the shared headers declare more.
 */
int object_load_beside(struct object_loader *loader, struct bpf_object_skeleton *skeleton,
		       const char *own_maps, struct tracer *tracer, struct error *error);
