/*
 * Output that a pipe or a terminal has yet to take. It waits here, where memory is used only while
 * it is needed, so that a slow reader does not fill the kernel's rings.
 */
#pragma once

#include "render/output.h"

/* Empty when zeroed. */
struct unwritten {
	struct strbuf text;
	size_t start;
};

static inline size_t unwritten_size(const struct unwritten *unwritten)
{
	return unwritten->text.size - unwritten->start;
}

/* As output_flush(), but it waits for the reader only while more than `keep` bytes are left. */
int unwritten_flush(struct unwritten *unwritten, struct output *output, uint64_t now, size_t keep,
		    struct error *error);
