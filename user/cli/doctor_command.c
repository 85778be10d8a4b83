/* faulttrace doctor: what this kernel and this user can do, and how to get the rest. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "elf/debug_search.h"
#include "kernel/features.h"
#include "kernel/inspector.h"
#include "kernel/tracer.h"
#include "proc/cgroup.h"
#include "proc/process.h"
#include "profile/sampler.h"
#include "stat/counter_events.h"

static const char usage[] =
	"Usage: faulttrace doctor\n"
	"\n"
	"Tries what faulttrace needs of this kernel and this user, and says how to get what is\n"
	"missing. Exits with 1 if nothing can be watched at all.\n";

static bool is_privileged(void)
{
	struct error ignored;

	return !feature_check_privilege(&ignored);
}

static bool proc_is_ours(void)
{
	struct error ignored;

	return !proc_check_mounted(&ignored);
}

static bool may_read_kernel_memory(void)
{
	return !feature_locked_down();
}

/* With no process in its table, it reports nothing. */
static bool hooks_attach(void)
{
	struct tracer_options options = { FT_SCOPE_CGROUPS, (size_t)getpagesize() };
	struct tracer *tracer = NULL;
	struct error ignored;
	bool works =
		!tracer_create(&options, &tracer, &ignored) && !tracer_attach(tracer, &ignored);

	tracer_destroy(tracer);
	return works;
}

static bool can_sample(void)
{
	struct tracer_options options = { FT_SCOPE_CGROUPS, .no_crashes = true, .code = true };
	struct sampler_options sampling = { FT_SCOPE_CGROUPS, 1, (size_t)getpagesize() };
	struct sampler *sampler = NULL;
	struct tracer *tracer = NULL;
	struct error ignored;
	bool works = !tracer_create(&options, &tracer, &ignored) &&
		     !tracer_attach(tracer, &ignored) &&
		     !sampler_create(tracer, &sampling, &sampler, &ignored);

	sampler_destroy(sampler);
	tracer_destroy(tracer);
	return works;
}

static bool can_count(const char *name)
{
	AUTO_VEC counter_event_vec events = {};
	struct error ignored;

	return !counter_events_parse(name, &events, &ignored) &&
	       !counter_event_probe(events.items, &ignored) && events.items->supported;
}

static bool has_software_counters(void)
{
	return can_count("task-clock");
}

static bool has_hardware_counters(void)
{
	return can_count("cycles");
}

static bool has_uprobes(void)
{
	return feature_uprobe_event_type() >= 0 && feature_sleepable_uprobes();
}

static bool can_inspect(void)
{
	CLEANUP(look_deinit) struct look look = {};
	struct inspector *inspector = NULL;
	struct error ignored;

	if (!inspector_create(&inspector, &ignored))
		inspector_look(inspector, getpid(), false, &look);
	inspector_destroy(inspector);
	return look.threads.count;
}

static bool has_cgroup2(void)
{
	AUTO_FREE char *mount = cgroup_find_mount();

	return mount;
}

static bool libc_has_debug_info(void)
{
	struct debug_search search = { .offline = true };
	AUTO_ELF_FILE libc = NULL;
	AUTO_ELF_FILE debug = NULL;
	AUTO_CLOSE int fd = -1;
	struct error ignored;
	Dl_info info;

	if (dladdr(dlsym(RTLD_NEXT, "abort"), &info))
		fd = file_open_regular(info.dli_fname);
	if (fd >= 0 && !elf_file_open(fd, "", &libc, &ignored))
		debug = debug_search_debug_file(&search, libc,
						(struct file_origin){ info.dli_fname, -1 });
	return debug;
}

static bool uses_debuginfod(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[0];
}

