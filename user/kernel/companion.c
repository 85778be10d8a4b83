#include "kernel/companion.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/text.h"
#include "kernel/btf_subset.h"
#include "kernel/refusal.h"

const struct bpf_object_open_opts *companion_init(struct companion *companion)
{
	memset(companion, 0, sizeof(*companion));
	companion->types_fd = memfd_create("btf", MFD_CLOEXEC);
	companion->types_path = fd_path(companion->types_fd);
	companion->open_options.sz = sizeof(companion->open_options);
	companion->open_options.btf_custom_path = companion->types_path.text;
	return &companion->open_options;
}

void companion_deinit(struct companion *companion)
{
	close_fd(&companion->types_fd);
}

static int share_maps(struct bpf_object *object, const char *own_maps, struct tracer *tracer)
{
	struct bpf_map *map;
	int result = 0;

	bpf_object__for_each_map(map, object)
	{
		const char *name = bpf_map__name(map);

		if (streq(name, "processes"))
			result = bpf_map__reuse_fd(map, tracer_processes_fd(tracer));
		else if (streq(name, "lifecycle_ring"))
			result = bpf_map__reuse_fd(map,
						   tracer_ring(tracer, FT_STREAM_LIFECYCLE)->fd);
		else if (!bpf_map__is_internal(map) && !matches_any(name, own_maps))
			result = bpf_map__set_autocreate(map, false);
		if (result)
			break;
	}
	return result;
}

int companion_load(struct companion *companion, struct bpf_object_skeleton *skeleton,
		   const char *own_maps, struct tracer *tracer, struct error *error)
{
	struct bpf_object *object = *skeleton->obj;
	int result;

	if (companion->types_fd < 0)
		return refusal_explain(error, EMFILE, "open the BPF programs");
	result = btf_subset_write(bpf_object__btf(object), companion->types_fd, error);
	if (result)
		return result;
	result = share_maps(object, own_maps, tracer) ?: bpf_object__load_skeleton(skeleton);
	if (!result)
		result = tracer_run_program(
			bpf_program__fd(bpf_object__find_program_by_name(object, "locate_tracer")),
			NULL, 0);
	return result ? refusal_explain(error, -result, "load the BPF programs") : 0;
}
