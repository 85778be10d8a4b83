/*
 * How long disks take over reads and writes, in microseconds.
 *
 *   faulttrace -s disk-latency.d
 */
#pragma D option quiet

io:::start
{
	began[arg0] = timestamp;
}

io:::done
/began[arg0]/
{
	@latency[args[1]->dev_statname, args[0]->b_flags & B_READ ? "read" : "write"] =
		quantize((timestamp - began[arg0]) / 1000);
	began[arg0] = 0;
}
