/*
 * How long one process spends in each system call.
 *
 *   faulttrace -s syscall-times.d -p PID
 */
#pragma D option quiet

syscall:::entry
/pid == $target/
{
	self->began = timestamp;
}

syscall:::return
/self->began/
{
	@total[probefunc] = sum(timestamp - self->began);
	@longest[probefunc] = max(timestamp - self->began);
	@calls[probefunc] = count();
	self->began = 0;
}

END
{
	normalize(@total, 1000);
	normalize(@longest, 1000);
	printf("%12s %12s %10s  %s\n", "TOTAL us", "LONGEST us", "CALLS", "CALL");
	printa("%@12d %@12d %@10d  %s\n", @total, @longest, @calls);
}
