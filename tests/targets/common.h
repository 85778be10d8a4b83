/* What the programs that the tests trace have in common. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif

/* The harness defines it where pages are larger. */
#ifndef PAGE
#define PAGE 4096UL
#endif

#ifdef __x86_64__
#define PAUSE_CALL "34 "
#else
#define PAUSE_CALL "73 " /* ppoll */
#endif

/* Keeps the optimiser from knowing a value, and so from removing the bug that uses it. */
#define HIDE(value)                                               \
	({                                                        \
		__typeof__((value) + 0) hidden = (value);         \
		__asm__ volatile("" : "+r"(hidden) : : "memory"); \
		hidden;                                           \
	})

/* Keeps the call before it from becoming a jump, and a store from being dropped. */
#define BARRIER() __asm__ volatile("" : : : "memory")

static inline char *map_pages(size_t count, int protection)
{
	return (char *)mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Says that the program is running, and waits for a line or the end of its input. */
static inline void wait_for_go(void)
{
	char byte = 0;

	puts("waiting");
	fflush(stdout);
	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		BARRIER();
}

static inline int file_has(const char *path, const char *words, int at_start)
{
	char text[256] = { 0 };
	int fd = open(path, O_RDONLY);
	const char *found = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, words) : NULL;

	close(fd);
	return at_start ? found == text : found != NULL;
}

/* Waits until that many threads are asleep in pause(). */
static inline void wait_for_paused_threads(size_t count)
{
	for (size_t paused = 0; paused < count; usleep(1000)) {
		glob_t files;

		paused = 0;
		if (glob("/proc/self/task/*/syscall", 0, NULL, &files) == 0)
			for (size_t i = 0; i < files.gl_pathc; i++)
				paused += file_has(files.gl_pathv[i], PAUSE_CALL, 1);
		globfree(&files);
	}
}

static inline void wait_for_main_thread_to_exit(void)
{
	while (!file_has("/proc/self/stat", ") Z ", 0))
		usleep(1000);
}

static inline int is_mode(int argc, char **argv, const char *mode)
{
	return argc > 1 && strcmp(argv[1], mode) == 0;
}
