#include "daemon/containers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "base/wait.h"
#include "daemon/oci_config.h"
#include "daemon/pod_logs.h"
#include "daemon/task.h"
#include "proc/process.h"
#include "records.h"

/* A crash can wait for analysis while this many other containers come and go. */
#define MAX_REMEMBERED_EXITS 1024
#define MAX_CONFIG_SIZE (16 << 20)
#define RETRY_MS 1000
#define NEW_ENTRY (IN_CREATE | IN_MOVED_TO)
#define TASKS "/io.containerd.runtime.v2.task/k8s.io"

/* Each has a directory for every container, named by its id. */
static const struct state_directory {
	const char *path;
	const struct cri_runtime *runtime;
} state_directories[] = {
	{ "/run/containerd" TASKS, &cri_containerd },
	{ "/run/k3s/containerd" TASKS, &cri_containerd },
	{ "/run/k0s/containerd" TASKS, &cri_containerd },
	{ "/run/containers/storage/overlay-containers", &cri_o },
};

struct container {
	struct arena arena;
	struct oci_config config;
	uint64_t last_seen; /* the number of a scan */
};

struct containers {
	struct task task; /* its lock guards all of this */
	int root_fd, inotify_fd, wake_fd;
	int_vec watches; /* those that the last scan asked for */
	struct map by_id;
	uint64_t scans;
	bool must_retry; /* something may change, or have changed, with no event to say so */
	bool lacks_watch, warned;
};

static void warn_once(struct containers *c, struct error *error)
{
	if (c->warned)
		return;
	c->warned = true;
	error_hint(error, "crashes in Kubernetes pods may lack their image, or other names");
	warning_print(error);
}

static void note_failure(struct containers *c, int code, const char *path)
{
	struct error error;

	if (code == ENOENT || code == ENOTDIR)
		return;
	c->must_retry = true;
	/* A lack of descriptors has a notice of its own. */
	if (code == EMFILE)
		return;
	error_set_errno(&error, code, "cannot read the node's %s", path);
	warn_once(c, &error);
}

static void watch(struct containers *c, int directory_fd, uint32_t events)
{
	int added =
		inotify_add_watch(c->inotify_fd, fd_path(directory_fd).text, events | IN_ONLYDIR);

	if (added >= 0)
		vec_push(&c->watches, added);
	else if (errno != ENOTDIR)
		c->must_retry = c->lacks_watch = true;
}

/*
 * Opens a directory with O_PATH, and asks for its events. If it is missing, asks to hear when the
 * first missing part of its path is made.
 */
static int open_and_watch(struct containers *c, const char *path, uint32_t events)
{
	AUTO_FREE char *parent = must_printf("%.*s", (int)(base_name(path) - path - 1), path);
	int fd = file_locate_in_root(c->root_fd, path[0] ? path : "/");

	if (fd == -ENOENT && path[0]) {
		AUTO_CLOSE int parent_fd = open_and_watch(c, parent, NEW_ENTRY);

		/* It may have been made before that watch began. */
		fd = parent_fd < 0 ? parent_fd : file_locate_in_root(c->root_fd, path);
	}
	if (fd >= 0)
		watch(c, fd, events);
	else
		note_failure(c, -fd, path);
	return fd;
}

static void container_destroy(struct container *container)
{
	arena_deinit(&container->arena);
	free(container);
}

/* NULL if its file is not complete yet; an event will then say when to try again. */
static struct container *read_container(struct containers *c, const struct state_directory *state,
					const char *id)
{
	AUTO_FREE char *path = must_printf("%s/%s/%s", state->path, id, state->runtime->config);
	AUTO_FREE char *directory = must_printf("%.*s", (int)(base_name(path) - path - 1), path);
	AUTO_CLOSE int directory_fd = open_and_watch(c, directory, IN_CLOSE_WRITE | IN_MOVED_TO);
	AUTO_CLOSE int fd = directory_fd < 0 ? -ENOENT : file_open_in_root(c->root_fd, path);
	struct container *container;
	AUTO_STRBUF text = {};
	struct error error;
	int result = fd < 0 ? fd : file_read_fd(fd, MAX_CONFIG_SIZE, &text);

	/* Neither of these two will pass, so the container is remembered as one without names. */
	if (result == -EFBIG || result == -EINVAL)
		return must_calloc(1, sizeof(*container));
	if (result) {
		note_failure(c, -result, path);
		return NULL;
	}
	container = must_calloc(1, sizeof(*container));
	result = oci_config_parse(state->runtime, &text, &container->arena, &container->config,
				  &error);
	if (result == -EBADMSG) {
		container_destroy(container);
		return NULL;
	}
	if (result)
		warn_once(c, &error);
	return container;
}

