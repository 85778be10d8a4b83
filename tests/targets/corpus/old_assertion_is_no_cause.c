// cause: abort
#include "../common.h"
#include <assert.h>
#include <setjmp.h>
static sigjmp_buf recovery;
static void on_abort(int number)
{
	signal(SIGABRT, SIG_DFL);
	siglongjmp(recovery, 1);
} // NOLINT(bugprone-signal-handler)
NOINLINE void abort_afresh(void)
{
	abort();
}
int main(void)
{
	signal(SIGABRT, on_abort);
	if (!sigsetjmp(recovery, 1))
		assert(HIDE(0));
	abort_afresh();
	return 0;
}
