/* A list of probes, in dtrace's columns with one more for the arguments, or as JSON. */
#pragma once

#include "base/vec.h"
#include "records.h"
#include "render/page.h"

/* A probe's sites in one function of one module. */
struct listed_probe {
	const char *provider, *name, *module;
	const char *function; /* or NULL */
	size_t sites;
	bool has_semaphore;
	size_t arg_count;
	struct {
		const char *name; /* or NULL */
		const char *type; /* NULL if it cannot be read */
	} args[FT_MAX_ARGS];
};

typedef VEC(struct listed_probe) listed_probe_vec;

void listing_text(struct page *page, const listed_probe_vec *probes);
void listing_json(struct strbuf *out, const listed_probe_vec *probes, uint64_t time);
