#include "runtime/fatal.h"

#include <assert.h>
#include <string.h>

void fatal_list_markers(struct ft_marker markers[FT_MAX_MARKERS])
{
	size_t count = FT_LINE_MARKER + 1;

	for_each_runtime(runtime) {
		const struct fatal_marker *marker = runtime->fatal ? runtime->fatal->markers : NULL;

		for (; marker && marker->text; marker++) {
			size_t place = marker->flags & FT_MARKER_IN_LINE ? FT_LINE_MARKER : count++;

			assert(place < FT_MAX_MARKERS && !markers[place].bytes);
			markers[place].flags = marker->flags;
			memcpy(&markers[place].bytes, marker->text,
			       strnlen(marker->text, sizeof(markers->bytes)));
		}
	}
}
