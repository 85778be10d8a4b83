/*
 * The contents of a saved crash: the snapshot, then the report that was made from it, for where the
 * modules' files are not to be had. The order of the calls in crash_codec.c is the format.
 *
 * To add a field, write a function that archives it, and give that the next tag in the table that
 * its structure passes to archive_parts(); frame_language() is an example. Zero must mean "not
 * known", as older crashes lack it. Never change a part or reuse a tag. Any other change needs a
 * new version, and the old ones must go on being read.
 */
#pragma once

#include "model/report.h"
#include "store/archive.h"

/* The one that is written. */
#define CRASH_FILE_VERSION 2

/* When reading, it also checks that what it has read is consistent. */
void archive_snapshot(struct archive *archive, struct snapshot *snapshot);
void archive_memory(struct archive *archive, struct memory *memory);

/* With the report. Decoding needs both zeroed before, and deinitialised after even on failure. */
void crash_encode(const struct report *report, struct strbuf *out);
bool crash_decode(unsigned int version, const void *bytes, size_t size, struct snapshot *snapshot,
		  struct report *report);
