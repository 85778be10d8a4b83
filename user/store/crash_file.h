/* A crash in a file of its own, as --save keeps it. docs/saved-crashes.md gives the layout. */
#pragma once

#include "base/error.h"
#include "model/report.h"

/* Makes the directory if need be, and checks that we can write there. */
int crash_directory_prepare(const char *directory, struct error *error);

/* Writes DIRECTORY/ID.crash, whole or not at all, and sets report->saved_path. */
int crash_file_save(const char *directory, struct report *report, struct error *error);

/* Both must be zeroed before, and deinitialised after even on failure. */
int crash_file_load(const char *path, struct snapshot *snapshot, struct report *report,
		    struct error *error);
