/* A crash report for people. It leads with the answer: what happened, the evidence, what next. */
#pragma once

#include "model/report.h"
#include "render/page.h"

void crash_text(struct page *page, const struct report *report);
/* Its end: the notes, and which process it was. */
void crash_footer_text(struct page *page, const struct report *report);
