/*
 * Loads the BPF programs of each command, for doctor, through the code that the command uses. The
 * kernel's verifier sees a program with its options filled in, so each is tried with them all on.
 *
 * Nothing is watched: a hook is attached only with an empty table of processes, and programs that
 * would look at the whole host are loaded and never attached.
 */
#pragma once

#include "base/error.h"

int doctor_load_crash_capture(struct error *error);
int doctor_load_probes(struct error *error);
int doctor_load_daemon(struct error *error);
int doctor_load_sampler(struct error *error);
int doctor_load_iterators(struct error *error);
int doctor_load_kernel_symbols(struct error *error);
int doctor_load_d(struct error *error);
int doctor_load_d_walker(struct error *error);
