/* The events before a crash, as its text report shows them. */
#pragma once

#include "model/report.h"
#include "render/page.h"

/* Unless verbose: the newest, those that the cause refers to, and the last few of other probes. */
void crash_timeline_text(struct page *page, const struct report *report);
