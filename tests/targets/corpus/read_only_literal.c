// cause: write-to-read-only
// says: string literal
#include "../common.h"
NOINLINE void capitalise(char *word)
{
	word[0] = 'H';
}
int main(void)
{
	capitalise(HIDE((char *)"hello"));
	return 0;
}
