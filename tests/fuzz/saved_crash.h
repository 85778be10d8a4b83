/* A real crash for a fuzzer to start from, which build/faulttrace saves. That takes root. */
#pragma once

#include "crash/crash_files.h"
#include "fuzz.h"
#include "store/crash_file.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);

struct saved_sample {
	struct snapshot snapshot;
	struct report report;
	struct found_files found;
};

/* The command runs at the top of the checkout. */
static inline void saved_sample_make(struct saved_sample *sample, const char *options,
				     const char *command)
{
	static struct debug_search search;
	AUTO_CLOSE int fd = memfd_create("crash", 0);
	AUTO_ARENA arena = {};
	struct error error;

	/* NOLINTNEXTLINE(cert-env33-c): the commands are our own */
	require(!system(arena_printf(&arena,
				     "saved=$(mktemp -d); ulimit -c 0; "
				     "build/faulttrace %s --save $saved -- %s >&2; "
				     "cat $saved/*.crash >%s && rm -r $saved",
				     options, command, fd_path(fd).text)));
	require(!crash_file_load(fd_path(fd).text, &sample->snapshot, &sample->report, &error));
	found_files_from_disk(&sample->found, &search, &sample->report);
}
