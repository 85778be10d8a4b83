/* The reading end of a host's store. It needs no daemon, and no right to write. */
#pragma once

#include "model/crash_query.h"

int store_source_open(const char *directory, struct crash_source **source, struct error *error);
