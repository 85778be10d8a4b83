/*
 * A JVM's pauses for collection: each one, and then how they are distributed.
 *
 *   faulttrace -s jvm-gc.d -p PID
 */
#pragma D option quiet

hotspot$target:::vmops-begin
{
	this->name = copyinstr(arg0, arg1);
	if (index(this->name, "Collect") >= 0 || index(this->name, "GC") >= 0 ||
	    index(this->name, "Pause") >= 0)
		self->began = timestamp;
}

hotspot$target:::vmops-end
/self->began/
{
	this->us = (timestamp - self->began) / 1000;
	self->began = 0;
	printf("%Y %8d us  %s\n", walltimestamp, this->us, copyinstr(arg0, arg1));
	@pauses["pause in us"] = quantize(this->us);
}
