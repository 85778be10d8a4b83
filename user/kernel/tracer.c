#include "kernel/tracer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/file.h"
#include "kernel/features.h"
#include "kernel/object.h"
#include "kernel/refusal.h"
#include "kernel/tracer_parts.h"

#define PROBE_STATES_SIZE (FT_MAX_PROBES * sizeof(struct ft_probe_state))
#define MAX_HISTORY_ENTRIES (1U << 20)
#define HISTORY_PROCESSES 1024
#define MAX_WAKEUP_LEVEL (256 << 10)
#define LIFECYCLE_RING_SIZE (2 << 20)
#define COMMAND_LIFECYCLE_RING_SIZE (1 << 20)
#define PINNED_LIFECYCLE_RING_SIZE (8 << 20)
#define CRASH_RING_SIZE (8 << 20)
#define CONTROL_RING_SIZE (1 << 20)

/* The rings are made beside libbpf's work, since clearing their memory takes as long. */
struct new_rings {
	struct ring *rings;
	size_t sizes[FT_STREAMS];
	int result;
};

/* The daemon is woken only as this ring fills, and a profile reads it only between its samples. */
static size_t lifecycle_ring_size(const struct tracer_options *options)
{
	if (options->pinned)
		return PINNED_LIFECYCLE_RING_SIZE;
	return options->background || options->no_crashes ? LIFECYCLE_RING_SIZE
							  : COMMAND_LIFECYCLE_RING_SIZE;
}

static void choose_ring_sizes(const struct tracer_options *options, size_t sizes[FT_STREAMS])
{
	bool streams_probes = options->probes && !options->background;

	sizes[FT_STREAM_PROBES] =
		streams_probes ? options->probe_buffer_size : (size_t)getpagesize();
	sizes[FT_STREAM_LIFECYCLE] = lifecycle_ring_size(options);
	sizes[FT_STREAM_CRASHES] =
		options->no_crashes ? (size_t)getpagesize() : options->crash_buffer_size ?: CRASH_RING_SIZE;
	sizes[FT_STREAM_CONTROL] =
		options->probes || options->control ? CONTROL_RING_SIZE : (size_t)getpagesize();
}

static void *create_rings(void *context)
{
	struct new_rings *new = context;

	for (int i = 0; i < FT_STREAMS && !new->result; i++) {
		int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "faulttrace", 0, 0, new->sizes[i],
					NULL);

		new->result = fd < 0 ? fd : ring_init(&new->rings[i], fd, new->sizes[i]);
	}
	return NULL;
}

/* The programs name a map by its descriptor, so each ring takes over that of a small stand-in. */
static int install_rings(struct tracer *tracer)
{
	const struct bpf_map *stand_ins[FT_STREAMS] = {
		[FT_STREAM_PROBES] = tracer->bpf->maps.probe_ring,
		[FT_STREAM_LIFECYCLE] = tracer->bpf->maps.lifecycle_ring,
		[FT_STREAM_CRASHES] = tracer->bpf->maps.crash_ring,
		[FT_STREAM_CONTROL] = tracer->bpf->maps.control_ring,
	};

	for (int i = 0; i < FT_STREAMS; i++)
		if (dup3(tracer->rings[i].fd, bpf_map__fd(stand_ins[i]), O_CLOEXEC) < 0)
			return -errno;
	return 0;
}

/* An empty table still takes 16 bytes for each entry that it could hold. */
static void shrink_unused_tables(struct watch_bpf *bpf, const struct tracer_options *options)
{
	bool arms = options->probes || options->control;
	const struct {
		struct bpf_map *table;
		bool used;
	} tables[] = {
		{ bpf->maps.sites, arms },
		{ bpf->maps.hits, arms },
		{ bpf->maps.lanes, options->probes },
		{ bpf->maps.new_children, arms },
		{ bpf->maps.threads, !options->no_crashes },
		{ bpf->maps.outputs, !options->no_crashes },
		{ bpf->maps.unmappings, !options->no_crashes },
	};

	array_for_each(entry, tables)
		if (!entry->used)
			bpf_map__set_max_entries(entry->table, 1);
}

