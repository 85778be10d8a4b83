/* Uses memory that went in the way that its argument names, or only looks as if it had. */
#include "common.h"
#include <dlfcn.h>
#include <sys/shm.h>

#define DATA (PROT_READ | PROT_WRITE)
#define LARGE (1UL << 20)

NOINLINE int peek(const volatile char *byte)
{
	return *byte;
}

NOINLINE int peek_at(const char *base, long index)
{
	return base[index];
}

static void *release(void *pages)
{
	munmap(pages, 4 * PAGE);
	return NULL;
}

static void *release_as_reaper(void *pages)
{
	pthread_setname_np(pthread_self(), "reaper");
	release(pages);
	pause();
	return NULL;
}

/* Between two reservations, so that nothing else comes next to it. */
static char *fenced_pages(void)
{
	char *pages = map_pages(12, PROT_NONE) + 4 * PAGE;

	mprotect(pages, 4 * PAGE, DATA);
	return pages;
}

static void map_over_and_die(int number, siginfo_t *info, void *context)
{
	(void)mmap((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	abort();
}

static void *leave_destructor(void *library)
{
	pthread_key_t key;

	pthread_key_create(&key, (void (*)(void *))dlsym(library, "zlibVersion"));
	pthread_setspecific(key, &key);
	dlclose(library);
	return NULL;
}

static void call_unloaded(int argc, char **argv)
{
	void *library = dlopen("libz.so.1", RTLD_NOW);
	void (*function)(int) = (void (*)(int))dlsym(library, "zlibVersion");
	pthread_t thread;

	if (is_mode(argc, argv, "key-destructor")) {
		pthread_create(&thread, NULL, leave_destructor, library);
		pthread_join(thread, NULL);
	}
	signal(SIGUSR1, function);
	dlclose(library);
	if (is_mode(argc, argv, "signal-handler"))
		raise(SIGUSR1);
	(void)mmap((void *)((uintptr_t)function & -PAGE), PAGE, DATA,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (is_mode(argc, argv, "library-replaced"))
		function(0);
}

int main(int argc, char **argv)
{
	char *pages = fenced_pages(), *other = fenced_pages(), *old = pages;
	pthread_t thread;

	if (is_mode(argc, argv, "file")) {
		(void)mmap(pages, 4 * PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED,
			   open("/etc/passwd", O_RDONLY), 0);
		release(pages);
	} else if (is_mode(argc, argv, "free") || is_mode(argc, argv, "double-free")) {
		old = malloc(LARGE);
		free(HIDE(old));
		if (is_mode(argc, argv, "double-free"))
			free(HIDE(old));
	} else if (is_mode(argc, argv, "mremap")) {
		mremap(pages, 4 * PAGE, LARGE, MREMAP_MAYMOVE);
	} else if (is_mode(argc, argv, "brk")) {
		old = (char *)sbrk(LARGE) + LARGE / 2;
		sbrk(-LARGE);
	} else if (is_mode(argc, argv, "shmdt")) {
		int id = shmget(IPC_PRIVATE, 4 * PAGE, 0600);

		old = shmat(id, NULL, 0);
		shmctl(id, IPC_RMID, NULL);
		shmdt(old);
	} else if (is_mode(argc, argv, "other-thread")) {
		pthread_create(&thread, NULL, release_as_reaper, pages);
		wait_for_paused_threads(1);
	} else if (is_mode(argc, argv, "churn") || is_mode(argc, argv, "forgotten")) {
		char *many = map_pages(100, DATA);

		release(pages);
		for (int i = 0; i < 100; i++) {
			char *page = many + (is_mode(argc, argv, "churn") ? 0 : i * PAGE);

			munmap(mmap(page, PAGE, DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
				    0),
			       PAGE);
		}
	} else if (is_mode(argc, argv, "handler-maps-it")) {
		sigaction(SIGSEGV,
			  &(struct sigaction){ .sa_sigaction = map_over_and_die,
					       .sa_flags = SA_SIGINFO },
			  NULL);
		release(pages);
	} else if (is_mode(argc, argv, "code")) {
		mprotect(pages, 4 * PAGE, PROT_READ | PROT_EXEC);
		release(pages);
		((void (*)(void))pages)();
	} else if (is_mode(argc, argv, "bad-index")) {
		release(pages);
		return peek_at(other, pages + 100 - other);
	} else if (is_mode(argc, argv, "overrun")) {
		munmap(pages + PAGE, 3 * PAGE);
		for (const char *at = pages;; at++)
			peek(at);
	} else if (is_mode(argc, argv, "reserved")) {
		old = pages - 4 * PAGE;
		release(old);
	} else {
		call_unloaded(argc, argv);
	}
	return peek(old + 100);
}
