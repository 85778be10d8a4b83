/*
 * The Ruby methods that are called most.
 *
 *   faulttrace -s ruby-calls.d -c 'ruby -rfaulttrace app.rb'
 */
#pragma D option quiet

ruby$target:::method-entry
{
	@calls[copyinstr(arg0), copyinstr(arg1)] = count();
}

END
{
	trunc(@calls, 25);
	printf("%10s  %s\n", "CALLS", "METHOD");
	printa("%@10d  %s#%s\n", @calls);
}
