// cause: killed
// says: SIGKILL
#include "../common.h"
int main(void)
{
	memset(HIDE((char *)malloc(8 << 20)), 1, 8 << 20);
	return fork() ? pause() : kill(getppid(), SIGKILL);
}
