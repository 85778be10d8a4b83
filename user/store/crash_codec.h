/*
 * The contents of a saved crash, in format version 1: the snapshot, then the report that was made
 * from it, for where the modules' files are not to be had. The order of the calls in crash_codec.c
 * is the format. Changing it needs a new version, and the old one must go on being read.
 */
#pragma once

#include "model/report.h"
#include "store/archive.h"

/* When reading, it also checks that what it has read is consistent. */
void archive_snapshot(struct archive *archive, struct snapshot *snapshot);

/* With the report. Decoding needs both zeroed before, and deinitialised after even on failure. */
void crash_encode(const struct report *report, struct strbuf *out);
bool crash_decode(const void *bytes, size_t size, struct snapshot *snapshot, struct report *report);
