#include "kernel/tracer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/btf_subset.h"
#include "kernel/features.h"
#include "watch.skel.h"

#define PROBE_STATES_SIZE (FT_MAX_PROBES * sizeof(struct ft_probe_state))
#define MAX_HISTORY_ENTRIES (1U << 20)
#define HISTORY_PROCESSES 1024
#define MAX_WAKEUP_LEVEL (256 << 10)
#define LIFECYCLE_RING_SIZE (2 << 20)
#define CRASH_RING_SIZE (16 << 20)
#define CONTROL_RING_SIZE (1 << 20)
#define LARGEST_RECORD (32 << 10)
#define DEBUG_VARIABLE "FAULTTRACE_DEBUG"

struct tracer {
	struct watch_bpf *bpf;
	struct ring rings[FT_STREAMS];
	struct ft_probe_state *probe_states;
	int64_t clock_offset;
};

static __attribute__((format(printf, 2, 0))) int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && getenv(DEBUG_VARIABLE) ? vfprintf(stderr, format, args) : 0;
}

int tracer_refused(struct error *error, int code, const char *what)
{
	error_set_errno(error, code, "cannot %s", what);
	if (code == ENOMEM)
		error_hint(error, "try a smaller --buffer or --history");
	else if (code == EMFILE)
		error_hint(error, "raise the limit on open files: ulimit -n");
	else
		error_hint(error, "see what is missing with: faulttrace doctor");
	error_hint(error, "set " DEBUG_VARIABLE "=1 for the kernel's own account");
	return -code;
}

static void configure(struct watch_bpf *bpf, const struct tracer_options *options)
{
	bool multi = options->probes && feature_uprobe_multi();
	size_t buffer_size =
		options->probes && !options->unattended ? options->probe_buffer_size : FT_PAGE_SIZE;
	size_t history = options->probes ? (size_t)options->history_size * HISTORY_PROCESSES : 0;

	bpf->rodata->scope = options->scope;
	bpf->rodata->history_size = options->history_size;
	bpf->rodata->control_wanted = options->probes || options->control;
	bpf->rodata->probe_wakeup_level = MIN(buffer_size / 4, MAX_WAKEUP_LEVEL);
	bpf->rodata->unattended = options->unattended;
	bpf->rodata->lifecycle_ring_size = LIFECYCLE_RING_SIZE;
	bpf->rodata->crash_ring_size = options->crash_buffer_size ?: CRASH_RING_SIZE;
	bpf_map__set_max_entries(bpf->maps.probe_ring, buffer_size);
	bpf_map__set_max_entries(bpf->maps.lifecycle_ring, bpf->rodata->lifecycle_ring_size);
	bpf_map__set_max_entries(bpf->maps.crash_ring, bpf->rodata->crash_ring_size);
	bpf_map__set_max_entries(bpf->maps.control_ring,
				 bpf->rodata->control_wanted ? CONTROL_RING_SIZE : FT_PAGE_SIZE);
	bpf_map__set_max_entries(bpf->maps.history, MAX(MIN(history, MAX_HISTORY_ENTRIES), 1));
	bpf_program__set_autoload(bpf->progs.on_cgroup_move, options->scope == FT_SCOPE_CGROUPS);
	bpf_program__set_autoload(bpf->progs.probe_by_perf_event, options->probes);
	bpf_program__set_autoload(bpf->progs.probe_by_multi_link, multi);
	bpf_program__set_expected_attach_type(bpf->progs.probe_by_multi_link, ATTACH_UPROBE_MULTI);
}

/* They are half of what it costs to start. */
static void leave_out_crashes(struct watch_bpf *bpf)
{
	bpf->rodata->captures_wanted = false;
	bpf->rodata->crash_ring_size = FT_PAGE_SIZE;
	bpf_map__set_max_entries(bpf->maps.crash_ring, FT_PAGE_SIZE);
	bpf_program__set_autoload(bpf->progs.on_signal_sent, false);
	bpf_program__set_autoload(bpf->progs.on_signal_taken, false);
}

