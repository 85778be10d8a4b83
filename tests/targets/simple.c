/* Fires one probe and crashes, after what its mode asks for. Usage: simple [MODE [NUMBER]] */
#include "common.h"
#include <sys/sdt.h>
#include <time.h>

struct point {
	int x, y;
};

static inline __attribute__((always_inline)) int read_y(const struct point *point)
{
	return *(const volatile int *)&point->y; /* fault line */
}

__attribute__((used)) NOINLINE int measure(const struct point *point)
{
	return HIDE(read_y(point)) + 1; /* inline line */
}

NOINLINE int behind_large_frame(void)
{
	volatile char untouched[3 << 20];

	untouched[0] = 0;
	return measure(HIDE((struct point *)NULL)) + untouched[0];
}

int main(int argc, char **argv)
{
	size_t number = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
	struct timespec now;

	if (is_mode(argc, argv, "wait"))
		wait_for_go();
	if (is_mode(argc, argv, "unlink"))
		unlink(argv[0]);
	if (is_mode(argc, argv, "vdso"))
		return HIDE(clock_gettime(CLOCK_MONOTONIC_COARSE, HIDE((struct timespec *)8)));
	if (is_mode(argc, argv, "large-frame"))
		return HIDE(behind_large_frame());
	if (is_mode(argc, argv, "memory"))
		memset(HIDE((char *)malloc(number << 20)), 1, number << 20);
	for (size_t i = 0; is_mode(argc, argv, "mappings") && i < number; i++)
		map_pages(1, i % 2 ? PROT_READ : PROT_NONE);
	if (is_mode(argc, argv, "memory") && clock_gettime(CLOCK_MONOTONIC, &now) == 0)
		dprintf(STDOUT_FILENO, "%ld%09ld\n", now.tv_sec, now.tv_nsec);
	DTRACE_PROBE1(test, start, argc);
	return HIDE(measure(HIDE((struct point *)NULL))); /* call line */
}
