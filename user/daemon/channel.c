#include "daemon/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"

#define FDS_AT_ONCE 250UL /* the kernel's limit is 253 */
#define RETRY_US 10000
#define READ_SIZE (1UL << 20)

/* A byte follows for each set of descriptors, which come with it; then the message's own bytes. */
struct header {
	uint64_t size, fd_count;
};

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(FDS_AT_ONCE * sizeof(int))];
};

static int await(int socket, short events, uint64_t deadline)
{
	uint64_t now = monotonic_ns();

	if (now >= deadline)
		return -ETIMEDOUT;
	if (poll(&(struct pollfd){ socket, events }, 1,
		 deadline == NO_DEADLINE ? -1 : (int)((deadline - now) / NS_PER_MS + 1)) < 0)
		usleep(RETRY_US);
	return 0;
}

/* Moves all the bytes one way or the other. Any control data goes with a single byte. */
static int transfer(int socket, bool out, void *bytes, size_t size, union control *control,
		    size_t control_size, uint64_t deadline)
{
	struct iovec rest = { bytes, size };
	int result = 0;

	while (rest.iov_len && !result) {
		struct msghdr message = { .msg_iov = &rest,
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = control_size };
		ssize_t moved = out ? sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
				    : recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

		if (moved < 0 && (errno == EAGAIN || errno == EINTR))
			result = await(socket, out ? POLLOUT : POLLIN, deadline);
		else if (moved <= 0)
			result = !moved || errno == ECONNRESET ? -EPIPE : -errno;
		else if (message.msg_flags & MSG_CTRUNC)
			result = -EMFILE;
		else
			rest = (struct iovec){ (char *)rest.iov_base + moved,
					       rest.iov_len - moved };
	}
	return result;
}

int channel_send(int socket, const struct strbuf *bytes, const int_vec *fds, uint64_t deadline)
{
	struct header header = { bytes->size, fds ? fds->count : 0 };
	int result = transfer(socket, true, &header, sizeof(header), NULL, 0, deadline);

	for (size_t i = 0; fds && !result && i < header.fd_count; i += FDS_AT_ONCE) {
		size_t size = MIN(header.fd_count - i, FDS_AT_ONCE) * sizeof(int);
		union control control = { .bytes = {} };

		control.header = (struct cmsghdr){ CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), fds->items + i, size);
		result = transfer(socket, true, "", 1, &control, CMSG_SPACE(size), deadline);
	}
	return result ?: transfer(socket, true, bytes->data, bytes->size, NULL, 0, deadline);
}

int channel_receive(int socket, size_t limit, struct strbuf *bytes, int_vec *fds, uint64_t deadline)
{
	struct header header = {};
	int result = transfer(socket, false, &header, sizeof(header), NULL, 0, deadline);

	if (!result && header.size > limit)
		return -EMSGSIZE;
	if (!result && header.fd_count && !fds)
		return -EBADMSG;
	for (size_t i = 0; !result && i < header.fd_count; i += FDS_AT_ONCE) {
		union control control = { .bytes = {} };
		char byte;

		result = transfer(socket, false, &byte, 1, &control, sizeof(control), deadline);
		for (size_t n = 1; !result && CMSG_LEN(n * sizeof(int)) <= control.header.cmsg_len;
		     n++)
			memcpy(vec_add(fds), control.bytes + CMSG_LEN((n - 1) * sizeof(int)),
			       sizeof(int));
	}
	for (bytes->size = 0; !result && bytes->size < header.size;) {
		size_t size = MIN(header.size - bytes->size, READ_SIZE);

		result = transfer(socket, false, strbuf_reserve(bytes, size), size, NULL, 0,
				  deadline);
		bytes->size += result ? 0 : size;
	}
	return result;
}
