/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Go reports a panic or a fatal error, and then exits with the failed goroutine's stack still in
 * place. So it takes no hook and no recorded output: we have only to know that exit from others.
 */
#pragma once

#include "machine.bpf.h"

#define GO_FATAL_STATUS (2 << 8)
#define GO_SIGNAL_STACK_SIZE 32768

/* As in user/runtime/go/go.h. */
#define GO_G_M 48
#define GO_M_G0 0

/* A first sieve, which all of a Go program's threads pass. `task` is a typed_task(). */
static __always_inline bool may_be_go_thread(struct task_struct *task)
{
	return task->sas_ss_size == GO_SIGNAL_STACK_SIZE;
}

/* os.Exit() runs on a goroutine, but the runtime gives up on its own stack or in a handler. */
static __always_inline bool is_go_giving_up(struct task_struct *task)
{
	struct pt_regs *regs = user_regs(task);
	__u64 g = go_g_register(regs), m = 0, g0 = 0;

	if (!in_syscall(regs, SYSCALL_EXIT_GROUP) ||
	    bpf_probe_read_user(&m, sizeof(m), (void *)g + GO_G_M) ||
	    bpf_probe_read_user(&g0, sizeof(g0), (void *)m + GO_M_G0))
		return false;
	return g == g0 || (may_be_go_thread(task) &&
			   regs->slot[FT_SP] - task->sas_ss_sp < GO_SIGNAL_STACK_SIZE);
}
