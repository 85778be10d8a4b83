// cause: poisoned-pointer
// says: freed memory
// variable: node->next
#include "../common.h"
struct node {
	struct node *next;
	long value;
};
NOINLINE long next_value(const struct node *node)
{
	return node->next->value;
}
int main(void)
{
	struct node node;
	memset(&node, HIDE(0x5a), sizeof(node));
	return next_value(&node) == 1;
}
