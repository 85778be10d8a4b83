/*
 * Where one process's threads wait, by stack, with the time in microseconds. A stack is taken as
 * the system call that slept returns.
 *
 *   faulttrace -s off-cpu.d -p PID
 */
#pragma D option quiet

sched:::sleep
/pid == $target/
{
	self->left = timestamp;
}

sched:::on-cpu
/self->left/
{
	self->waited += timestamp - self->left;
	self->left = 0;
}

syscall:::return
/self->waited/
{
	@waits[probefunc, ustack(12)] = sum(self->waited);
	self->waited = 0;
}

END
{
	trunc(@waits, 10);
	normalize(@waits, 1000);
}
