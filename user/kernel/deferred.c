#include "kernel/deferred.h"

#include <errno.h>
#include <sched.h>

#include "base/background.h"
#include "kernel/empty_program.h"
#include "kernel/refusal.h"

#define MAX_THREADS 4

/* Keeps the relocated program, and leaves libbpf an empty one to load. */
static int keep_image(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	struct deferred *deferred = (struct deferred *)cookie;
	struct program_image *image = vec_add(&deferred->images);
	struct arena *arena = &deferred->arena;

	image->program = program;
	image->length = bpf_program__insn_cnt(program);
	image->code = arena_copy(arena, bpf_program__insns(program),
				 image->length * sizeof(*image->code));
	image->options = (struct bpf_prog_load_opts){
		.sz = sizeof(*options),
		.prog_btf_fd = options->prog_btf_fd,
		.func_info =
			arena_copy(arena, options->func_info,
				   (size_t)options->func_info_cnt * options->func_info_rec_size),
		.func_info_cnt = options->func_info_cnt,
		.func_info_rec_size = options->func_info_rec_size,
	};
	if (refusal_is_debugging()) {
		image->options.line_info =
			arena_copy(arena, options->line_info,
				   (size_t)options->line_info_cnt * options->line_info_rec_size);
		image->options.line_info_cnt = options->line_info_cnt;
		image->options.line_info_rec_size = options->line_info_rec_size;
	}
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(program, (struct bpf_insn *)empty_program,
				      ARRAY_SIZE(empty_program));
}

int deferred_begin(struct deferred *deferred)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)deferred,
		    .prog_prepare_load_fn = keep_image);

	deferred->handler =
		libbpf_register_prog_handler(NULL, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &options);
	return MIN(deferred->handler, 0);
}

void deferred_end(struct deferred *deferred)
{
	libbpf_unregister_prog_handler(deferred->handler);
}

void deferred_deinit(struct deferred *deferred)
{
	vec_free(&deferred->images);
	arena_deinit(&deferred->arena);
}

static int load_image(const struct program_image *image, const struct load_request *request)
{
	struct bpf_prog_load_opts options = image->options;

	options.expected_attach_type = request->attach_type;
	options.attach_btf_id = request->btf_id;
	options.prog_flags = request->type == BPF_PROG_TYPE_RAW_TRACEPOINT || request->btf_id
				     ? 0
				     : BPF_F_SLEEPABLE;
	return refusal_load_program(request->type, bpf_program__name(image->program), image->code,
				    image->length, options);
}

struct batch {
	const struct deferred *deferred;
	struct load_request *requests;
	size_t count, next;
};

static void *load_some(void *context)
{
	struct batch *batch = context;

	for (size_t i;
	     (i = __atomic_fetch_add(&batch->next, 1, __ATOMIC_RELAXED)) < batch->count;) {
		struct load_request *request = &batch->requests[i];

		request->fd = -ENOENT;
		vec_for_each(image, &batch->deferred->images)
			if (image->program == request->program)
				request->fd = load_image(image, request);
	}
	return NULL;
}

static size_t usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_THREADS : CPU_COUNT(&cpus);
}

int deferred_load(const struct deferred *deferred, struct load_request *requests, size_t count)
{
	struct batch batch = { deferred, requests, count };
	struct background others[MAX_THREADS - 1] = {};
	size_t threads = MIN(count, usable_cpus());
	int result = 0;

	for (size_t i = 0; i + 1 < threads && i < ARRAY_SIZE(others); i++)
		background_start(&others[i], load_some, &batch);
	load_some(&batch);
	array_for_each(other, others)
		background_wait(other);
	for (size_t i = 0; i < count; i++)
		result = result ?: MIN(requests[i].fd, 0);
	return result;
}
