// SIGABRT, but it did not abort.
// cause: killed
// says: SIGABRT by watchdog
#include "../common.h"
#include <sys/prctl.h>
int main(void)
{
	if (!fork()) {
		prctl(PR_SET_NAME, "watchdog");
		return kill(getppid(), SIGABRT);
	}
	return pause();
}
