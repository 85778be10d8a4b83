/* Who waits for whom in a snapshot, and whether that is a deadlock. */
#pragma once

#include "model/report.h"
#include "unwind/address_space.h"

/* For a live process: fills in each thread's wait, the findings, and the cause if there is one. */
void waits_explain_live(struct report *report, const struct address_space *space);

/*
 * For a crash whose threads are named and whose cause is known. A deadlock becomes the cause of a
 * process that was killed or that gave up, and evidence otherwise.
 */
void waits_explain_death(struct report *report, const struct address_space *space);
