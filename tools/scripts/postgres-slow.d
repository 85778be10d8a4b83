/*
 * PostgreSQL queries that take longer than a number of milliseconds, in any backend.
 *
 *   faulttrace -s postgres-slow.d 100
 */
#pragma D option quiet
#pragma D option defaultargs
#pragma D option strsize=1024

BEGIN
{
	printf("%8s %8s  %s\n", "PID", "ms", "QUERY");
}

postgresql*:::query-start
{
	self->began = timestamp;
}

postgresql*:::query-done
/self->began/
{
	this->ms = (timestamp - self->began) / 1000000;
	self->began = 0;
	if (this->ms >= $1)
		printf("%8d %8d  %s\n", pid, this->ms, copyinstr(arg0));
}
