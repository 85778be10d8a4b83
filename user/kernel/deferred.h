/*
 * Programs that libbpf relocates and we load. The verifier takes most of the time that it takes to
 * start, and libbpf would put every program through it, one after another. This way they go side
 * by side, and only when they are needed.
 *
 * It applies to programs in a section that libbpf does not know, such as "deferred/TRACEPOINT".
 * Their object has to outlive them, and stays the owner of the maps.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/arena.h"
#include "base/vec.h"

struct deferred {
	VEC(struct program_image {
		const struct bpf_program *program;
		const struct bpf_insn *code;
		size_t length;
		struct bpf_prog_load_opts options;
	}) images;
	struct arena arena;
	int handler;
};

/* Open and load the object between these two. Only one thread may be there at a time. */
int deferred_begin(struct deferred *deferred);
void deferred_end(struct deferred *deferred);
void deferred_deinit(struct deferred *deferred);

struct load_request {
	const struct bpf_program *program;
	enum bpf_prog_type type;
	int attach_type;
	int fd;		 /* the result, or -errno */
	uint32_t btf_id; /* of the kernel's function that it is for, if its type takes one */
};

/* Returns 0 or the first failure. The caller closes each descriptor in either case. */
int deferred_load(const struct deferred *deferred, struct load_request *requests, size_t count);