static const struct check {
	const char *what;
	bool (*passes)(void);
	bool required, needs_privilege;
	const char *remedy;
} checks[] = {
	{ "permission to load BPF programs", is_privileged, true, false,
	  "run as root or with CAP_BPF and CAP_PERFMON, on the host or in a privileged container" },
	{ "the kernel's BTF", feature_btf, true, false,
	  "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount "
	  "/sys/kernel/btf" },
	{ "/proc of this PID namespace", proc_is_ours, true, false, "mount -t proc proc /proc" },
	{ "reading kernel memory", may_read_kernel_memory, true, true,
	  "boot with lockdown=integrity in place of confidentiality" },
	{ "bpf_loop()", feature_bpf_loop, true, true, "upgrade the kernel; Debian 12's has it" },
	{ "perf events, and software counters for stat", has_software_counters, true, true,
	  "allow perf_event_open in a container; without root: sysctl "
	  "kernel.perf_event_paranoid=2" },
	{ "crash capture", hooks_attach, true, true,
	  "run with FAULTTRACE_DEBUG=1 to see what the kernel refused" },
	{ "USDT probes", has_uprobes, false, true,
	  "use --no-probes, or a kernel with CONFIG_UPROBE_EVENTS=y and sleepable uprobes" },
	{ "fast release of probes (uprobe_multi)", feature_uprobe_multi, false, true,
	  "without it only a few probes are armed by default; Debian's linux-image-6.12-amd64 has "
	  "it" },
	{ "D's fbt provider", feature_function_probes, false, true,
	  "boot a kernel with CONFIG_FUNCTION_TRACER=y, such as Debian's" },
	{ "sampling, for profile", can_sample, false, true,
	  "run faulttrace profile -- true to see what the kernel refuses" },
	{ "task iterators, for stacks and profile --wall", can_inspect, false, true,
	  "upgrade the kernel; Debian 12's has them" },
	{ "hardware counters, for stat", has_hardware_counters, false, true,
	  "for cycles and cache events in a virtual machine, have its host expose the PMU" },
	{ "deleted and memfd files of running processes", feature_mapped_files, false, false,
	  "run as root, or with CAP_SYS_PTRACE and CAP_CHECKPOINT_RESTORE" },
	{ "opening files ahead of short-lived processes", feature_realtime_priority, false, false,
	  "allow real-time priority (CAP_SYS_NICE); else a file that vanishes at once may be "
	  "missed" },
	{ "cgroup v2, for --cgroup", has_cgroup2, false, false, "mount -t cgroup2 none DIR" },
	{ "debug info for the C library", libc_has_debug_info, false, false,
	  "for names and lines inside it: apt install libc6-dbg" },
	{ "debuginfod", uses_debuginfod, false, false,
	  "set DEBUGINFOD_URLS to a server, to fetch debug info that is not installed" },
};

static int parse(int argc, char **argv, struct error *error)
{
	static const struct option long_options[] = { COMMON_OPTIONS, {} };
	int option = getopt_long(argc, argv, ":h", long_options, NULL);

	if (option != -1)
		return options_fallback(option, argv, long_options, usage, error);
	return optind < argc ? error_set(error, EINVAL, "unexpected argument '%s'", argv[optind])
			     : 0;
}

int doctor_command(int argc, char **argv)
{
	bool privileged, usable = true;
	struct error error;
	int result = parse(argc, argv, &error);

	if (result)
		return options_exit_status(result, "faulttrace doctor", &error);
	privileged = is_privileged();
	array_for_each(check, checks) {
		if (check->needs_privilege && !privileged) {
			printf("unknown  %s\n         run doctor as root to find out\n",
			       check->what);
		} else if (check->passes()) {
			printf("yes      %s\n", check->what);
		} else {
			printf("%-8s %s\n         %s\n", check->required ? "NO" : "no", check->what,
			       check->remedy);
			usable &= !check->required;
		}
	}
	puts(usable ? "\nfaulttrace can watch processes here."
		    : "\nfaulttrace cannot watch processes here. `crashes` and `-l --file` need "
		      "none of this.");
	return command_exit_status(0, &error) ?: !usable;
}
