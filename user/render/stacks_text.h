/* A live process's report as text: the answer, and then its threads, with like ones shown once. */
#pragma once

#include "model/report.h"
#include "render/page.h"

void stacks_text(struct page *page, const struct report *report);
