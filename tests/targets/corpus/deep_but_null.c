// Deep recursion, but the stack is not what ran out.
// cause: null-dereference
#include "../common.h"
NOINLINE long walk_down(const long *leaf, long depth)
{
	return depth ? HIDE(walk_down(leaf, depth - 1)) + 1 : *leaf;
}
int main(void)
{
	return walk_down(HIDE((long *)NULL), 2000) == 1;
}
