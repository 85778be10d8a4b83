profile-97 { @a[stack(3), ufunc(arg1)] = stddev(arg0); @b[ustack()] = lquantize(cpu, 0, 8, 2);
	@c = llquantize(timestamp, 10, 0, 3, 10, 2); @d[1] = min(1); @e[2] = quantize(tid); }
END { printa("%k %A %-8@d\n", @a); printa(@d, @e); trunc(@b, 5); normalize(@c, 2); clear(@d); }
