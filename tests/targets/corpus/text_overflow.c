// cause: text-as-pointer
// text: _is_long
// variable: account->balance
#include "../common.h"
struct account {
	char name[8];
	long *balance;
};
NOINLINE long balance_of(const struct account *account)
{
	return *account->balance;
}
int main(void)
{
	struct account account;
	memcpy(&account, HIDE("the_name_is_long"), 16);
	return balance_of(&account) == 1;
}
