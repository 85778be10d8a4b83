#!/usr/bin/faulttrace -s
#pragma D option destructive /* needed */
#pragma D option strsize=1k
#line 7 "other.d"
syscall::read:entry { self->s = speculation(); speculate(self->s); printf("%*.2s %#lx", 1, "a", arg0); }
pid$target::f:return { commit(self->s); } sched:::on-cpu { discard(1); }
ERROR { system("x %d", arg4); tracemem(copyin(arg1, 8), 8); setopt("quiet"); stop(); exit(1); }
