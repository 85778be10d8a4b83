// cause: killed
// says: sent itself SIGFPE
#include "../common.h"
int main(void)
{
	return raise(SIGFPE) + 1;
}
