/*
 * Who sends which signal to whom.
 *
 *   faulttrace -s signals.d
 */
#pragma D option quiet

BEGIN
{
	printf("%8s %-16s %6s %8s %s\n", "FROM", "", "SIGNAL", "TO", "");
}

proc:::signal-send
/args[2] != SIGCHLD/
{
	printf("%8d %-16s %6d %8d %s\n", pid, execname, args[2], args[1]->pr_pid, args[1]->pr_fname);
}
