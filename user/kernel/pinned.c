#include "kernel/pinned.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/text.h"
#include "kernel/tracer_parts.h"
#include "oom_records.h"

#define LABEL_MAGIC 0x316e6970746c6166ULL
#define LABEL_SIZE 512
#define MAX_NUMBER 999999999
#define VARIABLE(name) offsetof(struct watch_bpf__bss, name)

_Static_assert(FT_EXIT == 6 && sizeof(struct ft_header) == 40 && sizeof(struct ft_exit) == 72,
	       "every version reads the exits of every other");

struct entry_name {
	char text[48];
};

static struct entry_name entry(unsigned int number, const char *part)
{
	struct entry_name name;

	snprintf(name.text, sizeof(name.text), "%u-%s", number, part);
	return name;
}

/* The sizes catch most changes for which the version was not raised. */
static uint64_t records_format(void)
{
	static const uint64_t facts[] = {
		FT_RECORDS_VERSION,
		FT_FATAL_CALL_END,
		FT_LARGEST_RECORD,
		sizeof(struct ft_process),
		sizeof(struct ft_fork),
		sizeof(struct ft_exec),
		sizeof(struct ft_mapped),
		sizeof(struct ft_signal),
		sizeof(struct ft_death),
		sizeof(struct ft_thread),
		sizeof(struct ft_fault),
		sizeof(struct ft_mapping),
		sizeof(struct ft_memory),
		sizeof(struct ft_history),
		sizeof(struct ft_unmappings),
		sizeof(struct ft_storage),
		sizeof(struct ft_oom),
		sizeof(struct ft_text),
		sizeof(struct ft_fatal_call),
		sizeof(struct ft_fatal_call_end),
	};

	return hash_bytes(HASH_SEED, facts, sizeof(facts));
}

static uint64_t our_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

void pinned_list(const struct pin_folder *folder, int_vec *numbers)
{
	AUTO_VEC string_vec names = {};
	AUTO_ARENA arena = {};

	pin_folder_list(folder, &arena, &names);
	vec_for_each(name, &names) {
		unsigned long number = strtoul(*name, NULL, 10);
		bool wanted = number < MAX_NUMBER && starts_with(*name, entry(number, "").text);

		vec_for_each(known, numbers)
			wanted &= *known != (int)number;
		if (wanted)
			vec_push(numbers, (int)number);
	}
	vec_sort(numbers, ascending);
}

/* Our own set's rings are read through the tracer, and are mapped here only to be released. */
static int open_ring(struct pinned_set *set, struct ring *ring, const char *part, bool reads)
{
	size_t value_size, size = 0;
	int fd = pin_folder_open_map(set->folder, entry(set->number, part).text,
				     BPF_MAP_TYPE_RINGBUF, &value_size, &size);
	int result = fd < 0 ? fd : ring_init(ring, fd, size);

	return result || !reads ? result : ring_hold(ring);
}

static int open_details(struct pinned_set *set, bool reads)
{
	size_t size = 0, entries;
	int fd = pin_folder_open_map(set->folder, entry(set->number, "processes").text,
				     BPF_MAP_TYPE_HASH, &size, &entries);

	set->processes_fd = MAX(fd, -1);
	if (fd < 0)
		return fd;
	return size == sizeof(struct ft_process) ? open_ring(set, &set->crashes, "crashes", reads)
						 : -EINVAL;
}

static bool has_variables(const struct pinned_set *set)
{
	const struct pinned_label *label = set->label;
	const uint64_t offsets[] = { label->count_offsets.lost_lifecycle,
				     label->count_offsets.lost_deaths,
				     label->count_offsets.unwatched, label->tracer_pid_offset };

	array_for_each(offset, offsets)
		if (set->variables.size < sizeof(uint64_t) || *offset % sizeof(uint32_t) ||
		    *offset > set->variables.size - sizeof(uint64_t))
			return false;
	return true;
}

static void init(struct pinned_set *set, const struct pin_folder *folder, unsigned int number)
{
	*set = (struct pinned_set){ .folder = folder,
				    .number = number,
				    .lifecycle.fd = -1,
				    .crashes.fd = -1,
				    .processes_fd = -1 };
}

/* As our own hooks do, they are to leave out this process and its workers. */
static void become_tracer(struct pinned_set *set)
{
	uint32_t pid = getpid();

	memcpy((char *)set->variables.bytes + set->label->tracer_pid_offset, &pid, sizeof(pid));
	bpf_map_delete_elem(set->processes_fd, &pid);
}

static int open_set(struct pinned_set *set, const struct pin_folder *folder, unsigned int number,
		    bool reads)
{
	int result;

	init(set, folder, number);
	result = pinned_memory_open(&set->label_memory, folder, entry(number, "label").text)
			 ?: pinned_memory_open(&set->variables, folder,
					       entry(number, "variables").text);
	if (result)
		return result;
	set->label = set->label_memory.bytes;
	if (set->label_memory.size < sizeof(*set->label) || set->label->magic != LABEL_MAGIC ||
	    set->label->pid_namespace != our_pid_namespace() || !has_variables(set))
		return -EINVAL;
	result = open_details(set, reads);
	if (result && result != -EINVAL && result != -ENOENT)
		return result;
	set->exits_only = result || set->label->format != records_format();
	become_tracer(set);
	return open_ring(set, &set->lifecycle, "lifecycle", reads);
}

