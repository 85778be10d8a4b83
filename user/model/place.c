#include "model/place.h"

#include <inttypes.h>

#include "base/text.h"

const char *place_module_name(const struct place *place)
{
	if (place->module)
		return base_name(place->module->path);
	return place->generated ? "[generated]" : "[unknown]";
}

void place_label(struct strbuf *out, const struct place *place, size_t index)
{
	if (place->functions[index].name)
		strbuf_puts(out, place->functions[index].name);
	else
		strbuf_printf(out, "%s+0x%" PRIx64, place_module_name(place),
			      place->function_address);
}
