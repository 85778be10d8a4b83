#include "kernel/perf_event.h"

#include <ctype.h>
#include <errno.h>
#include <sys/syscall.h>

#include "base/file.h"

#define ONLINE_CPUS "/sys/devices/system/cpu/online"
#define MAX_LIST_SIZE (1 << 20)

int perf_event_create(struct perf_event_attr attr, int target, int cpu, unsigned long flags)
{
	int fd;

	attr.size = sizeof(attr);
	fd = (int)syscall(SYS_perf_event_open, &attr, target, cpu, -1,
			  flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

void perf_event_hint(struct error *error, int result)
{
	if (result == -ENFILE)
		error_hint(error, "raise the system's limit on open files: sysctl fs.file-max");
	else if (result == -EACCES || result == -EPERM)
		error_hint(error, "run it as root, on the host or in a privileged container; or "
				  "with CAP_PERFMON and: sysctl kernel.perf_event_paranoid=2");
	else if (result == -ENOSYS)
		error_hint(error, "boot a kernel built with CONFIG_PERF_EVENTS=y");
}

/* The file has ranges, such as: 0-3,6 */
int cpus_list_online(int_vec *cpus, struct error *error)
{
	AUTO_STRBUF text = {};
	int result = file_read(&text, MAX_LIST_SIZE, ONLINE_CPUS);

	for (char *at = strbuf_string(&text); isdigit((unsigned char)*at); at += *at == ',') {
		long first = strtol(at, &at, 10),
		     last = *at == '-' ? strtol(at + 1, &at, 10) : first;

		while (first <= last)
			vec_push(cpus, (int)first++);
	}
	if (cpus->count)
		return 0;
	result = error_set_errno(error, result ? -result : ENODATA, "cannot read " ONLINE_CPUS);
	error_hint(error, "mount it with: mount -t sysfs sysfs /sys");
	return result;
}
