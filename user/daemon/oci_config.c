#include "daemon/oci_config.h"

#include <errno.h>

#include "base/json_parser.h"
#include "base/text.h"

#define MAX_NAME_SIZE 1024
/* A resource limit can be 2^64 - 1, which Jansson refuses as an integer. */
#define PARSE_FLAGS (JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)

/*
 * A pod's own annotations reach the file too. Each runtime writes its own keys after those, but not
 * the other's, so a file is read only with the keys of the runtime that it came from.
 */
const struct cri_runtime cri_containerd = {
	.name = "containerd",
	.config = "config.json",
	.image = "io.kubernetes.cri.image-name",
	.container = "io.kubernetes.cri.container-name",
	.namespace = "io.kubernetes.cri.sandbox-namespace",
	.pod = "io.kubernetes.cri.sandbox-name",
	.pod_uid = "io.kubernetes.cri.sandbox-uid",
	.type = "io.kubernetes.cri.container-type",
};

const struct cri_runtime cri_o = {
	.name = "cri-o",
	.config = "userdata/config.json",
	.image = "io.kubernetes.cri-o.ImageName",
	.container = "io.kubernetes.container.name",
	.namespace = "io.kubernetes.pod.namespace",
	.pod = "io.kubernetes.pod.name",
	.pod_uid = "io.kubernetes.pod.uid",
	.type = "io.kubernetes.cri-o.ContainerType",
};

/* NULL unless it is there, and is a string that could be a name. */
static const char *text_of(const struct jansson *api, const json_t *object, const char *key,
			   struct arena *arena)
{
	const char *text = api->json_string_value(api->json_object_get(object, key));

	return text && text[0] && strlen(text) <= MAX_NAME_SIZE ? arena_strdup(arena, text) : NULL;
}

int oci_config_parse(const struct cri_runtime *runtime, const struct strbuf *text,
		     struct arena *arena, struct oci_config *config, struct error *error)
{
	struct container_names *names = &config->names;
	json_t *root, *notes;
	struct jansson api;
	int result = jansson_load(&api, error);

	if (result)
		return result;
	root = api.json_loadb(text->data, text->size, PARSE_FLAGS, NULL);
	if (!root)
		return -EBADMSG;
	notes = api.json_object_get(root, "annotations");
	*config = (struct oci_config){ .names.pod = text_of(&api, notes, runtime->pod, arena) };
	if (names->pod) {
		names->runtime = runtime->name;
		names->image = text_of(&api, notes, runtime->image, arena);
		names->name = text_of(&api, notes, runtime->container, arena);
		names->namespace = text_of(&api, notes, runtime->namespace, arena);
		names->pod_uid = text_of(&api, notes, runtime->pod_uid, arena);
		names->is_sandbox = streq(text_of(&api, notes, runtime->type, arena), "sandbox");
		config->cgroup =
			text_of(&api, api.json_object_get(root, "linux"), "cgroupsPath", arena);
	}
	api.json_delete(root);
	return 0;
}

static bool is_inside(const char *cgroup, const char *parent)
{
	return starts_with(cgroup, parent) && strchr("/", cgroup[strlen(parent)]);
}

/* systemd puts a-b.slice:prefix:name at /a.slice/a-b.slice/prefix-name.scope. */
static const char *scope_path(const char *triple, struct arena *arena)
{
	char *name = arena_strdup(arena, triple);
	const char *slice = strsep(&name, ":"), *prefix = strsep(&name, ":"), *path = "";

	if (!name)
		return NULL;
	for (const char *dash = slice; (dash = strchr(dash, '-')); dash++)
		path = arena_printf(arena, "%s/%.*s.slice", path, (int)(dash - slice), slice);
	return arena_printf(arena, "%s/%s/%s-%s.scope", path, slice, prefix, name);
}

/* If only the kubelet uses systemd, runc takes the triple for a name, in or beside its own cgroup.
 */
static const char *const parents_of_plain_names[] = { "", "/system.slice",
						      "/system.slice/containerd.service" };

bool oci_config_owns(const struct oci_config *config, const char *cgroup)
{
	AUTO_ARENA arena = {};
	const char *scope;

	if (!config->cgroup)
		return false;
	if (config->cgroup[0] == '/')
		return is_inside(cgroup, config->cgroup);
	scope = scope_path(config->cgroup, &arena);
	if (scope && is_inside(cgroup, scope))
		return true;
	array_for_each(parent, parents_of_plain_names)
		if (is_inside(cgroup, arena_printf(&arena, "%s/%s", *parent, config->cgroup)))
			return true;
	return false;
}
