/* The events that led up to a fault, from a snapshot's copies of the history. */
#pragma once

#include "model/report.h"

/* Fills in the timeline of a report that has its fault, and notes any events that are stale. */
void timeline_build(struct report *report);
