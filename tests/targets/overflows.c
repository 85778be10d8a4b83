/* Runs out of stack in the way that its argument names, or only looks as if it had. */
#include "common.h"
#include <alloca.h>
#include <sys/resource.h>
#include <ucontext.h>

#define GUARD_INSTALL 102 /* MADV_GUARD_INSTALL, which older kernels refuse */
#define STACK_PAGES 64
#define BELOW_PAGES 256

static volatile long sink;
static char *stack_low;

NOINLINE long descend(long depth)
{
	sink = descend(depth + 1);
	return depth;
}

NOINLINE long parse_value(long depth);

NOINLINE long parse_list(long depth)
{
	sink = parse_value(depth + 1);
	return depth;
}

NOINLINE long parse_value(long depth)
{
	sink = parse_list(depth + 1);
	return depth;
}

NOINLINE long stride(long depth)
{
	volatile char page[50000 * (PAGE / 4096)];

	page[0] = (char)depth;
	sink = stride(depth + 1);
	return page[0];
}

NOINLINE long clear_buffer(size_t size)
{
	char *buffer = alloca(size);

	memset(buffer, 0, size);
	return HIDE(buffer)[0];
}

NOINLINE long last_straw(void)
{
	return clear_buffer(HIDE(3 * PAGE)) + 1;
}

/* It leaves two pages, and only then does a small frame fault. */
NOINLINE long hog(void)
{
	char *buffer = alloca((char *)__builtin_frame_address(0) - stack_low - 2 * PAGE);

	HIDE(buffer)[0] = 0;
	return last_straw() + 1;
}

static void *run_descend(void *unused)
{
	return (void *)descend(0);
}

static void *run_stride(void *unused)
{
	return (void *)stride(0);
}

static void *run_clear(void *unused)
{
	return (void *)(clear_buffer(HIDE(2 * STACK_PAGES * PAGE)) + 1);
}

static void *run_hog(void *unused)
{
	return (void *)(hog() + 1);
}

static void *write_below(void *pages)
{
	stack_low[-(long)pages * (long)PAGE] = 1;
	return NULL;
}

/* A stack, a guard page, and under that other memory with a writable page in its midst. */
static char *make_stack(int below, int guard_inside)
{
	char *all = map_pages(BELOW_PAGES + 1 + STACK_PAGES, PROT_READ | PROT_WRITE);
	char *guard = all + BELOW_PAGES * PAGE;

	mprotect(all, BELOW_PAGES * PAGE, below);
	mprotect(guard - 2 * PAGE, PAGE, PROT_READ | PROT_WRITE);
	if (!guard_inside || madvise(guard, PAGE, GUARD_INSTALL))
		mprotect(guard, PAGE, PROT_NONE);
	stack_low = guard + PAGE;
	return stack_low;
}

static void in_thread(char *stack, void *function(void *), long argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (stack)
		pthread_attr_setstack(&attributes, stack, STACK_PAGES * PAGE);
	pthread_create(&thread, &attributes, function, (void *)argument);
	pthread_join(thread, NULL);
}

static void descend_now(int unused)
{
	sink = descend(0);
}

static void fault_again(int unused)
{
	*HIDE((volatile int *)NULL) = 1;
}

static void in_coroutine(char *stack)
{
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_PAGES * PAGE };
	makecontext(&context, (void (*)(void))descend_now, 0);
	setcontext(&context);
}

static void handle(int number, void handler(int), int flags)
{
	stack_t stack = { .ss_sp = make_stack(PROT_NONE, 0), .ss_size = 12 * PAGE };

	sigaltstack(&stack, NULL);
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

/* Code with no tables and no frame pointer, whose instruction has two memory operands. */
static void push_for_ever(void)
{
	static const char code[] = "\x31\xed\x6a\x01\x6a\x01\xff\x74\x24\x08\xeb\xfa";
	char *page = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);

	memcpy(page, code, sizeof(code));
	((void (*)(void))page)();
}

int main(int argc, char **argv)
{
	const int data = PROT_READ | PROT_WRITE;

	if (is_mode(argc, argv, "thread"))
		in_thread(NULL, run_descend, 0);
	if (is_mode(argc, argv, "into-read-only"))
		in_thread(make_stack(PROT_READ, 0), run_stride, 0);
	if (is_mode(argc, argv, "into-code"))
		in_thread(make_stack(PROT_READ | PROT_EXEC, 0), run_stride, 0);
	if (is_mode(argc, argv, "into-data"))
		in_thread(make_stack(data, 0), run_clear, 0);
	if (is_mode(argc, argv, "guard-inside"))
		in_thread(make_stack(data, 1), run_descend, 0);
	if (is_mode(argc, argv, "hog"))
		in_thread(make_stack(PROT_NONE, 0), run_hog, 0);
	if (is_mode(argc, argv, "stray-into-guard"))
		in_thread(make_stack(data, 1), write_below, 1);
	if (is_mode(argc, argv, "stray-into-read-only"))
		in_thread(make_stack(PROT_READ, 0), write_below, 9);
	if (is_mode(argc, argv, "coroutine"))
		in_coroutine(make_stack(PROT_NONE, 0));
	if (is_mode(argc, argv, "mutual"))
		sink = parse_value(0);
	if (is_mode(argc, argv, "alloca"))
		sink = clear_buffer(HIDE(1UL << 30));
	if (is_mode(argc, argv, "alloca-wraps"))
		sink = clear_buffer(HIDE(1UL << 62));
	if (is_mode(argc, argv, "two-operands"))
		push_for_ever();
	if (is_mode(argc, argv, "address-space")) {
		setrlimit(RLIMIT_AS, &(struct rlimit){ PAGE, PAGE });
		sink = descend(0);
	}
	if (is_mode(argc, argv, "signal-stack")) {
		handle(SIGUSR1, descend_now, SA_ONSTACK);
		raise(SIGUSR1);
	}
	if (is_mode(argc, argv, "handler-too")) {
		handle(SIGSEGV, descend_now, SA_ONSTACK);
		sink = parse_value(0);
	}
	if (is_mode(argc, argv, "handler-only")) {
		handle(SIGSEGV, descend_now, SA_ONSTACK);
		fault_again(0);
	}
	if (is_mode(argc, argv, "handler-loops")) {
		handle(SIGSEGV, fault_again, SA_NODEFER);
		fault_again(0);
	}
	return 0;
}
