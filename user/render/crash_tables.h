/* Many crashes for people: a line for each crash, or a few for each group. */
#pragma once

#include "model/crash_query.h"
#include "render/page.h"

/* The report must have its meta. With `hosts`, a column says where it was. */
void crash_line_heading(struct page *page, bool hosts);
void crash_line(struct page *page, const struct report *report, bool hosts);

void groups_text(struct page *page, const struct crash_groups *groups, bool hosts);

/* Says what the counts lack: a sentence for each kind of gap, and for the latest times down. */
void gaps_describe(const struct crash_groups *groups, struct arena *arena, string_vec *sentences);
/* Likewise, for why groups that are new since that time may be older. */
void doubts_describe(const struct crash_doubts *doubts, uint64_t since, struct arena *arena,
		     string_vec *sentences);

#define CONTAINER_FACTS 4
/* A crash's namespace, pod, container and image, as a report has them. A value may be NULL. */
void container_facts(const struct crash_meta *meta, struct arena *arena,
		     struct crash_label facts[CONTAINER_FACTS]);