static void configure(struct watch_bpf *bpf, const struct tracer_options *options,
		      const size_t ring_sizes[FT_STREAMS])
{
	size_t history = options->probes ? (size_t)options->history_size * HISTORY_PROCESSES : 0;

	bpf->rodata->scope = options->scope;
	bpf->rodata->keeps_unmappings = !options->no_crashes;
	bpf->rodata->reports = options->reports;
	bpf->rodata->records_output = options->output;
	memcpy(bpf->rodata->markers, options->markers, sizeof(options->markers));
	bpf->rodata->history_size = options->history_size;
	bpf->rodata->control_wanted = options->probes || options->control;
	bpf->rodata->probe_wakeup_level = MIN(ring_sizes[FT_STREAM_PROBES] / 4, MAX_WAKEUP_LEVEL);
	bpf->rodata->background = options->background;
	bpf->rodata->pinned = options->pinned;
	bpf->rodata->lifecycle_ring_size = ring_sizes[FT_STREAM_LIFECYCLE];
	bpf->rodata->crash_ring_size = ring_sizes[FT_STREAM_CRASHES];
	bpf_map__set_max_entries(bpf->maps.history, MAX(MIN(history, MAX_HISTORY_ENTRIES), 1));
	shrink_unused_tables(bpf, options);
	bpf_program__set_autoload(bpf->progs.on_cgroup_move, options->scope == FT_SCOPE_CGROUPS);
}

static int relocate(struct tracer *tracer, const struct tracer_options *options,
		    const size_t ring_sizes[FT_STREAMS], struct error *error)
{
	AUTO_OBJECT_LOADER loader;

	tracer->bpf = watch_bpf__open_opts(object_loader_init(&loader));
	if (!tracer->bpf)
		return refusal_explain(error, errno, "open the BPF programs");
	configure(tracer->bpf, options, ring_sizes);
	return object_load(&loader, tracer->bpf->skeleton, error);
}

static int create_maps(struct tracer *tracer, const struct tracer_options *options,
		       struct error *error)
{
	struct new_rings new = { tracer->rings };
	struct background work;
	void *states;
	int result = deferred_begin(&tracer->deferred);

	if (result)
		return refusal_explain(error, -result, "open the BPF programs");
	choose_ring_sizes(options, new.sizes);
	background_start(&work, create_rings, &new);
	result = relocate(tracer, options, new.sizes, error);
	background_wait(&work);
	deferred_end(&tracer->deferred);
	if (result)
		return result;
	states = mmap(NULL, PROBE_STATES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
		      bpf_map__fd(tracer->bpf->maps.probe_states), 0);
	tracer->probe_states = states == MAP_FAILED ? NULL : states;
	result = tracer->probe_states ? new.result ?: install_rings(tracer) : -errno;
	if (options->pinned)
		result = result ?: ring_hold(&tracer->rings[FT_STREAM_LIFECYCLE]) ?: ring_hold(&tracer->rings[FT_STREAM_CRASHES]);
	return result ? refusal_explain(error, -result, "set up the kernel's buffers") : 0;
}

static void want_hook(struct tracer *tracer, const struct bpf_program *program, bool wanted)
{
	if (wanted)
		vec_push(&tracer->programs, { program, BPF_PROG_TYPE_RAW_TRACEPOINT });
}

static int uprobe_attach_type(void)
{
	return feature_uprobe_multi() ? ATTACH_UPROBE_MULTI : 0;
}

