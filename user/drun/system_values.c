#include "drun/system_values.h"

#include <limits.h>
#include <sys/sysinfo.h>

#include "base/file.h"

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
