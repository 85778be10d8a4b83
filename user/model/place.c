#include "model/place.h"

#include <inttypes.h>

#include "base/text.h"

const char *place_module_name(const struct place *place)
{
	if (place->module)
		return base_name(place->module->path);
	if (frame_is_script(place->frames))
		return base_name(place->frames->file ?: "[script]");
	return place->generated ? "[generated]" : "[unknown]";
}

void place_label(struct strbuf *out, const struct place *place, size_t index)
{
	if (place->frames[index].function)
		strbuf_puts(out, place->frames[index].function);
	else if (frame_is_script(place->frames))
		strbuf_printf(out, "%s:%" PRIu32, place_module_name(place), place->frames->line);
	else
		strbuf_printf(out, "%s+0x%" PRIx64, place_module_name(place),
			      place->function_address);
}

void backtrace_append(struct backtrace *backtrace, const struct named_frame *named)
{
	for (size_t i = 0; i < named->place->count; i++) {
		struct frame *frame = vec_add(&backtrace->frames);

		*frame = named->place->frames[i];
		frame->address = named->address;
		frame->tail_call = named->tail_call;
		frame->signal_frame = named->signal_frame;
		frame->guessed = named->guessed;
		if (named->host) {
			frame->module = named->host->frames->module;
			frame->build_id = named->host->frames->build_id;
			frame->offset = named->host->frames->offset;
		}
	}
}
