#include "kernel/object.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/text.h"
#include "kernel/btf_subset.h"
#include "kernel/refusal.h"

const struct bpf_object_open_opts *object_loader_init(struct object_loader *loader)
{
	memset(loader, 0, sizeof(*loader));
	loader->types_fd = memfd_create("btf", MFD_CLOEXEC);
	loader->types_path = fd_path(loader->types_fd);
	loader->open_options.sz = sizeof(loader->open_options);
	loader->open_options.btf_custom_path = loader->types_path.text;
	return &loader->open_options;
}

void object_loader_deinit(struct object_loader *loader)
{
	close_fd(&loader->types_fd);
}

/* Each program whose name says so learns something that the object's others need. */
static int run_locators(struct bpf_object *object)
{
	struct bpf_program *program;
	int result = 0;

	bpf_object__for_each_program(
		program, object) if (!result && starts_with(bpf_program__name(program), "locate_"))
		result = tracer_run_program(bpf_program__fd(program), NULL, 0);
	return result;
}

int object_load(struct object_loader *loader, struct bpf_object_skeleton *skeleton,
		struct error *error)
{
	struct bpf_object *object = *skeleton->obj;
	int result;

	if (loader->types_fd < 0)
		return refusal_explain(error, EMFILE, "open the BPF programs");
	result = btf_subset_write(bpf_object__btf(object), loader->types_fd, loader->functions,
				  error);
	if (result)
		return result;
	result = bpf_object__load_skeleton(skeleton) ?: run_locators(object);
	return result ? refusal_explain(error, -result, "load the BPF programs") : 0;
}

int object_load_beside(struct object_loader *loader, struct bpf_object_skeleton *skeleton,
		       const char *own_maps, struct tracer *tracer, struct error *error)
{
	struct bpf_map *map;
	int result = 0;

	bpf_object__for_each_map(map, *skeleton->obj)
	{
		const char *name = bpf_map__name(map);

		if (matches_any(name, "processes plans plans_added"))
			result = bpf_map__reuse_fd(map, tracer_table_fd(tracer, name));
		else if (streq(name, "lifecycle_ring"))
			result = bpf_map__reuse_fd(map,
						   tracer_ring(tracer, FT_STREAM_LIFECYCLE)->fd);
		else if (!bpf_map__is_internal(map) && !matches_any(name, own_maps))
			result = bpf_map__set_autocreate(map, false);
		if (result)
			return refusal_explain(error, -result, "load the BPF programs");
	}
	return object_load(loader, skeleton, error);
}