static int load(struct tracer *tracer, const struct tracer_options *options, struct error *error)
{
	AUTO_CLOSE int types = memfd_create("btf", MFD_CLOEXEC);
	struct fd_path types_path = fd_path(types);
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = types_path.text);
	int result;

	libbpf_set_print(print_libbpf);
	tracer->bpf = types < 0 ? NULL : watch_bpf__open_opts(&open_options);
	if (!tracer->bpf)
		return tracer_refused(error, errno, "open the BPF programs");
	result = btf_subset_write(bpf_object__btf(tracer->bpf->obj), types, error);
	if (result)
		return result;
	configure(tracer->bpf, options);
	if (options->no_crashes)
		leave_out_crashes(tracer->bpf);
	result = watch_bpf__load(tracer->bpf);
	return result ? tracer_refused(error, -result, "load the BPF programs") : 0;
}

static int map_memory(struct tracer *tracer)
{
	const struct bpf_map *rings[FT_STREAMS] = {
		[FT_STREAM_PROBES] = tracer->bpf->maps.probe_ring,
		[FT_STREAM_LIFECYCLE] = tracer->bpf->maps.lifecycle_ring,
		[FT_STREAM_CRASHES] = tracer->bpf->maps.crash_ring,
		[FT_STREAM_CONTROL] = tracer->bpf->maps.control_ring,
	};
	void *states = mmap(NULL, PROBE_STATES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(tracer->bpf->maps.probe_states), 0);
	int result = 0;

	if (states == MAP_FAILED)
		return -errno;
	tracer->probe_states = states;
	for (int i = 0; i < FT_STREAMS && !result; i++)
		result = ring_init(&tracer->rings[i], bpf_map__fd(rings[i]),
				   bpf_map__max_entries(rings[i]));
	return result;
}

/* A ring is mapped twice, but only the start of the second copy is ever read. */
static void unmap_spare_copies(struct tracer *tracer)
{
	array_for_each(ring, tracer->rings)
		if (ring->size > LARGEST_RECORD)
			madvise((void *)(ring->data + ring->size + LARGEST_RECORD),
				ring->size - LARGEST_RECORD, MADV_DONTNEED);
}

int tracer_run_program(const struct bpf_program *program, void *context, size_t size)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = context, .ctx_size_in = size);
	int result = bpf_prog_test_run_opts(bpf_program__fd(program), &options);

	return result ?: options.retval ? -EBADF : 0;
}

