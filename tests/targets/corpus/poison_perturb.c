// cause: poisoned-pointer
// only: glibc, since musl has no M_PERTURB
#include "../common.h"
#include <malloc.h>
struct job {
	char padding[2048];
	const long *owner;
};
NOINLINE long owner_of(const struct job *job)
{
	return *job->owner;
}
int main(void)
{
	mallopt(M_PERTURB, 0x33);
	return owner_of(HIDE((struct job *)malloc(sizeof(struct job)))) == 1;
}
