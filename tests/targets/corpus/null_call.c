// cause: null-call
// variable: handler->on_close
// address: 0x0
#include "../common.h"
struct handler {
	long id;
	int (*on_close)(int);
};
NOINLINE int close_handler(const struct handler *handler)
{
	return handler->on_close(3) + 1;
}
int main(void)
{
	struct handler handler = { 1, NULL };
	return close_handler(HIDE(&handler)) == 1;
}
