#include "target/armer.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "base/wait.h"
#include "target/decode.h"
#include "usdt/governor.h"

#define RETRY_MS 1
#define IDLE_MS 1000
#define MAX_PLAIN_FILES 8192

struct armer {
	struct armer_options options;
	struct tracer *tracer;
	struct file_cache *cache;
	struct usdt_registry *registry;
	struct usdt_engine *engine;
	struct governor governor;
	struct map plain_files; /* known to have nothing to arm */
	uint64_t sync_time, lost_seen;
	bool again;

	pthread_t thread;
	bool running;
	int stop_fd, events_fd;
	pthread_mutex_t lock;
	kept_event_vec events;
};

static void post(void *context, const struct event *event)
{
	struct armer *armer = context;
	HOLD(&armer->lock);

	kept_events_add(&armer->events, event);
	/* Sites begin to fire one by one while a link is made, so it dates from the start of that.
	 */
	vec_last(&armer->events)->event.time =
		event->type == EVENT_ARMED ? armer->sync_time : tracer_now(armer->tracer);
	eventfd_write(armer->events_fd, 1);
}

int armer_events_fd(const struct armer *armer)
{
	return armer->events_fd;
}

void armer_collect(struct armer *armer, kept_event_vec *events)
{
	HOLD(&armer->lock);
	eventfd_t ignored;

	if (!armer->events.count)
		return;
	eventfd_read(armer->events_fd, &ignored);
	vec_for_each(kept, &armer->events)
		vec_push(events, *kept);
	armer->events.count = 0;
}

struct armer *armer_create(const struct armer_options *options, struct file_cache *cache,
			   struct usdt_registry *registry)
{
	struct armer *armer = must_calloc(1, sizeof(*armer));

	armer->options = *options;
	armer->tracer = registry->tracer;
	armer->cache = cache;
	armer->registry = registry;
	armer->engine = usdt_engine_create(registry, options->specs,
					   options->client ? &options->client->programs : NULL,
					   post, armer);
	armer->stop_fd = eventfd(0, EFD_CLOEXEC);
	armer->events_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&armer->lock, NULL);
	return armer;
}

static bool add_for_client(struct armer *armer, pid_t pid, const struct cached_file *cached,
			   const char *path, bool expected)
{
	const struct armer_client *client = armer->options.client;
	struct usdt_file *shared = client->choose(client->context, ALL_PROCESSES, cached, path);
	struct usdt_file *own = pid ? client->choose(client->context, pid, cached, path) : NULL;

	if (shared)
		usdt_engine_add_file(armer->engine, client->by_file ? ALL_PROCESSES : pid, shared,
				     cached->fd, expected && !client->by_file);
	if (own)
		usdt_engine_add_file(armer->engine, pid, own, cached->fd, expected);
	if (client->ahead_files.count && path &&
	    matches_any(base_name(path), client->ahead_trigger))
		armer_add_command(armer, pid, &client->ahead_files);
	return shared || own;
}

/* False if the file has nothing to arm. */
static bool add_file(struct armer *armer, pid_t pid, const struct cached_file *cached,
		     const char *path, bool expected)
{
	struct usdt_file *file;

	if (!cached || (pid != ALL_PROCESSES && !armer->options.per_process) ||
	    map_get(&armer->plain_files, KEY(cached->id)))
		return false;
	if (armer->options.client)
		return add_for_client(armer, pid, cached, path, expected);
	if (usdt_selection_get(usdt_engine_selection(armer->engine), &cached->id, cached->fd, path,
			       &file)) {
		notice_lack_of_descriptors();
		return false;
	}
	if (file) {
		usdt_engine_add_file(armer->engine, pid, file, cached->fd, expected);
		return true;
	}
	if (armer->plain_files.count == MAX_PLAIN_FILES)
		map_deinit(&armer->plain_files);
	map_put(&armer->plain_files, KEY(cached->id), armer);
	return false;
}

