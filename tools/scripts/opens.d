/*
 * Each file that is opened, or fails to be. The name is read at the return, when its page is sure
 * to be in memory.
 *
 *   faulttrace -s opens.d
 */
#pragma D option quiet

BEGIN
{
	printf("%8s %-16s %4s %5s %s\n", "PID", "PROGRAM", "FD", "ERRNO", "PATH");
}

syscall::open:entry,
syscall::openat:entry,
syscall::openat2:entry
/pid != $pid/
{
	self->path = probefunc == "open" ? arg0 : arg1;
}

syscall::open:return,
syscall::openat:return,
syscall::openat2:return
/self->path/
{
	printf("%8d %-16s %4d %5d %s\n", pid, execname, arg0, errno, copyinstr(self->path));
	self->path = 0;
}