static void scan_directory(struct containers *c, const struct state_directory *state)
{
	AUTO_CLOSE int fd = open_and_watch(c, state->path, NEW_ENTRY);
	DIR *directory = fd < 0 ? NULL : opendir(fd_path(fd).text);
	struct error error;

	if (!directory)
		return note_failure(c, fd < 0 ? -fd : errno, state->path);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		const char *id = entry->d_name;
		struct container *container = map_get(&c->by_id, id, strlen(id));

		if (!container && id[0] != '.' && (container = read_container(c, state, id)))
			map_put(&c->by_id, id, strlen(id), container);
		if (container)
			container->last_seen = c->scans;
	}
	closedir(directory);
	if (c->lacks_watch) {
		error_set(&error, ENOSPC,
			  "inotify is at its limit, so new containers are looked for only once a "
			  "second");
		error_hint(&error,
			   "raise fs.inotify.max_user_instances and max_user_watches, and restart");
		warn_once(c, &error);
	}
}

/* Forgets the container that has been gone for longest, if too many have. */
static bool forget_one(struct containers *c)
{
	const struct map_entry *oldest = NULL;
	uint64_t earliest = c->scans;
	size_t gone = 0;

	map_for_each(entry, &c->by_id) {
		const struct container *container = entry->value;

		gone += container->last_seen < c->scans;
		if (container->last_seen < earliest) {
			earliest = container->last_seen;
			oldest = entry;
		}
	}
	if (!oldest || gone <= MAX_REMEMBERED_EXITS)
		return false;
	container_destroy(map_remove(&c->by_id, oldest->key, oldest->key_size));
	return true;
}

static bool is_watched(const struct containers *c, int watch)
{
	vec_for_each(each, &c->watches)
		if (*each == watch)
			return true;
	return false;
}

/* A node has a few hundred containers, so whatever has changed, all of them are listed again. */
static void scan(struct containers *c)
{
	AUTO_VEC int_vec earlier = c->watches;

	c->watches = (int_vec){};
	c->must_retry = c->lacks_watch = false;
	c->scans++;
	array_for_each(state, state_directories)
		scan_directory(c, state);
	vec_for_each(watch, &earlier)
		if (!is_watched(c, *watch))
			inotify_rm_watch(c->inotify_fd, *watch);
	while (forget_one(c))
		continue;
}

/* Afterwards, every file that had been written by now has been read. */
static void catch_up(struct containers *c)
{
	bool changed = c->must_retry;
	char events[4096];

	while (read(c->inotify_fd, events, sizeof(events)) > 0)
		changed = true;
	if (changed && c->root_fd >= 0)
		scan(c);
}

/* False once the thread is to stop. */
static bool step(struct containers *c, int *timeout_ms)
{
	HOLD(&c->task.lock);
	eventfd_t ignored;

	eventfd_read(c->wake_fd, &ignored);
	catch_up(c);
	*timeout_ms = c->must_retry ? RETRY_MS : -1;
	return !c->task.stopping;
}

static void *run(void *context)
{
	struct containers *c = context;
	struct pollfd fds[] = { { c->inotify_fd, POLLIN }, { c->wake_fd, POLLIN } };
	int timeout_ms;

	while (step(c, &timeout_ms))
		poll_or_pause(fds, ARRAY_SIZE(fds), timeout_ms);
	return NULL;
}

