/*
 * Uses up memory.
 * Usage: hungry leak | thread | beside-idle | beside-idle-undumpable | fill FILE | share FILE
 * With beside-idle, a small child is the one that the OOM killer prefers.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MIB (1 << 20)
#define MOST_MIB 1024

static void prefer_as_victim(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY);

	if (write(fd, "1000", 4) != 4)
		_exit(2);
	close(fd);
}

__attribute__((noinline)) static void grow_cache(size_t size)
{
	volatile char *cache = sbrk((intptr_t)size);

	for (size_t at = 0; at < size; at += 4096)
		cache[at] = 1;
}

static void *leak(void *unused)
{
	for (int i = 0; i < MOST_MIB; i++)
		grow_cache(MIB);
	_exit(2);
}

__attribute__((noinline)) static void fill_file(const char *path)
{
	static const char block[1 << 16];
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	while (write(fd, block, sizeof(block)) > 0)
		continue;
	_exit(2);
}

static void share_file(const char *path)
{
	int fd = open(path, O_RDONLY);

	if (mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_SHARED | MAP_POPULATE, fd,
		 0) == MAP_FAILED)
		_exit(2);
}

static void start_idle_child(void)
{
	int ready[2];
	char byte;

	if (pipe(ready))
		_exit(2);
	if (!fork()) {
		prctl(PR_SET_NAME, "idle");
		prefer_as_victim();
		/* The parent's size includes libraries that are charged elsewhere. */
		grow_cache(3 * MIB);
		close(ready[1]);
		_exit((int)sleep(600));
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1))
		_exit(2);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2)
		return 2;
	if (strstr(argv[1], "beside-idle"))
		start_idle_child();
	else
		prefer_as_victim();
	if (strstr(argv[1], "undumpable"))
		prctl(PR_SET_DUMPABLE, 0);
	if (argc > 2 && !strcmp(argv[1], "share"))
		share_file(argv[2]);
	else if (argc > 2)
		fill_file(argv[2]);
	if (!strcmp(argv[1], "thread") && !pthread_create(&thread, NULL, leak, NULL))
		pthread_join(thread, NULL);
	leak(NULL);
}
