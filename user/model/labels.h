/* Works out the labels of a crash. */
#pragma once

#include "model/report.h"

/* The innermost systemd unit, and the container and pod, that a cgroup's path shows. */
void labels_from_cgroup(const char *cgroup, struct arena *arena, struct crash_meta *meta);

/* The build of the program's innermost own frame, or else of its executable. Nothing is copied. */
void labels_from_code(const struct report *report, struct crash_meta *meta);

/* Where it crashed: the function of that frame, or module+offset; or NULL. */
const char *labels_place(const struct report *report, struct arena *arena);
