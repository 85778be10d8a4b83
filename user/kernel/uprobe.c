#include "kernel/uprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "kernel/features.h"
#include "kernel/perf_event.h"

#define SEMAPHORE_OFFSET_SHIFT 32

/* The part of union bpf_attr that creates such a link, which libbpf 1.1 does not know. */
struct multi_link_attr {
	uint32_t program, target, attach_type, flags;
	const char *path;
	const uint64_t *offsets, *semaphore_offsets, *cookies;
	uint32_t count, multi_flags;
	int32_t pid;
	uint32_t zero;
};

int uprobe_attach_multi(int program, const char *path, pid_t pid, const struct uprobe_point *points,
			size_t count)
{
	AUTO_FREE uint64_t *columns = must_calloc(3 * count, sizeof(*columns));
	struct multi_link_attr attr = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = path,
		.offsets = columns,
		.semaphore_offsets = columns + count,
		.cookies = columns + 2 * count,
		.count = count,
		.pid = pid,
	};
	int link;

	for (size_t i = 0; i < count; i++) {
		columns[i] = points[i].offset;
		columns[count + i] = points[i].semaphore_offset;
		columns[2 * count + i] = points[i].cookie;
	}
	link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
	return link < 0 ? -errno : link;
}

int uprobe_attach_event(int program, int event_type, const char *path, pid_t tid,
			const struct uprobe_point *point)
{
	struct perf_event_attr attr = {
		.type = event_type,
		.config = point->semaphore_offset << SEMAPHORE_OFFSET_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = point->offset,
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = point->cookie);
	AUTO_CLOSE int event = perf_event_create(attr, tid ?: -1, tid ? -1 : 0, 0);

	/* The link keeps the event open. */
	return event < 0 ? event : bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}
