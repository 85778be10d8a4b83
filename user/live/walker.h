/* Runs capture plans on a thread that is not ours, as bpf/walker.bpf.h does on the current one. */
#pragma once

#include "live/memory.h"

/* Keeps the blocks that the plan of each interpreter in the process asks for. */
void walker_run_plans(struct live_memory *memory, const struct ft_regs *regs);
