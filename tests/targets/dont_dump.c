/* Crashes with a key in memory that is marked MADV_DONTDUMP, and a name in memory that is not. */
#include "common.h"

#include <sys/sdt.h>

#define KEY_SIZE 64

/* It is computed, so that neither the file nor a register has it. */
static NOINLINE void make_key(volatile char *key)
{
	for (int i = 0; i < KEY_SIZE; i++)
		key[i] = "KJ"[i % 2];
	key[KEY_SIZE] = 0;
}

static NOINLINE int sign(const char *key, const char *name, int *count)
{
	DTRACE_PROBE2(vault, sign, key, name);
	return *count + key[0] + name[0];
}

static NOINLINE int with_key_at(char *key)
{
	make_key(key);
	return sign(key, strdup("a plain name"), HIDE((int *)0)) + 1;
}

static NOINLINE void *with_key_on_stack(void *mark_its_page)
{
	char room[3 * PAGE], *page = (char *)(((uintptr_t)room + PAGE) & -PAGE);

	if (mark_its_page)
		madvise(page, PAGE, MADV_DONTDUMP);
	return (void *)(intptr_t)(with_key_at(page) + 1);
}

int main(int argc, char **argv)
{
	char *memory = map_pages(64, PROT_READ | PROT_WRITE);
	pthread_attr_t attributes;
	pthread_t thread;

	madvise(memory, 64 * PAGE, MADV_DONTDUMP);
	if (is_mode(argc, argv, "mapping"))
		return with_key_at(memory) + 1;
	if (is_mode(argc, argv, "page-of-stack"))
		return !with_key_on_stack(argv);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, memory, 64 * PAGE);
	pthread_create(&thread, &attributes, with_key_on_stack, NULL);
	return pthread_join(thread, NULL);
}