/* Returns 1 if the file has something to arm, 0 if not, or -errno. */
static int add_path(struct armer *armer, pid_t pid, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	struct cached_file *cached;
	bool added;

	if (!real)
		return -errno;
	cached = file_cache_acquire_located(armer->cache, file_locate_in_root(-1, real));
	added = add_file(armer, pid, cached, real, pid != ALL_PROCESSES);
	file_cache_release(armer->cache, cached);
	return added;
}

int armer_prearm(struct armer *armer, const char *path, struct error *error)
{
	int result = add_path(armer, ALL_PROCESSES, path);

	if (result > 0)
		return 0;
	if (result)
		error_set_errno(error, -result, "cannot prearm %s", path);
	else
		error_set(error, ENOENT, "cannot prearm %s: it has no probes%s", path,
			  armer->options.specs->count ? " that match --probe" : "");
	error_hint(error, "list a file's probes with: faulttrace -l --file FILE");
	return result ?: -ENOENT;
}

void armer_add_process(struct armer *armer, const struct watched *process)
{
	vec_for_each(file, &process->files)
		add_file(armer, process->pid, file->cached, file->path, false);
}

void armer_add_command(struct armer *armer, pid_t pid, const string_vec *paths)
{
	vec_for_each(path, paths)
		add_path(armer, pid, *path);
}

void armer_scan_process(struct armer *armer, pid_t pid)
{
	AUTO_VEC cached_mapping_vec mappings = {};
	AUTO_ARENA arena = {};

	if (armer->options.per_process)
		file_cache_acquire_process(armer->cache, pid, &arena, &mappings);
	vec_for_each(mapping, &mappings) {
		add_file(armer, pid, mapping->cached, mapping->path, false);
		file_cache_release(armer->cache, mapping->cached);
	}
}

static void on_mapped(struct armer *armer, const struct record *record)
{
	const struct ft_mapped *mapped = RECORD_AS(record, struct ft_mapped);
	AUTO_ARENA arena = {};
	const char *path;
	struct cached_file *cached;

	if (!mapped || !armer->options.per_process || map_get(&armer->plain_files, KEY(mapped->id)))
		return;
	path = record_path(record, mapped->path, mapped->path_size, &arena);
	cached = file_cache_acquire_mapped(armer->cache, mapped, path);
	add_file(armer, (pid_t)mapped->header.pid, cached, path, false);
	file_cache_release(armer->cache, cached);
}

static void on_record(struct armer *armer, const struct record *record)
{
	const struct ft_fork *fork = RECORD_AS(record, struct ft_fork);
	const struct ft_exec *exec = RECORD_AS(record, struct ft_exec);
	uint32_t type = record->header->type;
	pid_t pid = (pid_t)record->header->pid;

	usdt_engine_set_time(armer->engine, record->header->time);
	if (type == FT_FORK)
		usdt_engine_add_child(armer->engine, pid);
	if (type == FT_FORK && fork && fork->parent_watched)
		usdt_engine_fork(armer->engine, (pid_t)fork->parent, pid);
	else if (type == FT_FORK || type == FT_ENTER)
		armer_scan_process(armer, pid);
	else if (type == FT_EXEC && exec)
		usdt_engine_exec(armer->engine, exec);
	else if (type == FT_MAPPED)
		on_mapped(armer, record);
	else if (type == FT_ANCHOR_EXIT)
		usdt_engine_anchor_exit(armer->engine, pid, (pid_t)record->header->tid);
	else if (type == FT_HELD)
		usdt_engine_held(armer->engine, pid);
	else if (type == FT_EXIT)
		usdt_engine_exit(armer->engine, pid);
	else if (type == FT_LEAVE)
		usdt_engine_remove(armer->engine, pid);
}

