// cause: null-dereference
// variable: settings
#include "../common.h"
struct settings {
	int level, port;
};
struct settings *settings;
NOINLINE int listening_port(void)
{
	return settings->port;
}
int main(void)
{
	return listening_port() == 1;
}
