/*
 * Loads a library and then does the steps in its arguments.
 * Usage: plugin_host LIBRARY [wait|memfd|load|unlink|tick|crash[-at-offset]|callback|own-fault]...
 */
#include "common.h"
#include <dlfcn.h>
#include <sys/sendfile.h>

NOINLINE int host_fault(void)
{
	return *HIDE((int *)NULL);
}

NOINLINE int run_step(void *library, const char *step)
{
	static long (*tick)(const char *);

	if (strcmp(step, "tick") == 0) {
		tick = tick ?: dlsym(library, "plugin_tick");
		return (int)HIDE(tick("1"));
	}
	if (strcmp(step, "own-fault") == 0)
		return HIDE(host_fault());
	if (strncmp(step, "crash", 5) == 0)
		return HIDE(((int (*)(int *))dlsym(library, "plugin_crash"))(step[5] ? (int *)0x2000
										     : NULL));
	return HIDE(((int (*)(int (*)(void)))dlsym(library, "plugin_call"))(host_fault));
}

int main(int argc, char **argv)
{
	char *path = argv[1], in_memory[64];
	void *library = NULL;

	for (int i = 2; i < argc; i++) {
		if (strcmp(argv[i], "wait") == 0) {
			wait_for_go();
		} else if (strcmp(argv[i], "memfd") == 0) {
			int fd = memfd_create("plugin", 0);

			sendfile(fd, open(path, O_RDONLY), NULL, 1 << 24);
			snprintf(in_memory, sizeof(in_memory), "/proc/self/fd/%d", fd);
			library = dlopen(in_memory, RTLD_NOW);
			close(fd);
		} else if (strcmp(argv[i], "load") == 0) {
			library = dlopen(path, RTLD_NOW);
		} else if (strcmp(argv[i], "unlink") == 0) {
			unlink(path);
		} else {
			run_step(library, argv[i]);
		}
	}
	return 0;
}
