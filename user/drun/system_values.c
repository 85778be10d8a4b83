#include "drun/system_values.h"

#include <glob.h>
#include <limits.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/text.h"

#define CPU_FOLDER "/sys/devices/system/cpu/cpu%u"
#define CPUS_IN_VALUE 4

static long package_of(unsigned int cpu)
{
	AUTO_STRBUF text = {};

	if (file_read(&text, PATH_MAX, CPU_FOLDER "/topology/physical_package_id", cpu))
		return -1;
	return strtol(strbuf_string(&text), NULL, 10);
}

/* A kernel without NUMA has no such link, and one node. */
static long node_of(unsigned int cpu)
{
	AUTO_FREE char *pattern = must_printf(CPU_FOLDER "/node[0-9]*", cpu);
	glob_t found;
	long node;

	if (glob(pattern, 0, NULL, &found))
		return 0;
	node = strtol(base_name(found.gl_pathv[0]) + strlen("node"), NULL, 10);
	globfree(&found);
	return node;
}

static uint64_t as_byte(long number)
{
	return number >= 0 && number < UINT8_MAX ? number + 1 : 0;
}

void d_set_cpu_topology(__u64 values[D_SYSTEM_VALUES], unsigned int cpus)
{
	cpus = MIN(cpus, CPUS_IN_VALUE * (D_SYSTEM_VALUES - D_SYSTEM_TOPOLOGY));
	for (unsigned int cpu = 0; cpu < cpus; cpu++)
		values[D_SYSTEM_TOPOLOGY + cpu / CPUS_IN_VALUE] |=
			(as_byte(package_of(cpu)) | as_byte(node_of(cpu)) << 8)
			<< 16 * (cpu % CPUS_IN_VALUE);
}

void d_update_system_values(__u64 values[D_SYSTEM_VALUES], uint64_t page_size)
{
	AUTO_STRBUF text = {};
	struct sysinfo info;

	if (sysinfo(&info))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(info.loads); i++)
		values[D_SYSTEM_LOADS + i] = info.loads[i];
	values[D_SYSTEM_FREE_PAGES] = info.freeram * info.mem_unit / page_size;
	values[D_SYSTEM_SWAP_PAGES] = info.totalswap * info.mem_unit / page_size;
	values[D_SYSTEM_FREE_SWAP_PAGES] = info.freeswap * info.mem_unit / page_size;
	if (!file_read(&text, PATH_MAX, "/proc/loadavg") && strrchr(strbuf_string(&text), ' '))
		values[D_SYSTEM_LAST_PID] = strtoul(strrchr(text.data, ' '), NULL, 10);
}
