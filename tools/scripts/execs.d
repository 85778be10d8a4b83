/*
 * Each program that starts, with its parent and its arguments.
 *
 *   faulttrace -s execs.d
 */
#pragma D option quiet

BEGIN
{
	printf("%8s %8s %6s %s\n", "PID", "PARENT", "UID", "COMMAND");
}

proc:::exec-success
{
	printf("%8d %8d %6d %s\n", pid, ppid, uid, curpsinfo->pr_psargs);
}
