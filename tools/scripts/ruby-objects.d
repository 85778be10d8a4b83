/*
 * Ruby objects that were made while tracing and are still alive, by class. Literals and the core
 * classes' own methods make objects without object-create, so those classes count low.
 *
 *   faulttrace -s ruby-objects.d -c 'ruby -rfaulttrace app.rb'
 */
#pragma D option quiet

ruby$target:::object-create
{
	@live[copyinstr(arg0)] = sum(1);
	made[copyinstr(arg0)] = 1;
}

ruby$target:::object-free
/made[copyinstr(arg0)]/
{
	@live[copyinstr(arg0)] = sum(-1);
}

END
{
	trunc(@live, 25);
	printf("%10s  %s\n", "LIVE", "CLASS");
	printa("%@10d  %s\n", @live);
}
