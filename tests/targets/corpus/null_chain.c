// cause: null-dereference
// variable: session->user
// says: session->user->name
#include "../common.h"
struct user {
	long id;
	const char *name;
};
struct session {
	long started;
	struct user *user;
};
NOINLINE const char *user_name(const struct session *session)
{
	return session->user->name;
}
int main(void)
{
	struct session session = { 1, NULL };
	return user_name(HIDE(&session)) != NULL;
}
