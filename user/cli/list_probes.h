/* faulttrace -l: the USDT probes of processes and files, or those of them that specs match. */
#pragma once

#include "render/output.h"
#include "usdt/spec.h"

int list_probes(const int_vec *pids, const string_vec *files, const probe_spec_vec *specs,
		const struct output_options *options, struct error *error);
