/* Asks about a real child, through the real kernel, after it has exec'ed and exited. */
#include <sys/wait.h>

#include "base/text.h"
#include "stack/user_stacks.h"
#include "unit.h"

static __attribute__((noinline)) void exec_when_told(int fd)
{
	char byte;

	if (read(fd, &byte, 1) == 1)
		execl("/bin/true", "true", NULL);
	_exit(1);
}

static void any_time_can_be_asked_about_until_it_is_forgotten(void **state)
{
	const struct tracer_options options = { FT_SCOPE_DESCENDANTS, .no_crashes = true };
	const uint64_t address = (uintptr_t)exec_when_told;
	struct debug_search search = { .offline = true };
	const struct place *place;
	struct user_stacks *stacks;
	uint64_t before, after;
	struct tracer *tracer;
	struct error error;
	struct file_cache *cache;
	int ends[2];
	pid_t child;

	assert_int_equal(pipe(ends), 0);
	child = fork();
	if (!child) {
		close(ends[1]);
		exec_when_told(ends[0]);
	}
	assert_int_equal(tracer_create(&options, &tracer, &error), 0);
	cache = file_cache_create(tracer, &search);
	assert_int_equal(tracer_attach(tracer, &error), 0);
	assert_int_equal(user_stacks_create(tracer, cache, &stacks, &error), 0);
	assert_int_equal(tracer_add_process(tracer, child), 0);
	user_stacks_add_process(stacks, child);
	before = tracer_now(tracer);
	assert_int_equal(write(ends[1], "", 1), 1);
	assert_int_equal(waitpid(child, NULL, 0), child);
	after = tracer_now(tracer);

	place = user_stacks_place(stacks, child, after, address);
	assert_false(streq(place_module_name(place), "test_user_stacks"));
	place = user_stacks_place(stacks, child, before, address + 1);
	assert_string_equal(place_module_name(place), "test_user_stacks");
	assert_int_equal(place->address - place->function_address, 1);

	user_stacks_forget(stacks, after);
	assert_string_equal(place_module_name(user_stacks_place(stacks, child, before, address)),
			    "[unknown]");
	assert_string_equal(place->functions[place->count - 1].name, "exec_when_told");

	user_stacks_destroy(stacks);
	file_cache_destroy(cache);
	tracer_destroy(tracer);
	debug_search_deinit(&search);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_time_can_be_asked_about_until_it_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
