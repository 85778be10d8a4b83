/* Asks about a real child, through the real kernel, after it has exec'ed and exited. */
#include <sys/wait.h>

#include "base/text.h"
#include "stack/user_stacks.h"
#include "target/process_history.h"
#include "target/tracing.h"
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
	const struct tracer_options options = { FT_SCOPE_DESCENDANTS, .no_crashes = true,
						.code = true };
	const uint64_t address = (uintptr_t)exec_when_told;
	struct tracing tracing = { .search.offline = true };
	struct user_stacks live, *stacks = &live;
	const struct place *place;
	uint64_t before, after;
	struct tracer *tracer;
	struct error error;
	int ends[2];
	pid_t child;

	assert_int_equal(pipe(ends), 0);
	child = fork();
	if (!child) {
		close(ends[1]);
		exec_when_told(ends[0]);
	}
	assert_int_equal(tracing_start(&tracing, &options, &(string_vec){}, &error), 0);
	tracer = tracing.tracer;
	user_stacks_init(stacks, &tracing.processes);
	assert_int_equal(tracer_add_process(tracer, child), 0);
	processes_add_from_proc(&tracing.processes, child, 0);
	before = tracer_now(tracer);
	assert_int_equal(write(ends[1], "", 1), 1);
	assert_int_equal(waitpid(child, NULL, 0), child);
	after = tracer_now(tracer);

	place = user_stacks_place(stacks, child, after, address);
	assert_false(streq(place_module_name(place), "test_user_stacks"));
	place = user_stacks_place(stacks, child, before, address + 1);
	assert_string_equal(place_module_name(place), "test_user_stacks");
	assert_int_equal(place->address - place->function_address, 1);

	process_history_forget(&tracing.processes, after);
	assert_string_equal(place_module_name(user_stacks_place(stacks, child, before, address)),
			    "[unknown]");
	assert_string_equal(place->frames[place->count - 1].function, "exec_when_told");

	user_stacks_deinit(stacks);
	tracing_deinit(&tracing);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_time_can_be_asked_about_until_it_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
