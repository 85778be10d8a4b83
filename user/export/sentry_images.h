/* The debug images of a Sentry event, by which it names frames from files uploaded to it. */
#pragma once

#include "base/strbuf.h"
#include "model/report.h"

/* Sentry would name a frame with an address afresh, so one that only borrows it goes without. */
static inline bool sentry_frame_has_address(const struct frame *frame)
{
	return !frame_is_script(frame) && !frame->inlined && !frame->tail_call && !frame->withheld;
}

/* Writes the member `debug_meta`, for the report's frames. The snapshot may have no mappings. */
void sentry_images_write(struct strbuf *out, const struct report *report,
			 const struct snapshot *snapshot);
