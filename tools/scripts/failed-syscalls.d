/*
 * System calls that fail, by program, call and errno.
 *
 *   faulttrace -s failed-syscalls.d
 */
#pragma D option quiet

syscall:::return
/errno && errno != EAGAIN && pid != $pid/
{
	@failures[execname, probefunc, errno] = count();
}

END
{
	printf("%8s  %-16s %-20s %s\n", "COUNT", "PROGRAM", "CALL", "ERRNO");
	printa("%@8d  %-16s %-20s %d\n", @failures);
}
