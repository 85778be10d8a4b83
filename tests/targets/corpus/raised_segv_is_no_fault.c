// cause: killed
#include "../common.h"
int main(void)
{
	return kill(getpid(), SIGSEGV) + 1;
}
