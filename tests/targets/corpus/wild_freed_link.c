// cause: wild-pointer
// says: freed block
// only: glibc, since musl puts no link in a freed block
#include "../common.h"
struct request {
	const long *client;
	long size;
};
NOINLINE long client_of(const struct request *request)
{
	return *request->client;
}
int main(void)
{
	struct request *request = calloc(1, sizeof(*request));
	free(HIDE(request));
	return client_of(request) == 1;
}
