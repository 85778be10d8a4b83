/*
 * The least that any tracer can cost: an empty BPF program on each USDT site of a process.
 * It prints "ready", and runs until it is killed. Usage: floor FILE PID
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/features.h"
#include "kernel/uprobe.h"
#include "usdt/notes.h"

static int attach(const char *path, pid_t pid, const struct uprobe_point *point)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K }, { BPF_JMP | BPF_EXIT } };
	bool multi = feature_uprobe_multi();
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = multi ? ATTACH_UPROBE_MULTI : 0);
	int program =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, ARRAY_SIZE(code), &options);

	return multi ? uprobe_attach_multi(program, path, pid, point, 1)
		     : uprobe_attach_event(program, feature_uprobe_event_type(), path, pid, point);
}

int main(int argc, char **argv)
{
	struct usdt_notes notes = {};
	struct elf_file *file;
	struct error error;

	if (argc != 3)
		errx(2, "usage: floor FILE PID");
	if (elf_file_open(file_open_regular(argv[1]), argv[1], &file, &error))
		errx(1, "%s", error.message);
	usdt_notes_read(file, &notes);
	if (!notes.sites.count)
		errx(1, "%s has no probes", argv[1]);
	vec_for_each(site, &notes.sites) {
		int link = attach(argv[1], (pid_t)strtol(argv[2], NULL, 10),
				  &(struct uprobe_point){ site->offset });

		if (link < 0)
			errx(1, "cannot attach: %s", strerror(-link));
	}
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
