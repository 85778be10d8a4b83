/* Stops itself, and when continued does a known amount of the work that its argument names. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/membarrier.h>
#include <netinet/in.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MS 1000
#define KEPT __attribute__((noipa))

static char buffer[256 * PAGE] __attribute__((aligned(PAGE)));
static volatile int stage;

static void await_tracer(void)
{
	kill(getpid(), SIGSTOP);
}

static void pin(int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static long cpu_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

#define BURN(ms)                                          \
	for (long end = cpu_ms() + (ms); cpu_ms() < end;) \
		for (volatile int i = 0; i < 200000; i++)

static void on_signal(int number)
{
}

static void calls(void)
{
	pid_t self = getpid();
	struct stat status;
	int fd;

	signal(SIGUSR1, on_signal);
	await_tracer();
	close(open("data", O_RDONLY));
	close(open("data", O_RDONLY));
	close(creat("made", 0600));
	fd = open("data", O_RDWR);
	open("missing", O_RDONLY);
	open("missing", O_RDONLY);
	for (int i = 0; i < 7; i++)
		write(fd, "hello", 6), write(fd, buffer, 3000);
	lseek(fd, 0, SEEK_SET);
	for (int i = 0; i < 5; i++)
		read(fd, buffer, 1000);
	stat("data", &status);
	lstat("missing", &status);
	fstat(fd, &status);
	for (int i = 0; i < 2; i++)
		(void)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
	memset(mmap(NULL, 400 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
	       400 * PAGE);
	for (int i = 0; i < 3; i++)
		kill(self, SIGUSR1);
	usleep(200 * MS);
	setuid(7);
}

static void execs(void)
{
	await_tracer();
	for (int i = 0; i < 3; i++) {
		if (!fork())
			execl("/bin/true", "true", "one", "two", NULL);
		wait(NULL);
	}
}

/* Four direct reads in a row, two direct writes, and three pages by major faults. */
static void disk(void)
{
	int direct = open("disk/file", O_RDWR | O_DIRECT), cached = open("disk/file", O_RDONLY);
	volatile char *mapped = mmap(NULL, 256 * PAGE, PROT_READ, MAP_SHARED, cached, 0);

	posix_fadvise(cached, 0, 0, POSIX_FADV_DONTNEED);
	madvise((void *)mapped, 256 * PAGE, MADV_RANDOM);
	await_tracer();
	for (int i = 0; i < 4; i++)
		read(direct, buffer, 2 * PAGE);
	for (int i = 0; i < 2; i++)
		pwrite(direct, buffer, 4 * PAGE, (128 + 4 * i) * PAGE);
	for (int i = 0; i < 3; i++)
		(void)mapped[(64 + 9 * i) * PAGE];
}

KEPT void hot(void)
{
	BURN(600);
}

KEPT void warm(void)
{
	BURN(200);
}

static void spin(void)
{
	pin(1);
	setpriority(PRIO_PROCESS, 0, -10);
	await_tracer();
	hot();
	warm();
}

static void *compete(void *unused)
{
	hot();
	return NULL;
}

static void queue(void)
{
	pthread_t thread;

	pin(1);
	await_tracer();
	pthread_create(&thread, NULL, compete, NULL);
	hot();
	pthread_join(thread, NULL);
}

static void in_kernel(void)
{
	int fd = open("/dev/urandom", O_RDONLY);

	await_tracer();
	for (long end = cpu_ms() + 300; cpu_ms() < end;)
		read(fd, buffer, sizeof(buffer));
}

KEPT int inner(int number)
{
	return usleep(20 * MS) + number;
}

KEPT int middle(void)
{
	BURN(30);
	return inner(1) + inner(2) + inner(3);
}

KEPT int outer(void)
{
	return middle() + middle();
}

static void functions(void)
{
	await_tracer();
	outer();
}

static void *read_terminal(void *fd)
{
	read(*(int *)fd, buffer, 2);
	return NULL;
}

/* A terminal's reader holds a mutex while it waits, so the second blocks on that for 300 ms. */
static void lock(void)
{
	pthread_t threads[2];
	int master, terminal;

	openpty(&master, &terminal, NULL, NULL, NULL);
	await_tracer();
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, read_terminal, &terminal);
	usleep(300 * MS);
	write(master, "a\nb\n", 4);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static void *stay_on_cpu(void *unused)
{
	pin(0);
	for (stage = 1; stage == 1;)
		;
	return NULL;
}

/* Each barrier interrupts the CPU of the other thread. */
static void cross_calls(void)
{
	pthread_t thread;

	syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
	pin(1);
	await_tracer();
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	pthread_create(&thread, NULL, stay_on_cpu, NULL);
	while (!stage)
		usleep(MS);
	for (int i = 0; i < 1000; i++)
		syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	stage = 2;
}

/* Both ends of four requests on loopback, each under the name that a script looks for. */
static void web(void)
{
	static const char *const requests[] = { "GET http://example.org/a HTTP/1.1", "HEAD /",
						"GET http://example.org/b HTTP/1.1", "POST /" };
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	(void)bind(listener, (struct sockaddr *)&address, size);
	getsockname(listener, (struct sockaddr *)&address, &size);
	listen(listener, 1);
	await_tracer();
	for (int i = 0; i < 4; i++) {
		int client = socket(AF_INET, SOCK_STREAM, 0), server;

		prctl(PR_SET_NAME, "mozilla-bin");
		(void)connect(client, (struct sockaddr *)&address, size);
		write(client, requests[i], strlen(requests[i]));
		prctl(PR_SET_NAME, "httpd");
		server = accept(listener, NULL, NULL);
		read(server, buffer, PAGE);
		usleep(100 * MS);
		write(server, "200", 3);
		prctl(PR_SET_NAME, "mozilla-bin");
		read(client, buffer, PAGE);
	}
}

static void shell(void)
{
	await_tracer();
	execl("/bin/sh", "sh", "-c", "echo built in; /bin/echo from a child; :", NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} works[] = {
		{ "calls", calls }, { "execs", execs },		{ "disk", disk },
		{ "spin", spin },   { "queue", queue },		{ "kernel", in_kernel },
		{ "lock", lock },   { "functions", functions }, { "cross-calls", cross_calls },
		{ "web", web },	    { "shell", shell }
	};

	memset(buffer, 0, sizeof(buffer));
	for (size_t i = 0; argc > 1 && i < sizeof(works) / sizeof(*works); i++)
		if (strcmp(argv[1], works[i].name) == 0)
			works[i].run();
	_exit(0);
}