/* The longest come first, so that the threads that load them end together. */
static void choose_programs(struct tracer *tracer, const struct tracer_options *options)
{
	const typeof(tracer->bpf->progs) *all = &tracer->bpf->progs;
	bool crashes = !options->no_crashes;
	bool at_exit = crashes && tracer->bpf->bss->exit_hook_has_memory;
	bool at_lock = crashes && !at_exit;

	want_hook(tracer, all->on_exit_capturing, at_exit);
	want_hook(tracer, all->on_mmap_lock_capturing, at_lock);
	if (options->hooks)
		vec_push(&tracer->programs,
			 { all->on_fatal_hook, BPF_PROG_TYPE_KPROBE, uprobe_attach_type() });
	want_hook(tracer, all->on_write, options->output);
	want_hook(tracer, all->on_oom_kill, crashes);
	want_hook(tracer, all->on_exec, true);
	want_hook(tracer, all->on_mmap_lock, !at_lock);
	if (options->probes)
		vec_push(&tracer->programs,
			 { all->on_probe, BPF_PROG_TYPE_KPROBE, uprobe_attach_type() });
	want_hook(tracer, all->on_signal_taken, crashes);
	want_hook(tracer, all->on_exit, !at_exit);
	want_hook(tracer, all->on_signal_sent, crashes);
	want_hook(tracer, all->on_cgroup_move, options->scope == FT_SCOPE_CGROUPS);
	want_hook(tracer, all->on_fork, true);
	vec_push(&tracer->programs, { all->identify_descriptor, BPF_PROG_TYPE_SYSCALL });
}

static int load_programs(struct tracer *tracer, const struct tracer_options *options,
			 struct error *error)
{
	int result =
		tracer_run_program(bpf_program__fd(tracer->bpf->progs.find_exit_hook), NULL, 0);

	if (!result) {
		choose_programs(tracer, options);
		result = deferred_load(&tracer->deferred, tracer->programs.items,
				       tracer->programs.count);
	}
	return result ? refusal_explain(error, -result, "load the BPF programs") : 0;
}

static int load_code_hooks(struct tracer *tracer, struct error *error)
{
	AUTO_OBJECT_LOADER loader;

	tracer->code = code_bpf__open_opts(object_loader_init(&loader));
	return tracer->code ? object_load_beside(&loader, tracer->code->skeleton, "scratches",
						 tracer, error)
			    : refusal_explain(error, errno, "open the BPF programs");
}

/* -1 if it is not loaded. */
static int program_fd(const struct tracer *tracer, const struct bpf_program *program,
		      int attach_type)
{
	vec_for_each(loaded, &tracer->programs)
		if (loaded->program == program && loaded->attach_type == attach_type)
			return loaded->fd;
	return -1;
}

int tracer_run_program(int program, void *context, size_t size)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = context, .ctx_size_in = size);
	int result = bpf_prog_test_run_opts(program, &options);

	return result ?: options.retval ? -EBADF : 0;
}

