/*
 * The least that any tracer can cost: an empty BPF program on each USDT site of a process, or on
 * some tracepoints. It prints "ready", and runs until it is killed.
 * Usage: floor FILE PID, or floor -t TRACEPOINT...
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/features.h"
#include "kernel/uprobe.h"
#include "usdt/notes.h"

static int load_empty(enum bpf_prog_type type, int attach_type)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K }, { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return bpf_prog_load(type, NULL, "GPL", code, ARRAY_SIZE(code), &options);
}

static void require_link(int link)
{
	if (link < 0)
		errx(1, "cannot attach: %s", strerror(-link));
}

static void attach_to_sites(const char *path, pid_t pid)
{
	bool multi = feature_uprobe_multi();
	int program = load_empty(BPF_PROG_TYPE_KPROBE, multi ? ATTACH_UPROBE_MULTI : 0);
	AUTO_VEC VEC(struct uprobe_point) points = {};
	struct usdt_notes notes = {};
	struct elf_file *file;
	struct error error;

	if (elf_file_open(file_open_regular(path), path, &file, &error))
		errx(1, "%s", error.message);
	usdt_notes_read(file, &notes);
	if (!notes.sites.count)
		errx(1, "%s has no probes", path);
	vec_for_each(site, &notes.sites)
		vec_push(&points, { site->offset });
	if (multi)
		require_link(uprobe_attach_multi(program, path, pid, points.items, points.count));
	else
		vec_for_each(point, &points)
			require_link(uprobe_attach_event(program, feature_uprobe_event_type(), path,
							 pid, point));
}

int main(int argc, char **argv)
{
	if (argc > 2 && !strcmp(argv[1], "-t"))
		for (int i = 2; i < argc; i++)
			require_link(bpf_raw_tracepoint_open(
				argv[i], load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT, 0)));
	else if (argc == 3)
		attach_to_sites(argv[1], (pid_t)strtol(argv[2], NULL, 10));
	else
		errx(2, "usage: floor FILE PID, or floor -t TRACEPOINT...");
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
