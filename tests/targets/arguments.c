/* Probe arguments in the forms that the compiler chooses. */
#include "common.h"
#include <sys/sdt.h>

struct totals {
	long first;
	int second;
} totals = { 11, -22 };
struct large {
	long a, b, c;
} large = { 1, 2, 3 };
int8_t bytes[] = { 1, -2 };
int16_t shorts[] = { 1, -300 };
int32_t ints[] = { 1, -70000 };
int64_t longs[] = { 1, -5000000000 };
__thread long per_thread = 77;
double wide = 1.5;
float narrow = -2.25F;

static const char untouched[2 * PAGE] __attribute__((aligned(PAGE), section(".rodata.far"))) =
	"on its own page";

NOINLINE void globals(void)
{
	DTRACE_PROBE3(test, globals, totals.first, totals.second, per_thread);
}
NOINLINE void elements(size_t i)
{
	DTRACE_PROBE4(test, elements, bytes[i], shorts[i], ints[i], longs[i]);
}
NOINLINE void floats(double a, float b)
{
	DTRACE_PROBE2(test, floats, a, b);
}
NOINLINE void by_value(int number, struct large *value)
{
	DTRACE_PROBE2(test, by_value, number, *value);
}
NOINLINE void narrowed(uint64_t junk)
{
	DTRACE_PROBE4(test, narrowed, (uint8_t)junk, (int8_t)(junk >> 8), (uint16_t)junk,
		      (int16_t)junk);
}
NOINLINE void twelve(long a, long b)
{
	DTRACE_PROBE12(test, twelve, a, b, a + 2, b + 2, 5, 6, a * 7, b * 4, 9, a + 9, 11, b * 6);
}

int main(void)
{
	char *long_text = memset(calloc(1, 5000), 'x', 4999);
	char *edge = map_pages(2, PROT_READ | PROT_WRITE);

	globals();
	elements(HIDE(1));
	floats(wide, narrow);
	floats(HIDE(0) / 0.0, (float)HIDE(-1) / 0.0F);
	by_value(HIDE(5), &large);
	narrowed(HIDE(0x123456789abcfef0));
	twelve(HIDE(1), HIDE(2));
	DTRACE_PROBE3(test, literals, -1, UINT64_MAX, 1L << 53);
	munmap(edge + PAGE, PAGE);
	memcpy(edge + PAGE - 5, "edge", 5);
	madvise((void *)untouched, PAGE, MADV_DONTNEED);
	DTRACE_PROBE5(test, strings, untouched, NULL, edge + PAGE - 5, edge + PAGE, "");
	DTRACE_PROBE2(test, long_string, long_text, "after it");
	free(long_text);
	return 0;
}
