#include "drun/output/destination.h"

#include <errno.h>
#include <fcntl.h>

#include "base/user_output.h"

static int open_to_append(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600);
}

int d_output_open(struct d_output *output, const char *path, struct error *error)
{
	int fd = path ? open_to_append(path) : STDOUT_FILENO;

	if (fd < 0) {
		int result = error_set_errno(error, errno, "cannot write to %s", path);

		if (result != -EMFILE)
			error_hint(error,
				   "give -o a file in a directory that exists and can be written");
		return result;
	}
	*output = (struct d_output){ .fd = fd, .first_fd = fd, .path = path };
	return 0;
}

void d_output_close(struct d_output *output)
{
	if (output->fd != output->first_fd)
		close(output->fd);
	if (output->path)
		close(output->first_fd);
	strbuf_deinit(&output->text);
}

int d_output_flush(struct d_output *output, struct error *error)
{
	const char *name = output->fd != output->first_fd ? "the file of freopen()" : output->path ?: "standard output";
	int result =
		user_output_write(output->fd, name, output->text.data, output->text.size, error);

	output->text.size = 0;
	return result;
}

void d_output_reopen(struct d_output *output, const char *path)
{
	int fd = *path ? open_to_append(path) : output->first_fd;

	if (fd < 0) {
		notice("couldn't freopen() \"%s\": %s", path, strerror(errno));
		return;
	}
	if (output->fd != output->first_fd)
		close(output->fd);
	output->fd = fd;
}

void d_output_truncate(struct d_output *output)
{
	if (!ftruncate(output->fd, 0))
		lseek(output->fd, 0, SEEK_SET);
	else if (errno != EINVAL) /* a terminal or a pipe */
		notice("couldn't ftruncate(): %s", strerror(errno));
}
