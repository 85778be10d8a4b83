/*
 * A name for a bug, the same wherever and whenever it strikes. It is made of the kind of cause and
 * the names of the program's own top frames, and never of an address or a line number.
 * Any change to the method needs a new version in the prefix.
 */
#pragma once

#include "model/report.h"

const char *signature_of(const struct report *report, struct arena *arena);