/* The file's first line is: monotonic SECONDS NANOSECONDS */
static int64_t time_namespace_offset(void)
{
	AUTO_STRBUF text = {};
	int64_t seconds;
	char *at;

	file_read(&text, FT_PAGE_SIZE, "/proc/self/timens_offsets");
	at = strchrnul(strbuf_string(&text), ' ');
	seconds = strtoll(at, &at, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtoll(at, NULL, 10);
}

int tracer_create(const struct tracer_options *options, struct tracer **created,
		  struct error *error)
{
	struct tracer *tracer = must_calloc(1, sizeof(*tracer));
	int result = load(tracer, options, error);

	if (!result) {
		result = map_memory(tracer)
				 ?: tracer_run_program(tracer->bpf->progs.locate_tracer, NULL, 0);
		if (result)
			tracer_refused(error, -result, "set up the BPF programs");
	}
	if (result) {
		tracer_destroy(tracer);
		return result;
	}
	if (options->unattended)
		unmap_spare_copies(tracer);
	tracer->clock_offset = time_namespace_offset();
	*created = tracer;
	return 0;
}

int tracer_attach(struct tracer *tracer, struct error *error)
{
	int result = watch_bpf__attach(tracer->bpf);

	return result ? tracer_refused(error, -result, "attach to the kernel's tracepoints") : 0;
}

void tracer_detach(struct tracer *tracer)
{
	watch_bpf__detach(tracer->bpf);
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	array_for_each(ring, tracer->rings)
		ring_deinit(ring);
	if (tracer->probe_states)
		munmap(tracer->probe_states, PROBE_STATES_SIZE);
	watch_bpf__destroy(tracer->bpf);
	free(tracer);
}

struct ring *tracer_ring(struct tracer *tracer, enum ft_stream stream)
{
	return &tracer->rings[stream];
}

uint64_t tracer_now(const struct tracer *tracer)
{
	return monotonic_ns() - tracer->clock_offset;
}

uint64_t tracer_lost(const struct tracer *tracer, enum ft_stream stream)
{
	return __atomic_load_n(&tracer->bpf->bss->lost[stream], __ATOMIC_RELAXED);
}

uint64_t tracer_handled_faults(const struct tracer *tracer)
{
	return __atomic_load_n(&tracer->bpf->bss->handled_faults, __ATOMIC_RELAXED);
}

uint64_t tracer_unwatched_processes(const struct tracer *tracer)
{
	return __atomic_load_n(&tracer->bpf->bss->unwatched_processes, __ATOMIC_RELAXED);
}

/* A value of 0 takes the key out. */
static int set_member(const struct bpf_map *set, const void *key, uint8_t value)
{
	if (value)
		return bpf_map_update_elem(bpf_map__fd(set), key, &value, BPF_ANY);
	return bpf_map_delete_elem(bpf_map__fd(set), key);
}

int tracer_add_cgroup(struct tracer *tracer, uint64_t id)
{
	return set_member(tracer->bpf->maps.cgroups, &id, true);
}

void tracer_remove_cgroup(struct tracer *tracer, uint64_t id)
{
	set_member(tracer->bpf->maps.cgroups, &id, false);
}

void tracer_ask_rescan(struct tracer *tracer)
{
	__atomic_add_fetch(&tracer->bpf->bss->lost[FT_STREAM_CONTROL], 1, __ATOMIC_RELAXED);
}

int tracer_processes_fd(const struct tracer *tracer)
{
	return bpf_map__fd(tracer->bpf->maps.processes);
}

int tracer_add_process(struct tracer *tracer, pid_t pid)
{
	return bpf_map_update_elem(tracer_processes_fd(tracer), &pid, &(struct ft_process){},
				   BPF_NOEXIST);
}

bool tracer_get_process(const struct tracer *tracer, pid_t pid, struct ft_process *process)
{
	return !bpf_map_lookup_elem(tracer_processes_fd(tracer), &pid, process);
}

void tracer_remove_process(struct tracer *tracer, pid_t pid)
{
	bpf_map_delete_elem(tracer_processes_fd(tracer), &pid);
}

void tracer_list_processes(const struct tracer *tracer, int_vec *pids)
{
	pid_t pid = 0;

	/* The walk starts again whenever its place is removed, so it can list a process twice. */
	while (pids->count < 2 * (size_t)FT_MAX_PROCESSES &&
	       !bpf_map_get_next_key(tracer_processes_fd(tracer), pid ? &pid : NULL, &pid))
		vec_push(pids, pid);
}

void tracer_set_anchor(struct tracer *tracer, pid_t tid, bool wanted)
{
	set_member(tracer->bpf->maps.anchors, &tid, wanted);
}

int tracer_identify(const struct tracer *tracer, int fd, bool as_root, struct ft_file_id *id)
{
	struct ft_identify request = { .fd = fd, .as_root = as_root };
	int result = tracer_run_program(tracer->bpf->progs.identify_descriptor, &request,
					sizeof(request));

	*id = request.id;
	return result;
}

void tracer_set_pinned(struct tracer *tracer, const struct ft_file_id *id, enum ft_pin_state state)
{
	set_member(tracer->bpf->maps.pinned, id, state);
}

int tracer_pin_requests_fd(const struct tracer *tracer)
{
	return bpf_map__fd(tracer->bpf->maps.pin_requests);
}

int tracer_set_site(struct tracer *tracer, uint32_t id, const struct ft_site *site)
{
	return bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.sites), &id, site, BPF_ANY);
}

struct ft_probe_state *tracer_probe_states(const struct tracer *tracer)
{
	return tracer->probe_states;
}

int tracer_multi_program(const struct tracer *tracer)
{
	const struct bpf_program *program = tracer->bpf->progs.probe_by_multi_link;

	return bpf_program__autoload(program) ? bpf_program__fd(program) : -1;
}

int tracer_event_program(const struct tracer *tracer)
{
	return bpf_program__fd(tracer->bpf->progs.probe_by_perf_event);
}
