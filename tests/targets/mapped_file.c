/* Usage: mapped_file fill|huge|rewritten|grown PATH. Each ends in SIGBUS on a mapping. */
#include "common.h"

#define SIZE (8UL << 20)

static int fd;

/* As another process would, between the fault and the death. */
static void write_again(int number)
{
	ftruncate(fd, SIZE);
	abort();
}

int main(int argc, char **argv)
{
	int huge = is_mode(argc, argv, "huge");
	/* More than any machine keeps in huge pages. */
	size_t size = huge ? 1UL << 40 : SIZE;
	volatile char *bytes;

	if (is_mode(argc, argv, "grown")) {
		void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

		return ((volatile char *)mremap(page, PAGE, SIZE, MREMAP_MAYMOVE))[PAGE];
	}
	fd = huge ? memfd_create("pool", MFD_HUGETLB) : open(argv[2], O_RDWR | O_CREAT, 0600);
	ftruncate(fd, (off_t)size);
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
	if (is_mode(argc, argv, "rewritten")) {
		signal(SIGBUS, write_again);
		ftruncate(fd, 0);
		return bytes[PAGE];
	}
	for (size_t at = 0; at < size; at += PAGE)
		bytes[at] = 1;
	return 0;
}
