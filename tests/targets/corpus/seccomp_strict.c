// cause: seccomp
// says: getuid
#include "../common.h"
#include <linux/seccomp.h>
#include <sys/prctl.h>
int main(void)
{
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	return HIDE(getuid()) == 1;
}
