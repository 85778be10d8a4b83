/*
 * Loads a BPF object that works beside the tracer: it is built on bpf/scope.bpf.h, watches the
 * processes in the tracer's table, and may write to its lifecycle stream.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/file.h"
#include "kernel/tracer.h"

struct companion {
	int types_fd;
	struct fd_path types_path;
	struct bpf_object_open_opts open_options;
};

#define AUTO_COMPANION CLEANUP(companion_deinit) struct companion

/* Returns the options to open the object's skeleton with. */
const struct bpf_object_open_opts *companion_init(struct companion *companion);
void companion_deinit(struct companion *companion);

/* own_maps names, as for matches_any(), the maps to create; the shared headers declare more. */
int companion_load(struct companion *companion, struct bpf_object_skeleton *skeleton,
		   const char *own_maps, struct tracer *tracer, struct error *error);
