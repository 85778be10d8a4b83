/*
 * A name for a bug, the same wherever and whenever it strikes. It is made of the kind of cause, the
 * program, and the user's own top frames; never of an address, a line number or debug info.
 *
 * Any change to the method needs a new version in the prefix. The method before it then goes on as
 * version_1.c does, so that stores can carry their groups over: see model/lineage.h.
 */
#pragma once

#include "model/report.h"
#include "unwind/address_space.h"

/* Sets the signature of a report that has its cause and frames. */
void signature_set(struct report *report, const struct address_space *space);
/* Version 1 knew no scripts, so this needs the native frames that theirs stand for. */
void signature_set_former(struct report *report);
