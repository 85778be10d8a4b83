/*
 * Where Python's time goes: each function's calls, and its time with and without its callees.
 *
 *   faulttrace -s python-times.d -p PID
 */
#pragma D option quiet

self int depth;
self uint64_t began[int], in_callees[int];

python$target:::function-entry
{
	self->began[++self->depth] = timestamp;
}

python$target:::function-return
/self->depth > 0/
{
	this->total = timestamp - self->began[self->depth];
	this->file = basename(copyinstr(arg0));
	this->name = copyinstr(arg1);
	@calls[this->file, this->name] = count();
	@total[this->file, this->name] = sum(this->total);
	@own[this->file, this->name] = sum(this->total - self->in_callees[self->depth]);
	self->began[self->depth] = 0;
	self->in_callees[self->depth] = 0;
	if (--self->depth)
		self->in_callees[self->depth] += this->total;
}

END
{
	normalize(@own, 1000);
	normalize(@total, 1000);
	printf("%12s %12s %10s  %s\n", "OWN us", "TOTAL us", "CALLS", "FUNCTION");
	printa("%@12d %@12d %@10d  %s:%s\n", @own, @total, @calls);
}
