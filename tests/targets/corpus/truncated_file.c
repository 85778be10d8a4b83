// cause: mapped-file-truncated
// says: only 100 bytes
#include "../common.h"
NOINLINE char read_mapped(const char *byte)
{
	return *byte;
}
int main(void)
{
	int fd = fileno(tmpfile());
	char *bytes;
	if (ftruncate(fd, 4 * PAGE))
		return 2;
	bytes = mmap(NULL, 4 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
	return ftruncate(fd, 100) + read_mapped(bytes + 2 * PAGE);
}
