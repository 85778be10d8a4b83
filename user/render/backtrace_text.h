/* A backtrace as a table, with recursion and the runtime's own frames folded. */
#pragma once

#include "model/report.h"
#include "render/page.h"

/* With `keep_top`, the innermost frame is shown even if it is the runtime's. */
void backtrace_text(struct page *page, const struct backtrace *backtrace, bool keep_top);
/* Appends bytes that are equal for the backtraces of threads that are in one place. */
void backtrace_key(struct strbuf *key, const struct backtrace *backtrace);
