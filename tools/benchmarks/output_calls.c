/*
 * Makes one kind of system call again and again, and prints the nanoseconds that each took in the
 * fastest of its slices. Usage: output_calls getppid|write-file|write-stderr
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SLICES 40
#define CALLS 5000

static double now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
	static const char line[] = "12:00:00.000 INFO served GET /orders/1234 with 200 in 3.2 ms\n";
	int fd = open("/dev/null", O_WRONLY);
	double best = 1e18;

	if (argc != 2 || fd < 0)
		return 2;
	if (!strcmp(argv[1], "write-stderr"))
		fd = dup2(fd, STDERR_FILENO);
	else if (!strcmp(argv[1], "getppid"))
		fd = -1;
	for (int slice = 0; slice < SLICES; slice++) {
		double start = now_ns(), each;

		for (int i = 0; i < CALLS; i++)
			if ((fd < 0 ? getppid() : write(fd, line, sizeof(line) - 1)) < 0)
				return 1;
		each = (now_ns() - start) / CALLS;
		best = each < best ? each : best;
	}
	printf("%.1f\n", best);
	return 0;
}