int containers_start(struct containers **containers, struct error *error)
{
	struct containers *c = *containers = must_calloc(1, sizeof(*c));

	c->root_fd = c->inotify_fd = -1;
	c->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (c->wake_fd < 0)
		return error_set_errno(error, errno, "cannot make an eventfd");
	c->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	return task_start(&c->task, "containers", run, c, error);
}

void containers_set_root(struct containers *c, const char *path)
{
	HOLD(&c->task.lock);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct error error;

	c->warned = false;
	if (fd < 0) {
		error_set_errno(&error, errno, "cannot open %s", path);
		return warn_once(c, &error);
	}
	close_fd(&c->root_fd);
	c->root_fd = fd;
	scan(c);
	eventfd_write(c->wake_fd, 1);
}

/* The runtime's word on where a container is counts, not what a cgroup is called. */
static bool add_runtime_names(const struct containers *c, const char *cgroup, struct arena *arena,
			      struct container_names *names)
{
	size_t size = strlen(cgroup);

	map_for_each(entry, &c->by_id) {
		const struct oci_config *config = &((struct container *)entry->value)->config;

		if (!memmem(cgroup, size, entry->key, entry->key_size) ||
		    !oci_config_owns(config, cgroup))
			continue;
		names->id = arena_copy(arena, entry->key, entry->key_size);
		names->runtime = config->names.runtime;
		names->is_sandbox = config->names.is_sandbox;
		names->image = arena_strdup(arena, config->names.image);
		names->name = arena_strdup(arena, config->names.name);
		names->namespace = arena_strdup(arena, config->names.namespace);
		names->pod = arena_strdup(arena, config->names.pod);
		names->pod_uid = arena_strdup(arena, config->names.pod_uid) ?: names->pod_uid;
		return true;
	}
	return false;
}

/*
 * A node can itself be a container, as kind's are. Its runtime's paths then begin at that
 * container's cgroup, and ours at the host's. NULL if we are not inside a container.
 */
static const char *path_in_node(const char *cgroup, const char *outermost_id)
{
	return outermost_id && !proc_sees_whole_host() ? strchr(strstr(cgroup, outermost_id), '/')
						       : NULL;
}

/* The kernel side gives a path from its end, so one that is too long seems to begin further down.
 */
static bool may_be_cut(const char *cgroup)
{
	size_t depth = 0;

	for (const char *at = cgroup; *at; at++)
		depth += *at == '/';
	return depth >= FT_MAX_CGROUP_DEPTH || strlen(cgroup) >= FT_PATH_SIZE - NAME_MAX - 1;
}

struct container_names containers_find(struct containers *c, const char *cgroup,
				       struct arena *arena)
{
	HOLD(&c->task.lock);
	struct container_names names = {}, nested = {};
	const char *inner;

	if (!cgroup || may_be_cut(cgroup))
		return names;
	catch_up(c);
	if (c->must_retry)
		eventfd_write(c->wake_fd, 1);
	labels_trusted_ids(cgroup, arena, &names);
	if (add_runtime_names(c, cgroup, arena, &names))
		return names;
	inner = path_in_node(cgroup, names.id);
	labels_trusted_ids(inner, arena, &nested);
	if (inner && add_runtime_names(c, inner, arena, &nested))
		return nested;
	if (nested.pod_uid)
		names = nested;
	if (names.pod_uid && c->root_fd >= 0)
		pod_logs_add_names(c->root_fd, arena, &names);
	return names;
}

static void ask_to_stop(struct containers *c)
{
	HOLD(&c->task.lock);

	c->task.stopping = true;
	eventfd_write(c->wake_fd, 1);
}

void containers_stop(struct containers *c)
{
	if (!c)
		return;
	if (c->task.running)
		ask_to_stop(c);
	task_stop(&c->task, FOREVER);
	map_for_each(entry, &c->by_id)
		container_destroy(entry->value);
	map_deinit(&c->by_id);
	vec_free(&c->watches);
	close_fd(&c->root_fd);
	close_fd(&c->inotify_fd);
	close_fd(&c->wake_fd);
	free(c);
}
