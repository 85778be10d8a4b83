// cause: null-dereference
// says: offset 0x18
// says: order->total
// variable: order
// address: 0x18
#include "../common.h"
struct order {
	long id, customer, placed, total;
};
NOINLINE long order_total(const struct order *order)
{
	return order->total;
}
int main(void)
{
	return order_total(HIDE((struct order *)NULL)) == 1;
}
