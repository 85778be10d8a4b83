/*
 * With MAPPINGS mappings and a stack as deep as any that is sampled, it reads the clock without
 * pause for a second after each line of input. It then prints the 50th longest gap between two
 * readings, in nanoseconds: under a timer of 99 Hz, that is the median time that one firing takes.
 * Usage: gaps MAPPINGS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define RANK 50
#define STACK_SIZE (2000 << 10)

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long ranked_gap(void)
{
	long longest[RANK + 1] = {}, last = now(), end = last + 1000000000;

	for (long time; (time = now()) < end; last = time) {
		int place = RANK;

		for (; place && longest[place - 1] < time - last; place--)
			longest[place] = longest[place - 1];
		longest[place] = time - last;
	}
	return longest[RANK - 1];
}

int main(int argc, char **argv)
{
	char line[STACK_SIZE];

	memset(line, 1, sizeof(line));
	/* Neighbours differ, or the kernel would merge them. */
	for (long i = strtol(argv[1], NULL, 10); i; i--)
		if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0) == MAP_FAILED)
			return 1;
	setlinebuf(stdout);
	puts("waiting");
	while (fgets(line, sizeof(line), stdin))
		printf("%ld\n", ranked_gap());
	return 0;
}
