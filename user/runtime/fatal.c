#include "runtime/fatal.h"

#include <assert.h>
#include <string.h>

void fatal_list_markers(struct ft_marker markers[FT_MAX_MARKERS])
{
	size_t count = 0;

	for_each_runtime(runtime) {
		const struct fatal_marker *marker = runtime->fatal ? runtime->fatal->markers : NULL;

		for (; marker && marker->text; marker++) {
			assert(count < FT_MAX_MARKERS);
			markers[count] = (struct ft_marker){ .flags = marker->flags };
			memcpy(&markers[count++].bytes, marker->text,
			       strnlen(marker->text, sizeof(markers->bytes)));
		}
	}
}
