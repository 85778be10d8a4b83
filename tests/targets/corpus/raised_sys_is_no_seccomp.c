// cause: killed
#include "../common.h"
int main(void)
{
	return raise(SIGSYS) + 1;
}
