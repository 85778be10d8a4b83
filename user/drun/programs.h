/* A script's programs in the kernel: loading them, and having them run. */
#pragma once

#include "drun/memory.h"

struct d_programs;
struct tracer;

/* Loads all but that of the processes' probes. Nothing fires until the script is running. */
int d_programs_create(const struct d_probes *probes, const struct d_memory *memory,
		      struct d_programs **programs, struct error *error);
/* Those of a script with jstack() are loaded only by this, since they use the tracer's plans. */
int d_programs_load_beside(struct d_programs *programs, struct tracer *tracer, struct error *error);
void d_programs_destroy(struct d_programs *programs);

/* Loads that one for a kind of link. Returns a descriptor, which `programs` owns, or -errno. */
int d_programs_load_user(struct d_programs *programs, bool multi, struct error *error);

/* Attaches all but the timers. cgroup_fd is that of --cgroup, or -1. */
int d_programs_attach(struct d_programs *programs, int cgroup_fd, struct error *error);
int d_programs_start_timers(struct d_programs *programs, struct error *error);
void d_programs_stop_timers(struct d_programs *programs);
/* Runs BEGIN or END, if the script has it. */
int d_programs_run(struct d_programs *programs, enum d_role role, struct error *error);
