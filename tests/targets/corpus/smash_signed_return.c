// only: aarch64, since it signs return addresses
// flags: -fno-stack-protector -mbranch-protection=pac-ret
// cause: stack-smashing
// says: the text "01234
#include "../common.h"
NOINLINE void overwrite(char *record)
{
	((uint64_t *)record)[1] = 0x3736353433323130; /* "01234567" */
}
NOINLINE int return_signed(void)
{
	overwrite(__builtin_frame_address(0));
	return HIDE(1);
}
int main(void)
{
	return return_signed() == 2;
}
