/* From a snapshot to a report. Nothing here needs privilege, prints, or looks at a live process. */
#pragma once

#include "elf/module.h"
#include "model/report.h"
#include "symbols/perf_map.h"

/* The files that a snapshot names. */
struct crash_files {
	struct module **modules; /* one for each of snapshot->files; NULL where there is none */
	const struct perf_map *perf_map; /* or NULL */
	bool libc_by_symbols;		 /* see struct symbolizer */
};

/* False if the death was no crash after all. The report must be deinitialised either way. */
bool analyse_crash(const struct snapshot *snapshot, const struct crash_files *files,
		   struct report *report);

/* Looks up again, in better files, the frames of a report that cannot be made anew. */
void analyse_improve_names(const struct crash_files *files, struct report *report);
