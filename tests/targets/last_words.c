/* Writes its second argument in the way that its first names, and then dies. */
#include "common.h"
#include <sys/uio.h>

static void *say(void *text)
{
	fputs(text, stderr); // NOLINT(bugprone-signal-handler)
	return NULL;
}

static void dump(int number)
{
	for (int i = 0; i < 500; i++)
		say("Fatal signal, and much about it\n");
	signal(number, SIG_DFL);
	raise(number);
}

int main(int argc, char **argv)
{
	char *text = argv[2], *page = map_pages(1, PROT_READ | PROT_WRITE);
	size_t size = strlen(text);
	pthread_t thread;

	if (is_mode(argc, argv, "bytes")) {
		for (size_t i = 0; i < size; i++)
			write(2, text + i, 1);
	} else if (is_mode(argc, argv, "vectors")) {
		writev(2, (struct iovec[]){ { text, 2 }, {}, { text + 2, size - 2 } }, 3);
	} else if (is_mode(argc, argv, "duplicate")) {
		write(dup(2), text, size);
	} else if (is_mode(argc, argv, "stdout")) {
		write(1, text, size);
	} else if (is_mode(argc, argv, "secret")) {
		madvise(strcpy(page, text), PAGE, MADV_DONTDUMP);
		write(2, page, size);
	} else if (is_mode(argc, argv, "thread")) {
		pthread_create(&thread, NULL, say, text);
		pthread_join(thread, NULL);
	} else {
		say(text);
	}
	if (is_mode(argc, argv, "handler"))
		signal(SIGABRT, dump);
	if (is_mode(argc, argv, "later"))
		usleep(500000);
	if (is_mode(argc, argv, "fault"))
		*HIDE((volatile int *)NULL) = 0;
	if (is_mode(argc, argv, "trap"))
		__builtin_trap();
	abort();
}
