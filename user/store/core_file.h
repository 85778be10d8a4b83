/*
 * A crash as an ELF core: every thread's registers and all the memory that was copied. The crashed
 * thread comes first, as it was at the fault that began the death.
 */
#pragma once

#include "base/strbuf.h"
#include "model/report.h"

void core_file_build(const struct report *report, struct strbuf *core);
