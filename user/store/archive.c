#include "store/archive.h"

#include <stdio.h>

#define MORE 0x80

uint64_t archive_number(struct archive *archive, uint64_t value, uint64_t max)
{
	uint64_t byte;

	if (archive->out) {
		uint64_t rest = value;

		for (; rest >= MORE; rest >>= 7)
			strbuf_putc(archive->out, (char)(rest | MORE));
		strbuf_putc(archive->out, (char)rest);
		return value;
	}
	value = 0;
	byte = MORE;
	for (int shift = 0; (byte & MORE) && shift < 64; shift += 7) {
		byte = cursor_uint(&archive->in, 1);
		value |= (byte & ~MORE) << shift;
	}
	archive->in.failed |= (byte & MORE) || value > max;
	return archive->in.failed ? 0 : value;
}

size_t archive_count(struct archive *archive, size_t count)
{
	return archive_number(archive, count, archive->in.left);
}

/* The size is stored plus one, and 0 stands for NULL. */
void archive_bytes(struct archive *archive, const char **bytes, size_t *size)
{
	size_t stored = archive_count(archive, *bytes ? *size + 1 : 0);
	const void *found;

	if (archive->out) {
		strbuf_put(archive->out, *bytes, stored ? *size : 0);
		return;
	}
	found = stored ? cursor_take(&archive->in, stored - 1) : NULL;
	*size = found ? stored - 1 : 0;
	*bytes = found ? arena_copy(archive->arena, found, *size) : NULL;
}

void archive_optional_string(struct archive *archive, const char **text)
{
	size_t size = *text ? strlen(*text) : 0;

	archive_bytes(archive, text, &size);
}

void archive_string(struct archive *archive, const char **text)
{
	archive_optional_string(archive, text);
	if (!archive->out && !*text) {
		archive->in.failed = true;
		*text = "";
	}
}

void archive_name(struct archive *archive, char *name, size_t size)
{
	const char *text = name;

	archive_string(archive, &text);
	if (!archive->out)
		snprintf(name, size, "%s", text);
}

static void write_part(struct archive *archive, const struct archive_part *part, void *object)
{
	AUTO_STRBUF bytes = {};
	size_t zeroes = 0;

	part->describe(&(struct archive){ .out = &bytes, .context = archive->context }, object);
	while (zeroes < bytes.size && !bytes.data[zeroes])
		zeroes++;
	if (zeroes == bytes.size)
		return;
	archive_number(archive, part->tag, 0);
	archive_count(archive, bytes.size);
	strbuf_put(archive->out, bytes.data, bytes.size);
}

static void read_part(struct archive *archive, const struct archive_part *parts, uint64_t tag,
		      void *object)
{
	size_t size = archive_count(archive, 0);
	struct archive inner = *archive;

	inner.in = cursor_over(cursor_take(&archive->in, size), size);
	for (; parts && parts->tag && !archive->in.failed; parts++)
		if (parts->tag == tag)
			parts->describe(&inner, object);
	archive->in.failed |= inner.in.failed;
}

void archive_parts(struct archive *archive, const struct archive_part *parts, void *object)
{
	if (archive->out) {
		for (; parts && parts->tag; parts++)
			write_part(archive, parts, object);
		archive_number(archive, 0, 0);
		return;
	}
	for (uint64_t last = 0, tag;
	     !archive->version_1 && (tag = archive_number(archive, 0, UINT32_MAX)); last = tag) {
		archive->in.failed |= tag <= last;
		read_part(archive, parts, tag, object);
	}
}
