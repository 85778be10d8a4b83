#include "model/labels.h"

#include <inttypes.h>

#include "base/text.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_SIZE 64
#define UUID_SIZE 36
#define STATIC_POD_ID_SIZE 32
#define PLACE_WIDTH 80
#define CONTAINERD_UNIT "/system.slice/containerd.service/"

const char *labels_find(const struct crash_meta *meta, const char *key)
{
	for (size_t i = 0; meta && i < meta->label_count; i++)
		if (streq(meta->labels[i].key, key))
			return meta->labels[i].value;
	return NULL;
}

/* What stands between a prefix and a suffix, or NULL. */
static char *between(const char *name, const char *prefix, const char *suffix, struct arena *arena)
{
	size_t size = strlen(name), outer = strlen(prefix) + strlen(suffix);

	if (size <= outer || !starts_with(name, prefix) ||
	    !streq(name + size - strlen(suffix), suffix))
		return NULL;
	return arena_copy(arena, name + strlen(prefix), size - outer);
}

/* systemd writes a dash in a name as \x2d. */
static char *restore_dashes(char *name)
{
	for (char *at = name; at && (at = strstr(at, "\\x2d"));) {
		*at++ = '-';
		memmove(at, at + 3, strlen(at + 3) + 1);
	}
	return name;
}

static bool is_unit(const char *name)
{
	return matches_any(name, "?*.service ?*.scope ?*.socket ?*.mount ?*.swap");
}

/* Docker, containerd, CRI-O and Podman each put the id after a prefix of their own. */
static const char *container_id_in(const char *name, struct arena *arena)
{
	for (const char *at = name; *at && !strstr(name, "conmon"); at++)
		if ((at == name || strchr("-:", at[-1])) && strspn(at, HEX) == CONTAINER_ID_SIZE)
			return arena_copy(arena, at, CONTAINER_ID_SIZE);
	return NULL;
}

static const char *container_in(const char *name, struct arena *arena)
{
	static const char *const named[][2] = {
		{ "lxc.payload.", "" },
		{ "machine-", ".scope" },
		{ "systemd-nspawn@", ".service" },
	};

	/* libvirt registers its virtual machines as systemd-nspawn does its containers. */
	if (matches_any(name, "machine-qemu?x2d* machine-ch?x2d[0-9]*"))
		return NULL;
	array_for_each(form, named) {
		char *found = between(name, (*form)[0], (*form)[1], arena);

		if (found)
			return restore_dashes(found);
	}
	return container_id_in(name, arena);
}

static const char *pod_in(const char *name, struct arena *arena)
{
	for (const char *at = name; (at = strstr(at, "pod")); at++) {
		size_t size = strspn(at + strlen("pod"), HEX "-_");
		char *id;

		if (size != UUID_SIZE && size != STATIC_POD_ID_SIZE)
			continue;
		id = arena_copy(arena, at + strlen("pod"), size);
		for (char *dash = id; (dash = strchr(dash, '_'));)
			*dash = '-';
		return id;
	}
	return NULL;
}

void labels_from_cgroup(const char *cgroup, struct arena *arena, struct crash_meta *meta)
{
	char *rest = arena_strdup(arena, cgroup);

	for (const char *name; (name = strsep(&rest, "/"));) {
		/* systemd puts a _ before a name that the kernel might want for a file. */
		if (is_unit(name))
			meta->unit = name + (name[0] == '_');
		meta->container = container_in(name, arena) ?: meta->container;
		meta->pod = pod_in(name, arena) ?: meta->pod;
	}
}

void labels_trusted_ids(const char *cgroup, struct arena *arena, struct container_names *names)
{
	char *rest = arena_strdup(arena, cgroup);

	/* Without systemd's cgroup driver, containerd may put containers inside its own unit. */
	if (starts_with(rest, CONTAINERD_UNIT))
		rest += strlen(CONTAINERD_UNIT);
	for (const char *name; (name = strsep(&rest, "/"));) {
		names->id = container_id_in(name, arena);
		names->pod_uid = names->pod_uid ?: pod_in(name, arena);
		if (is_unit(name) || container_in(name, arena))
			return;
	}
}

void labels_from_container(const struct container_names *names, struct arena *arena,
			   struct crash_meta *meta)
{
	const struct crash_label all[] = {
		{ LABEL_CONTAINER_ID, names->id },     { LABEL_IMAGE, names->image },
		{ LABEL_RUNTIME, names->runtime },     { LABEL_CONTAINER_NAME, names->name },
		{ LABEL_NAMESPACE, names->namespace }, { LABEL_POD_NAME, names->pod },
		{ LABEL_POD_UID, names->pod_uid },
	};
	struct crash_label *known = arena_alloc(arena, sizeof(all));

	meta->labels = known;
	meta->label_count = 0;
	array_for_each(label, all)
		if (label->value)
			known[meta->label_count++] = *label;
	meta->pod = names->pod_uid;
	if (names->id && names->pod_uid)
		meta->container = names->id;
}

void labels_from_code(const struct report *report, struct crash_meta *meta)
{
	const struct frame *frame = backtrace_own_frame(&report->backtrace);
	const struct snapshot *snapshot = report->snapshot;

	if (frame && frame->module && !frame_is_runtime(frame)) {
		meta->module = frame->module;
		meta->build_id = frame->build_id;
	} else if (snapshot->exe_file) {
		meta->module = snapshot->files.items[snapshot->exe_file - 1].path;
		meta->build_id = snapshot->files.items[snapshot->exe_file - 1].build_id;
	}
}

const char *labels_place(const struct report *report, struct arena *arena)
{
	const struct frame *frame = backtrace_blamed_frame(&report->backtrace);
	AUTO_STRBUF name = {};

	if (!frame || (!frame->function && !frame->module))
		return NULL;
	if (!frame->function)
		return arena_printf(arena, "%s+0x%" PRIx64, base_name(frame->module),
				    frame->offset);
	function_abbreviate(&name, frame->function, PLACE_WIDTH);
	return arena_copy(arena, name.data, name.size);
}