int pinned_open(struct pinned_set *set, const struct pin_folder *folder, unsigned int number)
{
	return open_set(set, folder, number, true);
}

static int pin_maps(struct pinned_set *set, const struct tracer *tracer)
{
	const struct {
		const char *part;
		int fd;
	} maps[] = {
		{ "lifecycle", tracer->rings[FT_STREAM_LIFECYCLE].fd },
		{ "crashes", tracer->rings[FT_STREAM_CRASHES].fd },
		{ "processes", bpf_map__fd(tracer->bpf->maps.processes) },
		{ "variables", bpf_map__fd(tracer->bpf->maps.bss) },
	};
	const struct pinned_label label = {
		.magic = LABEL_MAGIC,
		.format = records_format(),
		.pid_namespace = our_pid_namespace(),
		.reports = tracer->bpf->rodata->reports,
		.records_output = tracer->bpf->rodata->records_output,
		.count_offsets = { .lost_lifecycle = VARIABLE(lost[FT_STREAM_LIFECYCLE]),
				   .lost_deaths = VARIABLE(lost_deaths),
				   .unwatched = VARIABLE(unwatched_processes) },
		.tracer_pid_offset = VARIABLE(tracer_pid),
	};
	int result = 0;

	array_for_each(map, maps)
		result = result
				 ?: pin_folder_add(set->folder, entry(set->number, map->part).text,
						   map->fd);
	return result
		       ?: pinned_memory_create(&set->label_memory, set->folder,
					       entry(set->number, "label").text, LABEL_SIZE, &label,
					       sizeof(label));
}

int pinned_create(struct pinned_set *set, const struct pin_folder *folder, unsigned int number,
		  const struct tracer *tracer)
{
	int result;

	init(set, folder, number);
	result = pin_maps(set, tracer);
	pinned_close(set);
	result = result ?: open_set(set, folder, number, false);
	for (size_t i = 0; !result && i < tracer->links.count; i++) {
		AUTO_FREE char *name = must_printf("%u-hook-%zu", number, i);

		result = pin_folder_add(folder, name, tracer->links.items[i]);
	}
	if (result)
		pinned_remove(folder, number);
	else
		set->label->hooks = tracer->links.count;
	return result;
}

void pinned_close(struct pinned_set *set)
{
	close_fd(&set->lifecycle.fd);
	close_fd(&set->crashes.fd);
	close_fd(&set->processes_fd);
	ring_deinit(&set->lifecycle);
	ring_deinit(&set->crashes);
	pinned_memory_close(&set->variables);
	pinned_memory_close(&set->label_memory);
	init(set, set->folder, set->number);
}

size_t pinned_count_hooks(const struct pin_folder *folder, unsigned int number)
{
	AUTO_VEC string_vec names = {};
	AUTO_ARENA arena = {};
	size_t hooks = 0;

	pin_folder_list(folder, &arena, &names);
	vec_for_each(name, &names)
		hooks += starts_with(*name, entry(number, "hook-").text);
	return hooks;
}

bool pinned_is_watching(const struct pinned_set *set)
{
	return set->label->hooks && !set->label->until &&
	       set->label->hooks == pinned_count_hooks(set->folder, set->number);
}

static uint64_t take_count(const struct pinned_set *set, uint64_t offset, uint64_t *counted)
{
	uint64_t before = *counted;

	memcpy(counted, (const char *)set->variables.bytes + offset, sizeof(*counted));
	return *counted - before;
}

struct pinned_counts pinned_take_counts(struct pinned_set *set)
{
	const struct pinned_counts *at = &set->label->count_offsets;
	struct pinned_counts *counted = &set->label->counted;

	return (struct pinned_counts){
		.lost_lifecycle = take_count(set, at->lost_lifecycle, &counted->lost_lifecycle),
		.lost_deaths = take_count(set, at->lost_deaths, &counted->lost_deaths),
		.unwatched = take_count(set, at->unwatched, &counted->unwatched),
	};
}

uint32_t pinned_lost_records(const struct pinned_set *set, const struct ft_exit *exit)
{
	struct ft_process process;

	if (set->exits_only || !exit->entry_kept ||
	    bpf_map_lookup_elem(set->processes_fd, &exit->header.pid, &process) ||
	    process.serial != exit->header.serial)
		return exit->lost_records;
	return MAX(exit->lost_records, process.lost_records);
}

void pinned_detach(struct pinned_set *set, uint64_t now)
{
	set->label->until = set->label->until ?: now;
	pin_folder_remove(set->folder, entry(set->number, "hook-*").text);
}

void pinned_remove(const struct pin_folder *folder, unsigned int number)
{
	/* The label first, so that a removal that is cut short leaves nothing to read again. */
	pin_folder_remove(folder, entry(number, "label").text);
	pin_folder_remove(folder, entry(number, "*").text);
}
