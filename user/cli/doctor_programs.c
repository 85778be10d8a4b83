#include "cli/doctor_programs.h"

#include <errno.h>

#include "drun/run.h"
#include "kernel/inspector.h"
#include "kernel/symbols.h"
#include "kernel/tracer.h"
#include "profile/sampler.h"
#include "runtime/fatal.h"

#define HISTORY_SIZE 64

static struct tracer_options watch_options(enum ft_scope scope)
{
	struct tracer_options options = {
		.scope = scope,
		.probe_buffer_size = (size_t)getpagesize(),
		.history_size = HISTORY_SIZE,
		.reports = FT_REPORT_EXIT | FT_REPORT_SIGNAL,
		.output = true,
	};

	fatal_list_markers(options.markers);
	return options;
}

int doctor_load_crash_capture(struct error *error)
{
	struct tracer_options options = watch_options(FT_SCOPE_CGROUPS);
	struct tracer *tracer = NULL;
	int result = tracer_create(&options, &tracer, error) ?: tracer_attach(tracer, error);

	tracer_destroy(tracer);
	return result;
}

static int load_with_probes(struct tracer_options options, struct error *error)
{
	struct tracer *tracer = NULL;
	int result;

	options.probes = options.hooks = true;
	result = tracer_create(&options, &tracer, error);
	/* The late programs do not depend on how the others are used, so once will do. */
	if (!result && !options.background)
		result = tracer_load_late_programs(tracer, error);
	tracer_destroy(tracer);
	return result;
}

int doctor_load_probes(struct error *error)
{
	return load_with_probes(watch_options(FT_SCOPE_DESCENDANTS), error);
}

int doctor_load_daemon(struct error *error)
{
	struct tracer_options options = watch_options(FT_SCOPE_HOST);

	options.background = true;
	return load_with_probes(options, error);
}

int doctor_load_sampler(struct error *error)
{
	struct tracer_options options = { FT_SCOPE_CGROUPS, .no_crashes = true, .code = true };
	struct sampler_options sampling = { FT_SCOPE_CGROUPS, 1, (size_t)getpagesize(), getpid() };
	struct sampler *sampler = NULL;
	struct tracer *tracer = NULL;
	int result = tracer_create(&options, &tracer, error) ?: tracer_attach(tracer, error);

	result = result ?: sampler_create(tracer, &sampling, &sampler, error);
	sampler_destroy(sampler);
	tracer_destroy(tracer);
	return result;
}

int doctor_load_iterators(struct error *error)
{
	CLEANUP(look_deinit) struct look look = {};
	struct inspector *inspector = NULL;
	int result = inspector_create(&inspector, error);

	if (!result && (inspector_look(inspector, getpid(), false, &look) || !look.threads.count))
		result =
			error_set(error, ENOTSUP,
				  "this kernel cannot list one process's threads; Debian 12's can");
	inspector_destroy(inspector);
	return result;
}

int doctor_load_kernel_symbols(struct error *error)
{
	CLEANUP(kernel_symbols_deinit) struct kernel_symbols symbols = {};

	return kernel_symbols_load(&symbols, error);
}

static int load_script(const char *library, const char *text, struct error *error)
{
	struct d_run_options options = { .options = d_default_options(), .load_only = true };
	int status, result;

	vec_push(&options.macros, "doctor");
	if (library)
		vec_push(&options.sources, { NULL, library, D_NAME, .library = true });
	vec_push(&options.sources, { NULL, text, D_NAME });
	result = d_run(&options, &status, error);
	vec_free(&options.sources);
	vec_free(&options.macros);
	return result;
}

/* Between them, these clauses use every routine, and a hook of each common kind. */
int doctor_load_d(struct error *error)
{
	/* Only D's library can call these. */
	static const char library[] =
		"BEGIN { this->$n = $peek(timestamp) + $last_link(timestamp, 0) +"
		"	$is_readable(timestamp) + $is_in_cgroup(curthread, 0) +"
		"	($path(curthread, 0) < $arguments(0, timestamp)); }";

	return load_script(
		library,
		"BEGIN {"
		"	s = execname; n = timestamp; p = (void *)n;"
		"	trace(strlen(s) + index(s, s) + rindex(s, s) + strtoll(s) + (s < "
		"probename));"
		"	trace(strjoin(substr(s, n), strstr(s, s))); trace(strtok(s, strchr(s, n)));"
		"	trace(toupper(basename(dirname(cleanpath(s))))); trace(lltostr(n));"
		"	trace(inet_ntoa6(p)); trace(inet_ntop(n, p)); trace(link_ntop(n, p));"
		"	trace(progenyof(n));"
		"	@a = quantize(n); @b = lquantize(n, 0, 9); @c = llquantize(n, 10, 0, 2, "
		"10);"
		"}"
		"syscall::openat:entry { self->path = copyinstr(arg1); @d[execname] = count(); }"
		"profile-1 { @e[stack(), ustack()] = count(); }"
		"tick-1s { printa(@d); clear(@d); }"
		"doctor*:::probe { printf(\"%s\", copyinstr(arg0)); }",
		error);
}

int doctor_load_d_walker(struct error *error)
{
	return load_script(NULL, "profile-1 { jstack(); }", error);
}
