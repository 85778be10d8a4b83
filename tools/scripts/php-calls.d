/*
 * The PHP functions that are called most. PHP needs USE_ZEND_DTRACE=1 in its environment.
 *
 *   faulttrace -s php-calls.d -p PID
 */
#pragma D option quiet

php$target:::function-entry
{
	@calls[copyinstr(arg3), copyinstr(arg4), copyinstr(arg0)] = count();
}

END
{
	trunc(@calls, 25);
	printf("%10s  %s\n", "CALLS", "FUNCTION");
	printa("%@10d  %s%s%s\n", @calls);
}
