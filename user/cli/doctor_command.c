/* faulttrace doctor: what this kernel and this user can do, and how to get the rest. */
#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor_programs.h"
#include "cli/options.h"
#include "elf/debug_search.h"
#include "kernel/features.h"
#include "proc/cgroup.h"
#include "proc/process.h"
#include "stat/counter_events.h"

static const char usage[] =
	"Usage: faulttrace doctor\n"
	"\n"
	"Tries what faulttrace needs of this kernel and this user, and says how to get what is\n"
	"missing. It loads the BPF programs of every command, and watches nothing. Exits with 1 "
	"if\n"
	"nothing can be watched at all, or if the kernel refuses a command's programs.\n";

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
	CLEANUP(globfree) glob_t found = {};
	const char *path = "";
	Dl_info info;

	if (!library_is_static() && dladdr(dlsym(RTLD_NEXT, "abort"), &info))
		path = info.dli_fname;
	else if (!glob("/lib*/{*-linux-gnu/,}libc.so.6", GLOB_BRACE, NULL, &found))
		path = found.gl_pathv[0];
	fd = file_open_regular(path);
	if (fd >= 0 && !elf_file_open(fd, "", &libc, &ignored))
		debug = debug_search_debug_file(&search, libc, (struct file_origin){ path, -1 });
	return debug;
}

static bool uses_debuginfod(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[0] && !library_is_static();
}

static const struct check {
	const char *what;
	bool (*passes)(void); /* or NULL */
	bool required, needs_privilege;
	const char *remedy;
	/* Once it passes, this loads the programs; `lost` is what will not work without them. */
	int (*load)(struct error *error);
	const char *lost;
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
	{ "crash capture", NULL, true, true, NULL, doctor_load_crash_capture,
	  "every watch, and faulttraced" },
	{ "USDT probes", has_uprobes, false, true,
	  "use --no-probes, or a kernel with CONFIG_UPROBE_EVENTS=y and sleepable uprobes",
	  doctor_load_probes, "a watch without --no-probes" },
	{ "faulttraced, and watching the whole host", has_uprobes, false, true,
	  "boot a kernel with CONFIG_UPROBE_EVENTS=y and sleepable uprobes", doctor_load_daemon,
	  "faulttraced and --all" },
	{ "D scripts", has_uprobes, false, true,
	  "for probes in processes, boot a kernel with CONFIG_UPROBE_EVENTS=y and sleepable "
	  "uprobes",
	  doctor_load_d, "some or all D scripts" },
	{ "D's jstack()", NULL, false, true, NULL, doctor_load_d_walker, "scripts that call it" },
	{ "the kernel's symbols", NULL, false, true, NULL, doctor_load_kernel_symbols,
	  "names in the kernel's stacks, and D's `symbols" },
	{ "fast release of probes (uprobe_multi)", feature_uprobe_multi, false, true,
	  "without it only a few probes are armed by default; Debian's linux-image-6.12-amd64 has "
	  "it" },
	{ "D's fbt provider", feature_function_probes, false, true,
	  "boot a kernel with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y, such as Debian's 6.12" },
	{ "sampling, for profile", NULL, false, true, NULL, doctor_load_sampler,
	  "faulttrace profile" },
	{ "task iterators, for stacks and profile --wall", NULL, false, true, NULL,
	  doctor_load_iterators, "faulttrace stacks and profile --wall" },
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
	  "set DEBUGINFOD_URLS to a server, to fetch debug info that is not installed (not in the "
	  "static build)" },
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

struct verdict {
	bool cannot_watch, has_refusals;
};

static void print_failure(const struct check *check, struct verdict *verdict)
{
	printf("%-8s %s\n", check->required ? "NO" : "no", check->what);
	verdict->cannot_watch |= check->required;
}

static void run_check(const struct check *check, struct verdict *verdict)
{
	struct error error;

	if (check->passes && !check->passes()) {
		print_failure(check, verdict);
		printf("         %s\n", check->remedy);
	} else if (check->load && check->load(&error)) {
		print_failure(check, verdict);
		printf("         %s\n         will not work: %s\n"
		       "         run with FAULTTRACE_DEBUG=1 to see what the kernel refused\n",
		       error.message, check->lost);
		verdict->has_refusals = true;
	} else {
		printf("yes      %s\n", check->what);
	}
}

int doctor_command(int argc, char **argv)
{
	struct verdict verdict = {};
	bool privileged;
	struct error error;
	int result = parse(argc, argv, &error);

	if (result)
		return options_exit_status(result, "faulttrace doctor", &error);
	privileged = is_privileged();
	array_for_each(check, checks) {
		if (check->needs_privilege && !privileged)
			printf("unknown  %s\n         run doctor as root to find out\n",
			       check->what);
		else
			run_check(check, &verdict);
	}
	if (verdict.cannot_watch)
		puts("\nfaulttrace cannot watch processes here. `crashes` and `-l --file` need "
		     "none "
		     "of this.");
	else if (verdict.has_refusals)
		puts("\nfaulttrace can capture crashes here, but the kernel refuses some of its "
		     "programs.");
	else
		puts("\nfaulttrace can watch processes here.");
	return command_exit_status(0, &error) ?: verdict.cannot_watch || verdict.has_refusals;
}