/* The file's first line is: monotonic SECONDS NANOSECONDS */
static int64_t time_namespace_offset(void)
{
	AUTO_STRBUF text = {};
	int64_t seconds;
	char *at;

	file_read(&text, 4096, "/proc/self/timens_offsets");
	at = strchrnul(strbuf_string(&text), ' ');
	seconds = strtoll(at, &at, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtoll(at, NULL, 10);
}

int tracer_create(const struct tracer_options *options, struct tracer **created,
		  struct error *error)
{
	struct tracer *tracer = must_calloc(1, sizeof(*tracer));
	int result;

	tracer->late_event_program = tracer->hold_program = tracer->unarmed_hook_link = -1;
	array_for_each(ring, tracer->rings)
		ring->fd = -1;
	refusal_route_libbpf();
	result = create_maps(tracer, options, error) ?: load_programs(tracer, options, error);
	if (!result && options->code)
		result = load_code_hooks(tracer, error);
	if (result) {
		tracer_destroy(tracer);
		return result;
	}
	tracer->clock_offset = time_namespace_offset();
	*created = tracer;
	return 0;
}

int tracer_attach(struct tracer *tracer, struct error *error)
{
	vec_for_each(loaded, &tracer->programs) {
		const char *section = bpf_program__section_name(loaded->program);
		int link;

		if (loaded->type != BPF_PROG_TYPE_RAW_TRACEPOINT)
			continue;
		link = bpf_raw_tracepoint_open(strchr(section, '/') + 1, loaded->fd);
		if (link < 0)
			return refusal_explain(error, -link, "attach to the kernel's tracepoints");
		vec_push(&tracer->links, link);
	}
	/* A tracepoint runs its programs in this order, so an exec's code follows its FT_EXEC. */
	if (tracer->code && code_bpf__attach(tracer->code))
		return refusal_explain(error, errno, "attach to the kernel's tracepoints");
	return 0;
}

/* The last first: to remove the first of a tracepoint's two programs waits for a grace period. */
void tracer_detach(struct tracer *tracer)
{
	if (tracer->code)
		code_bpf__detach(tracer->code);
	for (size_t i = tracer->links.count; i--;)
		close(tracer->links.items[i]);
	vec_free(&tracer->links);
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	tracer_detach(tracer);
	vec_for_each(loaded, &tracer->programs)
		close_fd(&loaded->fd);
	vec_free(&tracer->programs);
	close_fd(&tracer->late_event_program);
	close_fd(&tracer->hold_program);
	close_fd(&tracer->unarmed_hook_link);
	deferred_deinit(&tracer->deferred);
	array_for_each(ring, tracer->rings) {
		close_fd(&ring->fd);
		ring_deinit(ring);
	}
	if (tracer->probe_states)
		munmap(tracer->probe_states, PROBE_STATES_SIZE);
	code_bpf__destroy(tracer->code);
	watch_bpf__destroy(tracer->bpf);
	free(tracer);
}

void tracer_count_skipped_hooks(struct tracer *tracer)
{
	const typeof(tracer->bpf->progs) *all = &tracer->bpf->progs;
	uint64_t skipped = 0;

	vec_for_each(loaded, &tracer->programs) {
		struct bpf_prog_info info = {};

		/* Nearly all runs of those are for nothing that we watch. */
		if (loaded->program != all->on_mmap_lock && loaded->program != all->on_write &&
		    loaded->program != all->on_oom_kill &&
		    loaded->program != all->on_mmap_lock_capturing &&
		    !bpf_obj_get_info_by_fd(loaded->fd, &info, &(uint32_t){ sizeof(info) }))
			skipped += info.recursion_misses;
	}
	if (skipped <= tracer->skipped_hooks)
		return;
	__atomic_add_fetch(&tracer->bpf->bss->lost[FT_STREAM_LIFECYCLE],
			   skipped - tracer->skipped_hooks, __ATOMIC_RELAXED);
	tracer->skipped_hooks = skipped;
	tracer_ask_rescan(tracer);
}

int tracer_identify(const struct tracer *tracer, int fd, bool as_root, struct ft_file_id *id)
{
	struct ft_identify request = { .fd = fd, .as_root = as_root };
	int result =
		tracer_run_program(program_fd(tracer, tracer->bpf->progs.identify_descriptor, 0),
				   &request, sizeof(request));

	*id = request.id;
	return result;
}

int tracer_hook_program(const struct tracer *tracer)
{
	return program_fd(tracer, tracer->bpf->progs.on_fatal_hook, uprobe_attach_type());
}

int tracer_multi_program(const struct tracer *tracer)
{
	return program_fd(tracer, tracer->bpf->progs.on_probe, ATTACH_UPROBE_MULTI);
}

/* The kernel ties a program to one way of attaching it. Beside multi links, this one is rare. */
int tracer_event_program(struct tracer *tracer)
{
	struct load_request request = { tracer->bpf->progs.on_probe, BPF_PROG_TYPE_KPROBE };

	if (tracer_multi_program(tracer) < 0)
		return program_fd(tracer, request.program, 0);
	if (tracer->late_event_program < 0) {
		deferred_load(&tracer->deferred, &request, 1);
		tracer->late_event_program = request.fd;
	}
	return tracer->late_event_program;
}
