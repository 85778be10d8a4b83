#include "base/user_output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/wait.h"

#define SIGNAL_CHECK_MS 2000

/* A pipe that can be written to at all has room for PIPE_BUF bytes. */
static int write_without_blocking(int fd, const char *bytes, size_t size)
{
	int result = 0;

	for (size_t done = 0; done < size && !result; done += PIPE_BUF) {
		while (!poll(&(struct pollfd){ fd, POLLOUT }, 1, SIGNAL_CHECK_MS))
			if (stop_signal_is_pending())
				return -ETIMEDOUT;
		result = file_write_all(fd, bytes + done, MIN(size - done, PIPE_BUF));
	}
	return result;
}

int user_output_write(int fd, const char *name, const void *bytes, size_t size, struct error *error)
{
	struct stat status;
	int result;

	if (!size)
		return 0;
	result = fstat(fd, &status) || S_ISREG(status.st_mode)
			 ? file_write_all(fd, bytes, size)
			 : write_without_blocking(fd, bytes, size);
	if (!result)
		return 0;
	error_set_errno(error, -result, "cannot write to %s", name);
	error_hint(error, "%s",
		   result == -EPIPE	  ? "the program that was reading it has ended"
		   : result == -ETIMEDOUT ? "nothing was reading it when the signal to stop came"
					  : "make room there, or give -o another file");
	return result;
}
