/* Does a known amount of each thing that D's providers count. Each argument is a step. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef PAGE
#define PAGE 4096
#endif
#define KEPT __attribute__((noipa))

static int repeats = 1; /* of all the steps */
static char buffer[16 * PAGE] __attribute__((aligned(PAGE)));
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static void require(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

/* Binds to a free port on loopback, and says which. */
static int bound_socket(int family, int type, struct sockaddr_storage *address, socklen_t *size)
{
	int fd = socket(family, type, 0);

	*address = (struct sockaddr_storage){ .ss_family = family };
	((struct sockaddr_in *)address)->sin_addr.s_addr =
		family == AF_INET ? htonl(INADDR_LOOPBACK) : 0;
	if (family == AF_INET6)
		((struct sockaddr_in6 *)address)->sin6_addr = in6addr_loopback;
	*size = sizeof(*address);
	require(!bind(fd, (struct sockaddr *)address, *size), "bind");
	getsockname(fd, (struct sockaddr *)address, size);
	return fd;
}

/* 1000 bytes one way and 30 back, and then a connection that is refused. */
static void use_tcp(int family)
{
	struct sockaddr_storage address;
	socklen_t size;
	int listener = bound_socket(family, SOCK_STREAM, &address, &size), server;
	int client = socket(family, SOCK_STREAM, 0);

	listen(listener, 1);
	require(!connect(client, (struct sockaddr *)&address, size), "connect");
	server = accept(listener, NULL, NULL);
	send(client, buffer, 1000, 0);
	recv(server, buffer, 1000, MSG_WAITALL);
	send(server, buffer, 30, 0);
	recv(client, buffer, 30, MSG_WAITALL);
	close(client);
	close(server);
	bound_socket(family, SOCK_STREAM, &address, &size);
	require(connect(socket(family, SOCK_STREAM, 0), (struct sockaddr *)&address, size),
		"refusal");
}

static void use_udp(int family)
{
	struct sockaddr_storage address;
	socklen_t size;
	int server = bound_socket(family, SOCK_DGRAM, &address, &size);
	int client = socket(family, SOCK_DGRAM, 0);

	for (int i = 0; i < 3; i++) {
		sendto(client, buffer, 100, 0, (struct sockaddr *)&address, size);
		recv(server, buffer, 100, 0);
	}
}

/* Writes 16 pages, has them leave the cache, and reads them back by one major fault. */
static void page_file(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
	volatile char *mapped;

	require(write(fd, buffer, sizeof(buffer)) == sizeof(buffer) && !fsync(fd), path);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	mapped = mmap(NULL, sizeof(buffer), PROT_READ, MAP_SHARED, fd, 0);
	madvise((void *)mapped, sizeof(buffer), MADV_RANDOM);
	(void)mapped[5 * PAGE];
	close(fd);
}

/* A mapping of a file that has the text, whose page this process has not touched. */
static const char *untouched(const char *text)
{
	int fd = memfd_create("text", 0);

	dprintf(fd, "%s", text);
	return mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
}

static void *take_locks(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	pthread_rwlock_rdlock(&rwlock);
	pthread_rwlock_unlock(&rwlock);
	return NULL;
}

/* Holds each lock until the other thread has had ample time to block on it. */
static void contend(void)
{
	pthread_t thread;

	printf("%ld %ld\n", (long)&mutex, (long)&rwlock);
	pthread_mutex_lock(&mutex);
	require(pthread_mutex_trylock(&mutex), "a second lock");
	pthread_rwlock_wrlock(&rwlock);
	pthread_create(&thread, NULL, take_locks, NULL);
	while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(1000);
	usleep(100000);
	pthread_mutex_unlock(&mutex);
	usleep(200000);
	pthread_rwlock_unlock(&rwlock);
	pthread_join(thread, NULL);
}

static void *read_pipe(void *fd)
{
	read(*(int *)fd, buffer, 1);
	return NULL;
}

static void *protect_memory(void *unused)
{
	for (int i = 0; i < 200; i++)
		munmap(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
			    -1, 0),
		       1 << 20);
	return NULL;
}

/* Threads that all want the lock on their address space. */
static void contend_in_kernel(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, protect_memory, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void call_and_unload(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	require(library != NULL, path);
	((void (*)(void))dlsym(library, "enter"))();
	dlclose(library);
}

/* The C library makes these as the older calls on x86-64, and as their successors on arm64. */
static void change_names(const char *folder)
{
	chdir(folder);
	mkdir("folder", 0750);
	close(creat("file", 0640));
	rename("file", "renamed");
	symlink("renamed", "link");
	lchown("link", 3, 4);
	unlink("link");
	rmdir("folder");
	dup2(0, 9);
	poll(&(struct pollfd){}, 1, 0);
}

KEPT void wait_here(void)
{
	usleep(50000);
	__asm__ volatile("");
}

KEPT int look_at(const char *text)
{
	return *text;
}

static void run_step(const char *step)
{
	const char *value = strchrnul(step, '=') + !!strchr(step, '=');
	int number = (int)strtol(value, NULL, 0), ends[2];
	struct stat status;

#define IS(name) (strncmp(step, name, strlen(name)) == 0)
	if (IS("tcp")) {
		use_tcp(number == 6 ? AF_INET6 : AF_INET);
	} else if (IS("udp")) {
		use_udp(number == 6 ? AF_INET6 : AF_INET);
	} else if (IS("page")) {
		page_file(value);
	} else if (IS("direct")) {
		require(read(open(value, O_RDONLY | O_DIRECT), buffer, 2 * PAGE) > 0, value);
	} else if (IS("dirty")) {
		write(open(value, O_WRONLY | O_CREAT, 0600), buffer, 3 * PAGE);
	} else if (IS("syncfs")) {
		syncfs(open(value, O_RDONLY));
	} else if (IS("stat")) {
		stat(value, &status);
		lstat(value, &status);
		fstat(open(value, O_RDONLY), &status);
	} else if (IS("names")) {
		change_names(value);
	} else if (IS("open-untouched")) {
		open(untouched(value), O_RDONLY);
	} else if (IS("exec-untouched")) {
		execl(untouched(value), "program", NULL);
	} else if (IS("pipe")) {
		pipe(ends);
		write(ends[1], "hello", 5);
		read_pipe(&ends[0]);
		socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
		write(ends[0], "hi", 2);
	} else if (IS("touch")) {
		memset(mmap(NULL, (size_t)number * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0),
		       1, (size_t)number * PAGE);
	} else if (IS("fork")) {
		if (!fork())
			_exit(0);
		wait(NULL);
	} else if (IS("nice")) {
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 1);
	} else if (IS("locks")) {
		contend();
	} else if (IS("kernel-locks")) {
		contend_in_kernel();
	} else if (IS("load")) {
		call_and_unload(value);
	} else if (IS("repeat")) {
		repeats = number;
	} else if (IS("nap")) {
		wait_here();
	} else if (IS("look")) {
		look_at(value);
	} else if (IS("mark")) {
		getppid();
	}
}

#ifdef FUNCTION
/* As a library, for `load`. */
KEPT void FUNCTION(void)
{
	getppid();
	__asm__ volatile("");
}

void enter(void)
{
	FUNCTION();
	__asm__ volatile("");
}
#endif

int main(int argc, char **argv)
{
	for (int round = 0; round < repeats; round++)
		for (int i = 1; i < argc; i++)
			run_step(argv[i]);
	return 0;
}
