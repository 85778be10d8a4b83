#include "export/sentry_images.h"

#include "base/json.h"
#include "base/text.h"

struct image {
	const struct frame *frame;
	uint64_t start, end; /* the end is past its last frame, which is all that Sentry needs */
};

typedef VEC(struct image) image_vec;

/*
 * Where the file's first segment is. For one that can be loaded anywhere, that is its bias. For one
 * that cannot, only the mappings tell, and without them this is 0.
 */
static uint64_t image_start(const struct frame *frame, const struct snapshot *snapshot)
{
	const struct mapping *code = snapshot_mapping_at(snapshot, frame->address);

	if (frame->address != frame->offset || !code)
		return frame->address - frame->offset;
	vec_for_each(mapping, &snapshot->mappings)
		if (mapping->file == code->file && !mapping->offset)
			return mapping->start;
	return 0;
}

static void add_frame(image_vec *images, const struct frame *frame, const struct snapshot *snapshot)
{
	uint64_t start = image_start(frame, snapshot);

	if (!sentry_frame_has_address(frame) || !frame->module || !frame->build_id || !start)
		return;
	vec_for_each(image, images) {
		if (image->start == start) {
			image->end = MAX(image->end, frame->address + 1);
			return;
		}
	}
	vec_push(images, { .frame = frame, .start = start, .end = frame->address + 1 });
}

/* The first 16 bytes of a build id, padded with zeroes, and read as a little-endian UUID. */
static void put_debug_id(struct strbuf *out, const char *build_id)
{
	static const int8_t order[] = { 3,  2, 1, 0,  -1, 5,  4,  -1, 7,  6,
					-1, 8, 9, -1, 10, 11, 12, 13, 14, 15 };
	size_t bytes = strlen(build_id) / 2;
	AUTO_STRBUF id = {};

	array_for_each(byte, order) {
		if (*byte < 0)
			strbuf_putc(&id, '-');
		else
			strbuf_put(&id, (size_t)*byte < bytes ? &build_id[2L * *byte] : "00", 2);
	}
	json_bytes(out, "debug_id", id.data, id.size);
}

void sentry_images_write(struct strbuf *out, const struct report *report,
			 const struct snapshot *snapshot)
{
	AUTO_VEC image_vec images = {};

	vec_for_each(frame, &report->backtrace.frames)
		add_frame(&images, frame, snapshot);
	vec_for_each(thread, &report->threads)
		vec_for_each(frame, &thread->backtrace.frames)
			add_frame(&images, frame, snapshot);
	json_open(out, "debug_meta", '{');
	json_open(out, "images", '[');
	vec_for_each(image, &images) {
		json_open(out, NULL, '{');
		json_string(out, "type", "elf");
		json_string(out, "code_file", image->frame->module);
		json_string(out, "code_id", image->frame->build_id);
		put_debug_id(out, image->frame->build_id);
		json_hex(out, "image_addr", image->start);
		json_uint(out, "image_size", image->end - image->start);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
}
