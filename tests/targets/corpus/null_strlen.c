// cause: null-dereference
// variable: item->label
// says: label_length()
// variable on static: none
// says on static: strlen()
#include "../common.h"
struct item {
	long id;
	const char *label;
};
NOINLINE size_t label_length(const struct item *item)
{
	return strlen(item->label) + 1;
}
int main(void)
{
	struct item item = { 1, NULL };
	return label_length(HIDE(&item)) == 1;
}
