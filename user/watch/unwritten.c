#include "watch/unwritten.h"

#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/user_output.h"

static bool is_file(int fd)
{
	struct stat status;

	return fstat(fd, &status) || S_ISREG(status.st_mode);
}

/* A pipe that can be written to at all has room for PIPE_BUF bytes. */
static bool has_room(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, 0) != 0;
}

static void drop_written(struct unwritten *u)
{
	if (!unwritten_size(u)) {
		strbuf_deinit(&u->text);
		*u = (struct unwritten){};
	} else if (u->start > unwritten_size(u)) {
		memmove(u->text.data, u->text.data + u->start, unwritten_size(u));
		u->text.size -= u->start;
		u->start = 0;
	}
}

int unwritten_flush(struct unwritten *u, struct output *output, uint64_t now, size_t keep,
		    struct error *error)
{
	struct strbuf *fresh = &output->page.text;
	int result = 0;

	if (is_file(output->fd))
		return output_flush(output, now, error);
	timeline_text_settle(&output->timeline, &output->page, now);
	if (fresh->size)
		strbuf_put(&u->text, fresh->data, fresh->size);
	fresh->size = 0;
	while (!result && unwritten_size(u) && (unwritten_size(u) > keep || has_room(output->fd))) {
		size_t size = MIN(unwritten_size(u), PIPE_BUF);

		result = user_output_write(output->fd, output->name, u->text.data + u->start, size,
					   error);
		u->start += size;
	}
	if (result)
		u->start = u->text.size;
	drop_written(u);
	return result;
}
