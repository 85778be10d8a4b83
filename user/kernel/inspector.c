#include "kernel/inspector.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "inspect.skel.h"
#include "kernel/deferred.h"
#include "kernel/features.h"
#include "kernel/object.h"
#include "kernel/refusal.h"

#define MAX_TRIES 4
#define MAX_LISTING_SIZE (256 << 20)

enum listing {
	THREADS,
	MAPPINGS,
	SOCKETS,
	LISTINGS,
};

struct inspector {
	struct inspect_bpf *bpf;
	struct deferred deferred;
	struct load_request programs[LISTINGS];
	struct strbuf records;
};

/* We find each iterator in the kernel's BTF ourselves, since libbpf would read all of it again. */
static int load_object(struct inspector *inspector, struct error *error)
{
	struct kernel_function iterators[LISTINGS + 1] = { [THREADS] = { "bpf_iter_task" },
							   [MAPPINGS] = { "bpf_iter_task_vma" },
							   [SOCKETS] = { "bpf_iter_task_file" } };
	struct load_request *programs = inspector->programs;
	AUTO_OBJECT_LOADER loader;
	struct bpf_map *map;
	int result;

	inspector->bpf = inspect_bpf__open_opts(object_loader_init(&loader));
	if (!inspector->bpf)
		return refusal_explain(error, errno, "open the BPF programs");
	/* The shared headers declare tables that these programs do not use. */
	bpf_object__for_each_map(map, inspector->bpf->obj)
		bpf_map__set_autocreate(map, bpf_map__is_internal(map));
	loader.functions = iterators;
	result = object_load(&loader, inspector->bpf->skeleton, error);
	programs[THREADS].program = inspector->bpf->progs.list_threads;
	programs[MAPPINGS].program = inspector->bpf->progs.list_mappings;
	programs[SOCKETS].program = inspector->bpf->progs.list_sockets;
	for (size_t i = 0; i < LISTINGS; i++)
		programs[i].btf_id = iterators[i].id;
	return result;
}

static int load(struct inspector *inspector, struct error *error)
{
	int result;

	refusal_route_libbpf();
	result = deferred_begin(&inspector->deferred);
	if (result)
		return refusal_explain(error, -result, "open the BPF programs");
	result = load_object(inspector, error);
	deferred_end(&inspector->deferred);
	if (result)
		return result;
	result = deferred_load(&inspector->deferred, inspector->programs, LISTINGS);
	return result ? refusal_explain(error, -result, "load the BPF programs") : 0;
}

int inspector_create(struct inspector **created, struct error *error)
{
	struct inspector *inspector = must_calloc(1, sizeof(*inspector));
	int result;

	array_for_each(request, inspector->programs)
		*request = (struct load_request){ .type = BPF_PROG_TYPE_TRACING,
						  .attach_type = BPF_TRACE_ITER,
						  .fd = -1 };
	result = feature_check_privilege(error) ?: feature_check_sysfs(error) ?: load(inspector, error);
	if (result)
		inspector_destroy(inspector);
	else
		*created = inspector;
	return result;
}

void inspector_destroy(struct inspector *inspector)
{
	if (!inspector)
		return;
	array_for_each(request, inspector->programs)
		close_fd(&request->fd);
	deferred_deinit(&inspector->deferred);
	inspect_bpf__destroy(inspector->bpf);
	strbuf_deinit(&inspector->records);
	free(inspector);
}

/* Leaves what the program wrote in inspector->records. With no id it would list the whole host. */
static int iterate(struct inspector *inspector, enum listing listing,
		   union bpf_iter_link_info which)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which,
		    .iter_info_len = sizeof(which));
	AUTO_CLOSE int link = which.task.pid || which.task.tid
				      ? bpf_link_create(inspector->programs[listing].fd, 0,
							BPF_TRACE_ITER, &options)
				      : -ESRCH;
	AUTO_CLOSE int fd = link < 0 ? link : bpf_iter_create(link);

	inspector->records.size = 0;
	inspector->bpf->bss->finished = false;
	return fd < 0 ? fd : file_read_fd(fd, MAX_LISTING_SIZE, &inspector->records);
}

#define TAKE_RECORDS(inspector, vec)                                              \
	do {                                                                      \
		(vec)->count = (inspector)->records.size / sizeof(*(vec)->items); \
		vec_reserve(vec, (vec)->count + 1);                               \
		memcpy((vec)->items, strbuf_string(&(inspector)->records),        \
		       (vec)->count * sizeof(*(vec)->items));                     \
	} while (0)

static int by_tid(const void *a, const void *b)
{
	return COMPARE(((const struct ft_live_thread *)a)->header.tid,
		       ((const struct ft_live_thread *)b)->header.tid);
}

int inspector_look(struct inspector *inspector, pid_t pid, bool with_kernel_frames,
		   struct look *look)
{
	struct inspect_bpf *bpf = inspector->bpf;
	int result = 0;

	bpf->bss->with_kernel_frames = with_kernel_frames;
	/* The kernel ends a listing early if the thread that it has got to exits. */
	for (int tries = 0; tries < MAX_TRIES && !result; tries++) {
		bpf->bss->process = (struct ft_live_process){};
		result = iterate(inspector, THREADS, (union bpf_iter_link_info){ .task.pid = pid });
		TAKE_RECORDS(inspector, &look->threads);
		look->process = bpf->bss->process;
		if (look->threads.count >= look->process.thread_count)
			break;
	}
	vec_sort(&look->threads, by_tid);
	return result;
}

int inspector_list_mappings(struct inspector *inspector, pid_t tid, live_mapping_vec *mappings)
{
	int result = iterate(inspector, MAPPINGS, (union bpf_iter_link_info){ .task.tid = tid });

	TAKE_RECORDS(inspector, mappings);
	return result;
}

int inspector_list_sockets(struct inspector *inspector, pid_t tid, live_socket_vec *sockets)
{
	int result = iterate(inspector, SOCKETS, (union bpf_iter_link_info){ .task.tid = tid });

	TAKE_RECORDS(inspector, sockets);
	return result;
}

void look_deinit(struct look *look)
{
	vec_free(&look->threads);
}

const struct ft_live_thread *look_find(const struct look *look, uint32_t tid)
{
	struct ft_live_thread key = { .header.tid = tid };

	return look->threads.count ? bsearch(&key, look->threads.items, look->threads.count,
					     sizeof(key), by_tid)
				   : NULL;
}
