/* The forms that a profile can be written in. Each appends to a page's text. */
#pragma once

#include "profile/profile.h"
#include "render/page.h"

struct profile_format {
	const char *name;
	const char *files; /* globs for the names of files that imply it */
	void (*write)(struct page *page, const struct profile *profile);
	bool for_people, binary;
};

/* The first is the default, and one with no name ends them. */
extern const struct profile_format profile_formats[];

void profile_write_top(struct page *page, const struct profile *profile);
void profile_write_folded(struct page *page, const struct profile *profile);
void profile_write_pprof(struct page *page, const struct profile *profile);
void profile_write_html(struct page *page, const struct profile *profile);