/* After its stream has overflowed, only /proc knows what there is to arm. */
static void recover_from_loss(struct armer *armer)
{
	uint64_t lost = tracer_lost(armer->tracer, FT_STREAM_CONTROL);
	AUTO_VEC int_vec pids = {};

	if (lost == armer->lost_seen)
		return;
	armer->lost_seen = lost;
	usdt_engine_prune(armer->engine);
	tracer_list_processes(armer->tracer, &pids);
	vec_for_each(pid, &pids) {
		usdt_engine_add_child(armer->engine, *pid);
		armer_scan_process(armer, *pid);
	}
}

static int sync_links(struct armer *armer, struct error *error)
{
	armer->sync_time = tracer_now(armer->tracer);
	return usdt_engine_sync(armer->engine, &armer->again, error);
}

static void *run(void *context)
{
	struct armer *armer = context;
	struct ring *ring = tracer_ring(armer->tracer, FT_STREAM_CONTROL);
	struct pollfd fds[] = { { armer->stop_fd, POLLIN }, { ring->fd, POLLIN } };
	struct record record;
	struct error ignored; /* the timeline has a `disarmed` record for it */

	while (!fds[0].revents) {
		bool governing = !armer->options.specs->count && armer->registry->probes.count;

		poll_or_pause(fds, ARRAY_SIZE(fds),
			      armer->again ? RETRY_MS
			      : governing  ? GOVERNOR_INTERVAL_MS
					   : IDLE_MS);
		for (; ring_peek(ring, &record) == RING_READY; ring_pop(ring))
			on_record(armer, &record);
		recover_from_loss(armer);
		governor_run(&armer->governor, armer->engine, tracer_now(armer->tracer));
		if (!fds[0].revents)
			sync_links(armer, &ignored);
	}
	return NULL;
}

int armer_start(struct armer *armer, const char *target, struct error *error)
{
	const struct usdt_selection *selection = usdt_engine_selection(armer->engine);
	size_t count = armer->options.specs->count;
	int result;

	for (size_t i = 0; i < count; i++) {
		if (usdt_selection_explain(selection, i, target, error) != SPEC_MISSPELT)
			continue;
		if (!armer->options.lenient)
			return -ENOENT;
		warning_print(error);
	}
	for (size_t i = 0; i < count; i++)
		if (usdt_selection_explain(selection, i, target, error) == SPEC_WAITING)
			notice("%s yet; waiting for a library or process that has it",
			       error->message);
	result = sync_links(armer, error);
	if (result && armer->options.lenient) {
		warning_print(error);
	} else if (result && (count || armer->options.client)) {
		error_hint(error, result == -EMFILE
					  ? "or name fewer probes"
					  : "see what this kernel can do with: faulttrace doctor");
		return result;
	}
	result = armer->stop_fd < 0 || armer->events_fd < 0
			 ? EMFILE
			 : pthread_create(&armer->thread, NULL, run, armer);
	armer->running = !result;
	return result ? error_set_errno(error, result, "cannot start a thread") : 0;
}

static bool join(struct armer *armer)
{
	if (!armer->running)
		return false;
	eventfd_write(armer->stop_fd, 1);
	pthread_join(armer->thread, NULL);
	armer->running = false;
	return true;
}

void armer_stop(struct armer *armer, const char *target)
{
	struct error warning;

	if (!join(armer))
		return;
	vec_for_each(probe, &armer->registry->probes)
		usdt_registry_mute(armer->registry, *probe);
	for (size_t i = 0; i < armer->options.specs->count; i++)
		if (usdt_selection_explain(usdt_engine_selection(armer->engine), i, target,
					   &warning))
			warning_print(&warning);
}

void armer_list_gaps(struct armer *armer, arming_gaps_vec *gaps)
{
	usdt_engine_list_gaps(armer->engine, gaps);
}

void armer_destroy(struct armer *armer)
{
	if (!armer)
		return;
	join(armer);
	usdt_engine_destroy(armer->engine);
	governor_deinit(&armer->governor);
	map_deinit(&armer->plain_files);
	kept_events_deinit(&armer->events);
	close_fd(&armer->stop_fd);
	close_fd(&armer->events_fd);
	free(armer);
}
